# Expects DLPACK_INCLUDE_DIR and Python3_INCLUDE_DIRS. The limited API makes one file serve Python 3.11 and later.
add_library(pendulums MODULE pendulums.cpp)
target_link_libraries(pendulums PRIVATE kiln::kiln)
target_include_directories(pendulums SYSTEM PRIVATE ${DLPACK_INCLUDE_DIR} ${Python3_INCLUDE_DIRS})
target_compile_definitions(pendulums PRIVATE Py_LIMITED_API=0x030B0000)
set_target_properties(pendulums PROPERTIES PREFIX "" SUFFIX .abi3.so CXX_VISIBILITY_PRESET hidden)
