# The library behind kiln::compiled. An installed kiln has this file too, so that the library is always built by the
# user's own project, with its compiler and flags, and only if something links to it.
add_library(kiln_compiled_library STATIC EXCLUDE_FROM_ALL ${CMAKE_CURRENT_LIST_DIR}/compiled.cpp)
target_link_libraries(kiln_compiled_library PRIVATE kiln::kiln)
target_compile_definitions(kiln_compiled_library PRIVATE KILN_COMPILED)
# It may go into a plugin, whose copy is its own.
set_target_properties(kiln_compiled_library PROPERTIES
    OUTPUT_NAME kiln POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden EXPORT_COMPILE_COMMANDS OFF)
