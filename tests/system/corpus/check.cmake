# Runs the first group of the corpus, PROGRAM, and fails unless its output has each kind of line.
execute_process(COMMAND ${PROGRAM} forms OUTPUT_VARIABLE output COMMAND_ERROR_IS_FATAL ANY)

function(expect pattern)
    if(NOT output MATCHES "${pattern}")
        message(SEND_ERROR "nothing in the output matches: ${pattern}")
    endif()
endfunction()

foreach(form elementwise scatter tiles reduce rows scan scan_lines select radix_census radix_pass sort_tiles merge_runs
        segments tally)
    expect("\n\\| [^\n]*__global__[^\n]* kiln_${form}\\(")
    expect("\nlaunch kiln_${form}, grid [0-9x]+, block [0-9x]+")
endforeach()
expect("\nlaunch kiln_reduce, [^\n]*, cluster 1x[2-8]x1")
expect("\nallocate 36864 bytes\n")
expect("\n== out = x\ncopy 32768 bytes on the device\nresult \\(8192\\), 32768 bytes, checksum [0-9a-f]+\n")
# 1.5f is 1069547520, and the checksum is the FNV-1a of 8,192 of them.
expect("\n== out = 1.5f\nfill 8192 words of 32 bits with 1069547520\nresult [^\n]* checksum 516d9bb784c72325\n")
