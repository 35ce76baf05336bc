#pragma once

#include <kiln/core/detail/effort.hpp>
#include <kiln/core/detail/text.hpp>

#include <cstddef>
#include <string>
#include <string_view>

// Source as editors save it, and as the preprocessor sees it.

namespace kiln::detail {

/// Takes the first line off `rest`, with its line feed.
[[nodiscard, KILN_COLD]] inline std::string_view take_line(std::string_view& rest) noexcept {
    const std::size_t end = rest.find('\n');
    const std::string_view line = end == std::string_view::npos ? rest : rest.substr(0, end + 1);
    rest.remove_prefix(line.size());
    return line;
}

/// Without what nvcc takes and NVRTC does not: a byte order mark, lines that end in a lone carriage return, and blanks
/// between a backslash and the end of its line. Every line keeps its number.
[[nodiscard, KILN_COLD]] inline std::string plain_text(std::string_view saved) {
    constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
    std::string plain;
    while (!saved.empty()) {
        while (saved.starts_with(byte_order_mark)) saved.remove_prefix(byte_order_mark.size());
        std::string_view line = saved.substr(0, saved.find('\n'));
        line = line.substr(0, line.find('\r'));
        saved.remove_prefix(line.size());
        const std::string_view trimmed = line.substr(0, line.find_last_not_of(" \t") + 1);
        plain += trimmed.ends_with('\\') ? trimmed : line;
        if (saved.empty()) break;
        const std::string_view end = saved.starts_with("\r\n") ? "\r\n" : "\n";
        plain += end;
        saved.remove_prefix(end.size());
    }
    return plain;
}

/// What follows the `#` of a line that is a directive, as in `include <a.h>`. Empty for any other line.
[[nodiscard, KILN_COLD]] inline std::string_view directive_of(std::string_view line) noexcept {
    const std::size_t mark = line.find_first_not_of(" \t");
    if (mark == std::string_view::npos || line[mark] != '#') return {};
    const std::size_t first = line.find_first_not_of(" \t", mark + 1);
    return first == std::string_view::npos ? std::string_view{} : line.substr(first);
}

}  // namespace kiln::detail
