# A project of its own, run by .ci/packaging. Each test is a script, and the tools are installed as they are needed.
cmake_minimum_required(VERSION 3.25)
project(kiln_packaging LANGUAGES NONE)
enable_testing()

# Those that cost more start first.
function(add_script name cost needs script)
    add_test(NAME ${name} COMMAND bash ${PROJECT_SOURCE_DIR}/${script} ${ARGN})
    set_tests_properties(${name} PROPERTIES COST ${cost} FIXTURES_REQUIRED "${needs}" FIXTURES_SETUP ${name} TIMEOUT 900)
endfunction()

add_script(get_debian 30 "" get_tools.sh debian)
add_script(get_pypi 30 "" get_tools.sh pypi)
add_script(get_gcc 30 get_pypi get_tools.sh gcc)
add_script(get_vcpkg 30 get_pypi get_tools.sh vcpkg)

add_script(one_file 20 get_pypi one_file.sh)
add_script(mingw 15 get_debian mingw.sh)
add_script(newest_gcc 15 "get_pypi;get_gcc" newest_gcc.sh)
add_script(vcpkg 12 "get_debian;get_vcpkg" vcpkg.sh)
add_script(conan 12 "get_debian;get_pypi" conan.sh)
add_script(add_subdirectory 10 "" add_subdirectory.sh)
add_script(fetch_content 10 get_debian fetch_content.sh)
add_script(find_package 10 "" find_package.sh)
add_script(archive 10 get_gcc archive.sh)
add_script(pkg_config 10 "get_debian;get_pypi" pkg_config.sh)
add_script(public_api 5 get_debian public_api.sh)
add_script(amalgamator 2 "" amalgamator.sh)
