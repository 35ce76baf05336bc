#pragma once

#include <cstddef>
#include <string_view>

// Prints what a program asks of NVRTC and of the driver. It must be linked with `--wrap=dlsym`.

namespace corpus {

/// Prints a heading, and from here on each launch, copy, fill and allocation. Sources are printed at all times.
void begin_statement(std::string_view text);
void end_statement();

/// Prints each line behind a bar, which sets source apart from everything else.
void print_source(std::string_view source);

void print_result(std::string_view shape, const void* elements, std::size_t bytes);

}  // namespace corpus
