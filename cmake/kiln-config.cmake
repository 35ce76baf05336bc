# Defines kiln::kiln, with the headers of the toolkit that is found here, wherever kiln was packaged.
include(CMakeFindDependencyMacro)
find_dependency(CUDAToolkit 12.4)
find_dependency(Threads)

if(NOT TARGET kiln::kiln)
    include(${CMAKE_CURRENT_LIST_DIR}/kiln-targets.cmake)
    target_include_directories(kiln::kiln INTERFACE ${CUDAToolkit_INCLUDE_DIRS})
endif()
