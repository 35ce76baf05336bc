# Sets KILN_VERSION from the header that states it.
file(STRINGS ${CMAKE_CURRENT_LIST_DIR}/../include/kiln/core/version.hpp KILN_VERSION REGEX "^#define KILN_VERSION_")
list(TRANSFORM KILN_VERSION REPLACE ".* " "")
list(JOIN KILN_VERSION . KILN_VERSION)
