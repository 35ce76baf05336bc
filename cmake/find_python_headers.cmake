# Sets KILN_PYTHON_INCLUDE_DIR, to headers of the interpreter's own version.
execute_process(OUTPUT_VARIABLE interpreters_headers
    COMMAND ${Python3_EXECUTABLE} -c "import sysconfig; print(sysconfig.get_path('include'), end='')")
execute_process(OUTPUT_VARIABLE interpreters_version
    COMMAND ${Python3_EXECUTABLE} -c "import sysconfig; print(sysconfig.get_python_version(), end='')")
find_path(KILN_PYTHON_INCLUDE_DIR Python.h HINTS ${interpreters_headers} PATH_SUFFIXES python${interpreters_version} REQUIRED)
