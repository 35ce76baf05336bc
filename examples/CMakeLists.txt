foreach(name IN ITEMS demo devices heat_nccl kmeans kmers quickstart)
    add_executable(kiln_${name} ${name}.cpp)
    target_link_libraries(kiln_${name} PRIVATE kiln::kiln)
    target_compile_options(kiln_${name} PRIVATE ${KILN_WARNINGS})
endforeach()

if(KILN_BUILD_TESTS)
    # These check their own results.
    foreach(name IN ITEMS demo devices quickstart)
        add_test(NAME "example: ${name}" COMMAND kiln_${name})
    endforeach()
    add_test(NAME "example: kmeans"
        COMMAND Python3::Interpreter ${PROJECT_SOURCE_DIR}/tests/interop/kmeans_check.py $<TARGET_FILE:kiln_kmeans>)
    add_test(NAME "example: kmers"
        COMMAND Python3::Interpreter ${PROJECT_SOURCE_DIR}/tests/algorithm/kmers_check.py $<TARGET_FILE:kiln_kmers>)
endif()
