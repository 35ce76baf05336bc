#pragma once

#include <kiln/core/dtype.hpp>
#include <kiln/core/text.hpp>

#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace kiln {

/// A macro: `"DEBUG"`, `"N=4"`, `{"T", "float"}` or `{"N", 4}`.
struct define {
    define(const char* whole) : definition{whole} {}
    define(std::string whole) : definition{std::move(whole)} {}
    define(std::string_view name, std::string_view value) : definition{detail::text("{}={}", name, value)} {}
    template <detail::integer T>
    define(std::string_view name, T value) : definition{detail::text("{}={}", name, value)} {}

    std::string definition;
};

/// A file that exists only in memory, for the source to `#include` by its name.
struct header {
    std::string name;
    std::string source;
};

struct compile_options {
    std::vector<std::string> instantiate = {};  ///< template kernels and variables to compile: `"first<double>"`
    std::vector<define> defines = {};
    std::vector<std::string> include_paths = {};  ///< searched before the toolkit's; the working folder is not searched
    std::vector<header> headers = {};
    bool fast_math = false;               ///< approximate division, roots and functions, with subnormals flushed
    std::vector<std::string> flags = {};  ///< given to NVRTC as they are; the dialect is C++20 unless one sets it
    std::string architecture = {};        ///< `"sm_90a"` for a cubin, `"compute_80"` for PTX; by default the device's
    std::string name = "kernel.cu";       ///< the file name in the log
};

}  // namespace kiln
