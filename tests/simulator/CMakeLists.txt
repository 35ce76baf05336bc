include(GNUInstallDirs)

# Writes one initialiser for each line of a toolkit header that matches `pattern`.
function(kiln_list_from_header header pattern replacement output)
    find_file(path ${header} PATHS ${CUDAToolkit_INCLUDE_DIRS} NO_DEFAULT_PATH NO_CACHE REQUIRED)
    file(READ ${path} contents)
    string(REGEX MATCHALL "${pattern}" rows "${contents}")
    list(TRANSFORM rows REPLACE "${pattern}" "${replacement}")
    list(JOIN rows ",\n" rows)
    file(CONFIGURE OUTPUT ${output} CONTENT "${rows}\n")
endfunction()

kiln_list_from_header(cudaTypedefs.h "PFN_(cu[A-Za-z0-9]+)_v([0-9]+)\\)" "{\"\\1\", \\2}" generated/declared_calls.inc)
kiln_list_from_header(cuda.h "(CUDA_SUCCESS|CUDA_ERROR_[A-Z0-9_]+) += ([0-9]+)" "{\\2, \"\\1\"}" generated/error_names.inc)

set(kernel_sources
    instructions/bits.cpp
    instructions/collective.cpp
    instructions/control.cpp
    instructions/conversion.cpp
    instructions/floating.cpp
    instructions/integer.cpp
    instructions/memory.cpp
    machine/access.cpp
    machine/block.cpp
    machine/warp.cpp)
set(host_sources
    api/allocations.cpp
    api/contexts.cpp
    api/copies.cpp
    api/devices.cpp
    api/entry_points.cpp
    api/graphs.cpp
    api/launches.cpp
    api/modules.cpp
    api/streams.cpp
    driver/memory.cpp
    driver/state.cpp
    driver/streams.cpp
    machine/assembler.cpp
    machine/builtins.cpp
    machine/decoder.cpp
    ptx/parser.cpp)

add_library(kiln_simulator SHARED ${kernel_sources} ${host_sources})
target_compile_features(kiln_simulator PRIVATE cxx_std_20)
target_include_directories(kiln_simulator PRIVATE .)
target_include_directories(kiln_simulator SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS} ${CMAKE_CURRENT_BINARY_DIR}/generated)
target_link_libraries(kiln_simulator PRIVATE Threads::Threads)

# Like a real driver, it is optimised and uninstrumented however the programs that load it are built. The host's
# arithmetic must round just as each instruction says.
target_compile_options(kiln_simulator PRIVATE ${KILN_WARNINGS} -O1 -g0 -fno-sanitize=all -fno-fast-math -ffp-contract=off)
set_source_files_properties(${kernel_sources} PROPERTIES COMPILE_OPTIONS "-O2;-frounding-math;-fno-math-errno")
target_link_options(kiln_simulator PRIVATE -fno-sanitize=all LINKER:-z,nodelete LINKER:--no-undefined
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(kiln_simulator PROPERTIES
    OUTPUT_NAME cuda
    SOVERSION 1
    LIBRARY_OUTPUT_DIRECTORY $<1:${PROJECT_BINARY_DIR}/simulator>
    CXX_VISIBILITY_PRESET hidden
    LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)

# In a folder of its own, so that it never stands in for the real driver by accident.
install(TARGETS kiln_simulator LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/kiln/simulator COMPONENT simulator)
