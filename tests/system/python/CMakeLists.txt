# DLPack, Python and the CUDA runtime.
include(${PROJECT_SOURCE_DIR}/cmake/find_dlpack.cmake)
include(${PROJECT_SOURCE_DIR}/cmake/find_python_headers.cmake)
include(${PROJECT_SOURCE_DIR}/cmake/find_binders.cmake)
target_include_directories(kiln_tests SYSTEM PRIVATE ${KILN_DLPACK_INCLUDE_DIR})
set(foreign_headers ${KILN_DLPACK_INCLUDE_DIR} ${KILN_PYTHON_INCLUDE_DIR})

set(DLPACK_INCLUDE_DIR ${KILN_DLPACK_INCLUDE_DIR})
set(Python3_INCLUDE_DIRS ${KILN_PYTHON_INCLUDE_DIR})
add_subdirectory(${PROJECT_SOURCE_DIR}/examples/python pendulums)
target_compile_options(pendulums PRIVATE ${KILN_WARNINGS})
set_target_properties(pendulums PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

# Three modules in one file and one unit, so that kiln is compiled once. pybind11 ties that to one version of Python.
set(KILN_OTHER_PYTHON_HEADERS "" CACHE STRING "Folders with the Python.h of other versions that the tests will run under")
set(nanobind_source ${KILN_NANOBIND_DIR}/src/nb_combined.cpp)
set_source_files_properties(${nanobind_source} PROPERTIES COMPILE_OPTIONS "-w;-fno-strict-aliasing")
foreach(folder IN LISTS KILN_PYTHON_INCLUDE_DIR KILN_OTHER_PYTHON_HEADERS)
    file(STRINGS ${folder}/patchlevel.h definition REGEX "define PY_VERSION[ \t]")
    string(REGEX REPLACE "[^0-9]*([0-9]+)\\.([0-9]+).*" "\\1\\2" version "${definition}")
    string(REGEX REPLACE "^cpython-[0-9]+" cpython-${version} abi ${Python3_SOABI})
    set(target kiln_probe_${version})
    add_library(${target} MODULE probe.cpp bindings.cpp ${nanobind_source})
    target_link_libraries(${target} PRIVATE kiln::compiled)
    target_compile_options(${target} PRIVATE ${KILN_WARNINGS})
    target_include_directories(${target} SYSTEM PRIVATE ${folder} ${KILN_DLPACK_INCLUDE_DIR} ${KILN_PYBIND11_INCLUDE_DIR}
        ${KILN_NANOBIND_DIR}/include ${KILN_NANOBIND_DIR}/ext/robin_map/include)
    set_target_properties(${target} PROPERTIES OUTPUT_NAME probe PREFIX "" SUFFIX .${abi}.so UNITY_BUILD ON
        CXX_VISIBILITY_PRESET hidden)
endforeach()

function(kiln_add_python_test name script)
    add_test(NAME ${name} COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/${script})
    set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 4 TIMEOUT 300 COST 50
        ENVIRONMENT_MODIFICATION PYTHONPATH=path_list_prepend:${CMAKE_CURRENT_BINARY_DIR})
endfunction()
kiln_add_python_test("Python objects cross by both protocols" protocols_test.py)
kiln_add_python_test("modules of pybind11 and nanobind take and give arrays" bindings_test.py)
kiln_add_python_test("example: pendulums, with CuPy, PyTorch and Numba" libraries_test.py)

# The first file that the compiler opens outside kiln.
set(name "python.hpp includes Python.h before any standard header")
list(TRANSFORM CUDAToolkit_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE cuda_flags)
add_test(NAME ${name} COMMAND ${CMAKE_CXX_COMPILER} -std=c++20 -M -H -I${PROJECT_SOURCE_DIR}/include ${cuda_flags}
    -I${KILN_DLPACK_INCLUDE_DIR} -I${KILN_PYTHON_INCLUDE_DIR} -MF /dev/null
    -x c++ ${PROJECT_SOURCE_DIR}/include/kiln/interop/python.hpp -w)
set_tests_properties(${name} PROPERTIES PASS_REGULAR_EXPRESSION "^([.]+ [^\n]*/kiln/interop/[^\n]*\n)+[.]+ [^\n]*/Python[.]h\n")

file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/include/*.hpp)
list(TRANSFORM headers REPLACE ".+" "#include <\\0>\n")
string(JOIN "" includes "#include <Python.h>\n" ${headers})
file(CONFIGURE OUTPUT all_headers.hpp CONTENT "${includes}")

add_test(NAME "every header compiles after the macros of Qt, Windows, X11 and the system"
    COMMAND ${CMAKE_CXX_COMPILER} -std=c++20 -fsyntax-only -w -I${PROJECT_SOURCE_DIR}/include ${cuda_flags}
        -I${KILN_DLPACK_INCLUDE_DIR} -I${KILN_PYTHON_INCLUDE_DIR} -include ${PROJECT_SOURCE_DIR}/tests/platform/foreign_macros.hpp
        -x c++ ${CMAKE_CURRENT_BINARY_DIR}/all_headers.hpp)

option(KILN_TEST_NVCC "Compile every header with nvcc, and test kiln beside the CUDA runtime" ON)
if(NOT KILN_TEST_NVCC)
    return()
endif()

# One file that has nvcc compile every header. As PTX, it runs on any GPU.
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
