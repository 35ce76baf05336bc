# Writes OUTPUT, which compiles the unrelated SOURCES as one unit: each in a namespace of its own, after all that they
# include. Compilers and clang-tidy spend most of their time in the headers that the files share.
set(includes "")
set(bodies "")
set(number 0)
foreach(source IN LISTS SOURCES)
    file(STRINGS ${source} own REGEX "^#include")
    list(FILTER own EXCLUDE REGEX "\\.inc\"")
    list(APPEND includes ${own})
    math(EXPR number "${number} + 1")
    string(APPEND bodies "namespace file_${number} {  // NOLINT(modernize-concat-nested-namespaces)\n"
                         "#include \"${source}\"  // NOLINT(bugprone-suspicious-include)\n}\n")
endforeach()
list(REMOVE_DUPLICATES includes)
list(JOIN includes "\n" includes)
file(WRITE ${OUTPUT} "${includes}\n${bodies}")
