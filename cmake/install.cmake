# The component `kiln`: the headers, the one-file form, and what CMake and pkg-config find them by. It has nothing to
# build, and names no path of the prefix, so it can be moved.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME kiln)
set(generated ${PROJECT_BINARY_DIR}/package)

install(DIRECTORY include/kiln TYPE INCLUDE)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/kiln)

install(CODE "execute_process(COMMAND_ERROR_IS_FATAL ANY
    COMMAND \"${CMAKE_COMMAND}\" \"-DOUTPUT=${generated}/kiln.hpp\" -P \"${CMAKE_CURRENT_LIST_DIR}/amalgamate.cmake\")")
install(FILES ${generated}/kiln.hpp DESTINATION ${CMAKE_INSTALL_DATADIR}/kiln)

# CMake. A release stands in for the earlier ones of its major version, 0 included.
set(config_folder ${CMAKE_INSTALL_DATADIR}/cmake/kiln)
install(TARGETS kiln kiln_compiled EXPORT kiln-targets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT kiln-targets NAMESPACE kiln:: DESTINATION ${config_folder})
write_basic_package_version_file(${generated}/kiln-config-version.cmake COMPATIBILITY SameMajorVersion ARCH_INDEPENDENT)
install(FILES cmake/kiln-config.cmake cmake/compiled.cmake cmake/compiled.cpp ${generated}/kiln-config-version.cmake
    DESTINATION ${config_folder})

# pkg-config.
file(RELATIVE_PATH headers_from_pc_file ${CMAKE_INSTALL_FULL_DATADIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(GET CUDAToolkit_INCLUDE_DIRS 0 cuda_headers)
list(TRANSFORM CMAKE_DL_LIBS PREPEND -l OUTPUT_VARIABLE link_flags)
configure_file(cmake/kiln.pc.in ${generated}/kiln.pc @ONLY)
install(FILES ${generated}/kiln.pc DESTINATION ${CMAKE_INSTALL_DATADIR}/pkgconfig)

if(PROJECT_IS_TOP_LEVEL)
    set(CPACK_GENERATOR TGZ)
    set(CPACK_PACKAGE_FILE_NAME kiln-${PROJECT_VERSION})
    set(CPACK_INSTALL_CMAKE_PROJECTS ${PROJECT_BINARY_DIR} kiln kiln /)  # without the simulator
    set(CPACK_SOURCE_IGNORE_FILES "^${PROJECT_SOURCE_DIR}/(build|[.]git/)" _cache/ __pycache__/)
    set(CPACK_VERBATIM_VARIABLES ON)
    include(CPack)
endif()
