# NCCL cannot run on the simulator, so there interop/nccl_test.cpp loads a stand-in for it.
add_library(kiln_nccl_stand_in MODULE stand_in.cpp)
target_compile_features(kiln_nccl_stand_in PRIVATE cxx_std_20)
target_compile_options(kiln_nccl_stand_in PRIVATE ${KILN_WARNINGS})
target_include_directories(kiln_nccl_stand_in SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(kiln_nccl_stand_in PRIVATE kiln_simulator Threads::Threads)
set_target_properties(kiln_nccl_stand_in PROPERTIES LIBRARY_OUTPUT_DIRECTORY $<1:${PROJECT_BINARY_DIR}/tests>)
add_dependencies(kiln_tests kiln_nccl_stand_in)
