# The workers that bench.py runs, and build.json, which tells it what was built and with what.

add_executable(kiln_worker native/kiln_worker.cpp)
add_executable(kiln_sweep sweep/kiln_sweep.cpp)
# bench.py compiles this one itself, to time it. The target gives it a compile command for the linters.
add_executable(host_build_triad EXCLUDE_FROM_ALL host_build/triad.cpp)
foreach(program kiln_worker kiln_sweep host_build_triad)
    target_link_libraries(${program} PRIVATE kiln::kiln)
    target_compile_options(${program} PRIVATE ${KILN_WARNINGS})
    target_compile_definitions(${program} PRIVATE KILN_BENCHMARKED_VERSION="${PROJECT_VERSION}")
endforeach()

set(compilers "${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}")
set(nvcc "")
set(cub_worker "")
# cub::DeviceTransform came with 12.9.
if(EXISTS "${CUDAToolkit_NVCC_EXECUTABLE}" AND CUDAToolkit_VERSION VERSION_GREATER_EQUAL 12.9)
    set(nvcc "${CUDAToolkit_NVCC_EXECUTABLE}")
    string(APPEND compilers ", nvcc ${CUDAToolkit_VERSION}")
    if(NOT CMAKE_CUDA_COMPILER)
        set(CMAKE_CUDA_COMPILER "${nvcc}")
    endif()
    enable_language(CUDA)
    add_executable(cub_worker native/cub_worker.cu)
    # CMake's own "native" is an error on a machine with no GPU, where nvcc's only warns.
    set_target_properties(cub_worker PROPERTIES CUDA_STANDARD 20 CUDA_ARCHITECTURES OFF)
    set(KILN_CUB_ARCHITECTURE native CACHE STRING "The card that CUB is timed on. CUDAARCHS=90 sets it to sm_90.")
    if(DEFINED ENV{CUDAARCHS})
        set_property(CACHE KILN_CUB_ARCHITECTURE PROPERTY VALUE sm_$ENV{CUDAARCHS})
    endif()
    target_compile_options(cub_worker PRIVATE -arch=${KILN_CUB_ARCHITECTURE} --extended-lambda)
    set(cub_worker "$<TARGET_FILE:cub_worker>")
endif()

file(GENERATE OUTPUT "${CMAKE_CURRENT_BINARY_DIR}/build.json" CONTENT "{
    \"kiln_worker\": \"$<TARGET_FILE:kiln_worker>\",
    \"kiln_sweep\": \"$<TARGET_FILE:kiln_sweep>\",
    \"cub_worker\": \"${cub_worker}\",
    \"compiler\": \"${CMAKE_CXX_COMPILER}\",
    \"nvcc\": \"${nvcc}\",
    \"compilers\": \"${compilers}\",
    \"include_path\": \"${PROJECT_SOURCE_DIR}/include;${CUDAToolkit_INCLUDE_DIRS}\"
}
")
