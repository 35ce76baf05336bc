#pragma once

#include <kiln/core/detail/text.hpp>
#include <kiln/core/errors.hpp>
#include <kiln/jit/compile_options.hpp>

#include <cstddef>
#include <string>
#include <string_view>

// A user's names, macros and flags end up in source text and on NVRTC's command line. These keep each to its own
// meaning there.

namespace kiln::detail {

/// NVRTC takes strings that end at the first zero, and would silently drop the rest.
[[nodiscard, KILN_COLD]] inline const char* whole_string(const std::string& given, std::string_view what) {
    if (given.find('\0') != std::string::npos)
        fail<argument_error>("{} holds a zero byte, so it is not UTF-8 text", what);
    return given.c_str();
}

/// For what becomes part of a directive, where a second line would be compiled as source.
[[nodiscard, KILN_COLD]] inline const char* one_line(const std::string& given, std::string_view what) {
    if (given.find_first_of("\r\n") != std::string::npos) fail<argument_error>("{} holds a line break", what);
    return whole_string(given, what);
}

[[nodiscard, KILN_COLD]] inline std::string_view without_outer_spaces(std::string_view padded) noexcept {
    while (padded.starts_with(' ')) padded.remove_prefix(1);
    while (padded.ends_with(' ')) padded.remove_suffix(1);
    return padded;
}

/// Has the compiler take what follows for the start of a file of that name.
[[nodiscard, KILN_COLD]] inline std::string line_directive(const std::string& name) {
    if (name.find('"') != std::string::npos) fail<argument_error>("a source's name cannot hold a quote");
    std::string escaped;
    for (const char c : std::string_view{one_line(name, "a source's name")}) escaped.append(c == '\\' ? 2 : 1, c);
    return text("#line 1 \"{}\"\n", escaped);
}

/// A header that defines one macro. As a file of its own, it cannot leave a comment or a literal open. Given as -D, a
/// name like `T` would also rewrite NVRTC's built-in header.
[[nodiscard, KILN_COLD]] inline std::string definition_of(const define& macro) {
    const std::string_view head = without_outer_spaces(macro.name);
    const std::string_view name = identifier_at(head, 0);
    const std::string_view parameters = head.substr(name.size());
    if (name.empty() ||
        !(parameters.empty() || (parameters.starts_with('(') && parameters.find(')') == parameters.size() - 1))) {
        fail<argument_error>("'{}' is not the name of a macro: write one like N or TWICE(x)", macro.name);
    }
    std::string line = text("#define {} {}", head, macro.value);
    if (line.find_first_not_of(" \t\r\n", line.find_first_of("\r\n", line.find("//"))) != std::string::npos)
        fail<argument_error>("a // comment would hide the later lines of the macro {}: write /* */", name);
    for (char& c : line) c = c == '\n' || c == '\r' ? ' ' : c;
    // NDEBUG is a flag too. A backslash at the end takes only the blank line.
    return text("{}#line 1 \"defines\"\n{}\n\n", name == "NDEBUG" ? "#undef NDEBUG\n" : "", line);
}

[[nodiscard, KILN_COLD]] inline std::string include_flag(const std::string& folder) {
    if (folder.empty() || folder.starts_with('=') || without_outer_spaces(folder) != folder)
        fail<argument_error>("NVRTC would misread the include path '{}': write it as './{}/'", folder, folder);
    return text("-I{}", folder);
}

}  // namespace kiln::detail
