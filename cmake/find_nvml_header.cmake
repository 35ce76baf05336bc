# Sets KILN_NVML_INCLUDE_DIR, to a folder whose nvml.h has system events. Only the tests need it.
function(kiln_has_system_events result folder)
    file(STRINGS ${folder}/nvml.h declared REGEX "nvmlSystemEventSetCreate")
    if(NOT declared)
        set(${result} FALSE PARENT_SCOPE)
    endif()
endfunction()
find_path(KILN_NVML_INCLUDE_DIR nvml.h HINTS ${CUDAToolkit_INCLUDE_DIRS}
    PATH_SUFFIXES targets/x86_64-linux/include targets/sbsa-linux/include VALIDATOR kiln_has_system_events REQUIRED)
