# Each example checks its own result, so each is a test too.
foreach(name IN ITEMS demo devices quickstart)
    add_executable(kiln_${name} ${name}.cpp)
    target_link_libraries(kiln_${name} PRIVATE kiln::kiln)
    target_compile_options(kiln_${name} PRIVATE ${KILN_WARNINGS})
    if(KILN_BUILD_TESTS)
        add_test(NAME "example: ${name}" COMMAND kiln_${name})
    endif()
endforeach()
