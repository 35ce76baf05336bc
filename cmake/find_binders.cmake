# Sets KILN_PYBIND11_INCLUDE_DIR, and KILN_NANOBIND_DIR to the folder of nanobind's wheel, which also has its sources.
execute_process(OUTPUT_VARIABLE interpreters_packages
    COMMAND ${Python3_EXECUTABLE} -c "import sysconfig; print(sysconfig.get_path('purelib'), end='')")
find_path(KILN_PYBIND11_INCLUDE_DIR pybind11/pybind11.h HINTS ${interpreters_packages} PATH_SUFFIXES pybind11/include REQUIRED)
find_path(KILN_NANOBIND_DIR src/nb_combined.cpp HINTS ${interpreters_packages} PATH_SUFFIXES nanobind REQUIRED)
