# Defines kiln::kiln and kiln::compiled, with the headers of the toolkit that is found here, wherever kiln was packaged.
include(CMakeFindDependencyMacro)
find_dependency(CUDAToolkit 12.4)
find_dependency(Threads)

if(NOT TARGET kiln::kiln)
    include(${CMAKE_CURRENT_LIST_DIR}/kiln-targets.cmake)
    target_include_directories(kiln::kiln INTERFACE ${CUDAToolkit_INCLUDE_DIRS})
    if(CMAKE_CXX_COMPILER_LOADED AND NOT TARGET kiln_compiled_library)
        include(${CMAKE_CURRENT_LIST_DIR}/compiled.cmake)
    endif()
    target_link_libraries(kiln::compiled INTERFACE kiln_compiled_library)
endif()
