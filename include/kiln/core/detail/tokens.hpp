#pragma once

#include <kiln/core/detail/containers/vector.hpp>
#include <kiln/core/detail/effort.hpp>

#include <cstddef>
#include <string_view>

// A small lexer, for the places where kiln reads device source itself.

namespace kiln::detail {

[[nodiscard]] constexpr bool is_in_identifier(char c) noexcept {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_';
}

/// The words and quoted strings of C++ or PTX, and each other character alone. Comments are left out.
[[nodiscard, KILN_COLD]] inline vector<std::string_view> tokens_of(std::string_view source,
                                                                   std::string_view also_in_words = {}) {
    const auto is_in_word = [&](char c) {
        return is_in_identifier(c) || also_in_words.find(c) != std::string_view::npos;
    };
    const auto after = [&](std::string_view closing, std::size_t from) {
        const std::size_t found = source.find(closing, from);
        return found == std::string_view::npos ? source.size() : found + closing.size();
    };
    vector<std::string_view> tokens;
    while (!source.empty()) {
        const bool is_comment = source.starts_with("//") || source.starts_with("/*");
        std::size_t size = 0;
        while (size < source.size() && is_in_word(source[size])) ++size;
        if (is_comment) size = after(source[1] == '/' ? "\n" : "*/", 2);
        if (size == 0) size = source[0] == '"' ? after("\"", 1) : 1;
        if (!is_comment && source[0] > ' ') tokens.push_back(source.substr(0, size));
        source.remove_prefix(size);
    }
    return tokens;
}

}  // namespace kiln::detail
