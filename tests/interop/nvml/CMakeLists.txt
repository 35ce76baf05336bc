# A stand-in for NVML, which interop/nvml_test.cpp puts on the loader's path. It is compiled against NVIDIA's header, so
# it also checks the layouts and numbers that kiln writes out for itself.
include(${PROJECT_SOURCE_DIR}/cmake/find_nvml_header.cmake)
add_library(kiln_nvml_stand_in MODULE stand_in.cpp)
target_compile_features(kiln_nvml_stand_in PRIVATE cxx_std_20)
target_compile_options(kiln_nvml_stand_in PRIVATE ${KILN_WARNINGS})
target_include_directories(kiln_nvml_stand_in SYSTEM PRIVATE ${KILN_NVML_INCLUDE_DIR})
set_target_properties(kiln_nvml_stand_in PROPERTIES OUTPUT_NAME nvidia-ml SUFFIX .so.1)
target_include_directories(kiln_tests SYSTEM PRIVATE ${KILN_NVML_INCLUDE_DIR})
add_dependencies(kiln_tests kiln_nvml_stand_in)
