#pragma once

#include <concepts>
#include <cstdio>
#include <initializer_list>
#include <string>
#include <string_view>

// Every user file compiles the library's string building, so all of it goes through one out-of-line formatter.

namespace kiln::detail {

/// A string or a number on its way into `text`. It does not own a string.
class text_piece {
public:
    text_piece(std::string_view value) noexcept : string_{value} {}
    text_piece(const std::string& value) noexcept : string_{value} {}
    text_piece(const char* value) noexcept : string_{value} {}
    template <std::signed_integral T>
    text_piece(T value) noexcept : form_{form::signed_integer}, integer_{static_cast<unsigned long long>(value)} {}
    template <std::unsigned_integral T>
    text_piece(T value) noexcept : form_{form::unsigned_integer}, integer_{value} {}
    text_piece(double value) noexcept : form_{form::real}, real_{value} {}

    [[gnu::cold]] void append_to(std::string& out) const {
        char digits[32] = "";
        switch (form_) {
        case form::string: out += string_; return;
        case form::signed_integer:
            std::snprintf(digits, sizeof digits, "%lld", static_cast<long long>(integer_));
            break;
        case form::unsigned_integer: std::snprintf(digits, sizeof digits, "%llu", integer_); break;
        case form::real: std::snprintf(digits, sizeof digits, "%g", real_); break;
        }
        out += digits;
    }

private:
    enum class form : unsigned char { string, signed_integer, unsigned_integer, real };
    form form_ = form::string;
    std::string_view string_;
    unsigned long long integer_ = 0;
    double real_ = 0;
};

[[gnu::cold, gnu::noinline]] inline void append_pieces(std::string& out, std::string_view pattern,
                                                       std::initializer_list<text_piece> pieces) {
    for (const text_piece& piece : pieces) {
        const std::size_t hole = pattern.find("{}");
        if (hole == std::string_view::npos) break;
        out += pattern.substr(0, hole);
        piece.append_to(out);
        pattern.remove_prefix(hole + 2);
    }
    out += pattern;
}

[[gnu::cold, gnu::noinline]] inline std::string join_pieces(std::string_view pattern,
                                                            std::initializer_list<text_piece> pieces) {
    std::string out;
    append_pieces(out, pattern, pieces);
    return out;
}

/// Appends `pattern` to `out`, with each `{}` replaced by the next value.
template <class... Values>
[[gnu::always_inline]] inline void append(std::string& out, std::string_view pattern, const Values&... values) {
    append_pieces(out, pattern, {text_piece{values}...});
}

/// `pattern` with each `{}` replaced by the next value.
template <class... Values>
[[nodiscard, gnu::always_inline]] inline std::string text(std::string_view pattern, const Values&... values) {
    return join_pieces(pattern, {text_piece{values}...});
}

/// Adds `item` to a comma-separated list.
[[gnu::cold, gnu::noinline]] inline void append_item(std::string& list, const text_piece& item) {
    if (!list.empty()) list += ", ";
    item.append_to(list);
}

/// `whole` with every `unwanted` taken out.
[[nodiscard, gnu::cold]] inline std::string without(std::string_view whole, std::string_view unwanted) {
    std::string rest;
    for (std::size_t at = whole.find(unwanted); at != std::string_view::npos; at = whole.find(unwanted)) {
        rest += whole.substr(0, at);
        whole.remove_prefix(at + unwanted.size());
    }
    return rest += whole;
}

/// The letters, digits and underscores from a position on.
[[nodiscard, gnu::cold]] inline std::string_view identifier_at(std::string_view source, std::size_t at) noexcept {
    constexpr std::string_view allowed = "_0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    return at < source.size() ? source.substr(at, source.find_first_not_of(allowed, at) - at) : std::string_view{};
}

struct substitution {
    std::string_view name;
    text_piece value;
};

/// `pattern` with each `$name` replaced by its value. No name may be a prefix of a later one.
[[nodiscard, gnu::cold, gnu::noinline]] inline std::string substitute(std::string_view pattern,
                                                                      std::initializer_list<substitution> values) {
    std::string out;
    for (std::size_t mark = pattern.find('$'); mark != std::string_view::npos; mark = pattern.find('$')) {
        out += pattern.substr(0, mark);
        pattern.remove_prefix(mark + 1);
        for (const substitution& candidate : values) {
            if (!pattern.starts_with(candidate.name)) continue;
            candidate.value.append_to(out);
            pattern.remove_prefix(candidate.name.size());
            break;
        }
    }
    return out += pattern;
}

}  // namespace kiln::detail
