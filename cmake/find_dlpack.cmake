# Sets KILN_DLPACK_INCLUDE_DIR. conda-forge's DLPack 1.3 calls itself 0.6 in CMake, so the header is asked.
function(kiln_is_dlpack_1 result folder)
    file(STRINGS ${folder}/dlpack/dlpack.h versioned REGEX "define DLPACK_MAJOR_VERSION 1")
    if(NOT versioned)
        set(${result} FALSE PARENT_SCOPE)
    endif()
endfunction()
find_path(KILN_DLPACK_INCLUDE_DIR dlpack/dlpack.h VALIDATOR kiln_is_dlpack_1 REQUIRED)
