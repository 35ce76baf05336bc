cmake_minimum_required(VERSION 3.25)
include(cmake/version.cmake)
project(kiln VERSION ${KILN_VERSION} LANGUAGES CXX DESCRIPTION "GPU arrays and run-time CUDA for C++, without nvcc")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS include/kiln/core/version.hpp)

option(KILN_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(KILN_BUILD_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(KILN_BUILD_SIMULATOR "Build the stand-in driver that runs kernels on the CPU" ${KILN_BUILD_TESTS})
option(KILN_BUILD_BENCHMARKS "Build the benchmarks" OFF)
option(KILN_INSTALL "Install the headers, and the files by which CMake and pkg-config find them" ${PROJECT_IS_TOP_LEVEL})

find_package(CUDAToolkit 12.4 REQUIRED)
find_package(Threads REQUIRED)

# Only the toolkit's headers: the driver and NVRTC are opened at run time.
add_library(kiln INTERFACE)
add_library(kiln::kiln ALIAS kiln)
target_compile_features(kiln INTERFACE cxx_std_20)
target_include_directories(kiln INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_include_directories(kiln SYSTEM INTERFACE "$<BUILD_INTERFACE:${CUDAToolkit_INCLUDE_DIRS}>")
target_link_libraries(kiln INTERFACE Threads::Threads ${CMAKE_DL_LIBS})
if(NOT PROJECT_IS_TOP_LEVEL)
    set_target_properties(kiln PROPERTIES SYSTEM ON)  # the parent's warnings are for its own code
endif()

# The same, with the untyped runtime built once, and the header precompiled for each target that links to it.
include(cmake/compiled.cmake)
add_library(kiln_compiled INTERFACE)
add_library(kiln::compiled ALIAS kiln_compiled)
set_target_properties(kiln_compiled PROPERTIES EXPORT_NAME compiled)
target_compile_definitions(kiln_compiled INTERFACE KILN_COMPILED)
target_link_libraries(kiln_compiled INTERFACE kiln $<BUILD_INTERFACE:kiln_compiled_library>)
target_precompile_headers(kiln_compiled INTERFACE "$<$<COMPILE_LANGUAGE:CXX>:<kiln/kiln.hpp$<ANGLE-R>>")

if(KILN_INSTALL)
    include(cmake/install.cmake)
endif()

# For the project's own programs.
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_DISABLE_PRECOMPILE_HEADERS ON)  # each has few files, and the tests must include what they use
set(KILN_WARNINGS -Wall -Wextra -Wpedantic -Wconversion)

if(KILN_BUILD_TESTS)
    find_package(Catch2 3.3 QUIET)
    if(NOT Catch2_FOUND)
        message(FATAL_ERROR "The tests need Catch2 3.3 or later, which `./run test` installs. "
                            "To use or install kiln without them, pass -DKILN_BUILD_TESTS=OFF.")
    endif()
    find_package(Python3 3.11 REQUIRED COMPONENTS Interpreter)  # with NumPy 2.4 or later and SciPy, which give the expected values
    include(Catch)
    enable_testing()
endif()
if(KILN_BUILD_SIMULATOR OR KILN_BUILD_TESTS)
    add_subdirectory(tests/simulator)
endif()
if(KILN_BUILD_TESTS)
    add_subdirectory(tests)
endif()
if(KILN_BUILD_EXAMPLES)
    add_subdirectory(examples)
endif()
if(KILN_BUILD_BENCHMARKS)
    add_subdirectory(tests/benchmarks)
endif()
