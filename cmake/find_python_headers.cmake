# Sets KILN_PYTHON_INCLUDE_DIR. The tests keep to the limited API, so the headers of 3.11 serve any later interpreter.
execute_process(COMMAND ${Python3_EXECUTABLE} -c "import sysconfig; print(sysconfig.get_path('include'), end='')"
    OUTPUT_VARIABLE interpreters_headers)
find_path(KILN_PYTHON_INCLUDE_DIR Python.h HINTS ${interpreters_headers} PATH_SUFFIXES python3.11 REQUIRED)
