# DLPack, Python and the CUDA runtime.
include(${PROJECT_SOURCE_DIR}/cmake/find_dlpack.cmake)
include(${PROJECT_SOURCE_DIR}/cmake/find_python_headers.cmake)
target_include_directories(kiln_tests SYSTEM PRIVATE ${KILN_DLPACK_INCLUDE_DIR})
set(foreign_headers ${KILN_DLPACK_INCLUDE_DIR} ${KILN_PYTHON_INCLUDE_DIR})

foreach(source IN ITEMS probe.cpp ${PROJECT_SOURCE_DIR}/examples/python/pendulums.cpp)
    cmake_path(GET source STEM name)
    add_library(kiln_${name} MODULE ${source})
    target_link_libraries(kiln_${name} PRIVATE kiln::kiln)
    target_include_directories(kiln_${name} SYSTEM PRIVATE ${foreign_headers})
    target_compile_definitions(kiln_${name} PRIVATE Py_LIMITED_API=0x030B0000)
    target_compile_options(kiln_${name} PRIVATE ${KILN_WARNINGS})
    set_target_properties(kiln_${name} PROPERTIES OUTPUT_NAME ${name} PREFIX "" SUFFIX .abi3.so CXX_VISIBILITY_PRESET hidden)
endforeach()

function(kiln_add_python_test name script)
    add_test(NAME ${name} COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/${script})
    set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 4 TIMEOUT 300 COST 50
        ENVIRONMENT_MODIFICATION PYTHONPATH=path_list_prepend:${CMAKE_CURRENT_BINARY_DIR})
endfunction()
kiln_add_python_test("Python objects cross by both protocols" protocols_test.py)
kiln_add_python_test("example: pendulums, with CuPy, PyTorch and Numba" libraries_test.py)

option(KILN_TEST_NVCC "Compile every header with nvcc, and test kiln beside the CUDA runtime" ON)
if(NOT KILN_TEST_NVCC)
    return()
endif()

# One file that has nvcc compile every header. As PTX, it runs on any GPU.
file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/include/*.hpp)
list(TRANSFORM headers REPLACE ".+" "#include <\\0>\n")
string(JOIN "" includes "#include <Python.h>\n" ${headers})
file(CONFIGURE OUTPUT all_headers.hpp CONTENT "${includes}")
list(TRANSFORM foreign_headers PREPEND -isystem=)
set(runtime_source ${PROJECT_SOURCE_DIR}/tests/interop/runtime_test.cu)
add_custom_command(OUTPUT kiln_runtime_test
    COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} -std=c++20 -arch=compute_75 -Werror all-warnings -I. -I${PROJECT_SOURCE_DIR}/include
        ${foreign_headers} -MD -MF runtime_test.d ${runtime_source} -o kiln_runtime_test
    DEPENDS ${runtime_source} ${CMAKE_CURRENT_BINARY_DIR}/all_headers.hpp
    DEPFILE runtime_test.d
    COMMENT "Compiling every header with nvcc")
add_custom_target(kiln_runtime ALL DEPENDS kiln_runtime_test)
set(name "kiln works beside the CUDA runtime and Thrust")
add_test(NAME ${name} COMMAND ${CMAKE_CURRENT_BINARY_DIR}/kiln_runtime_test)
set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 4 TIMEOUT 300)
