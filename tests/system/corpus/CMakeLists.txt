add_executable(kiln_corpus corpus.cpp transcript.cpp)
target_link_libraries(kiln_corpus PRIVATE kiln::compiled)
target_compile_options(kiln_corpus PRIVATE ${KILN_WARNINGS} -O0)  # its time goes to NVRTC and the simulator
target_link_options(kiln_corpus PRIVATE LINKER:--wrap=dlsym)
add_dependencies(kiln_corpus kiln_simulator)

set(name "the corpus shows each kernel form's source and launch, and copies, fills and allocations")
add_test(NAME ${name}
    COMMAND ${CMAKE_COMMAND} -DPROGRAM=$<TARGET_FILE:kiln_corpus> -P ${CMAKE_CURRENT_SOURCE_DIR}/check.cmake)
set_tests_properties(${name}
    PROPERTIES ENVIRONMENT_MODIFICATION LD_LIBRARY_PATH=path_list_prepend:${PROJECT_BINARY_DIR}/simulator)
