// The one source file of kiln::compiled. It emits each function that is marked KILN_BOUNDARY, and all that they call.

#define KILN_DETAIL_EMITS_BOUNDARY
#include <kiln/kiln.hpp>
