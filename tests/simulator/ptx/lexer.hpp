#pragma once

#include "ptx/syntax.hpp"

#include <algorithm>

namespace kiln::simulator::syntax {

/// Cuts PTX into names (`%tid.x`, `ld.global.f32`), directives (`.reg`), numbers, strings and punctuation.
class lexer {
public:
    explicit lexer(std::string_view source) : rest_{source} { advance(); }

    /// The next token, which is empty at the end.
    [[nodiscard]] std::string_view peek() const noexcept { return token_; }
    [[nodiscard]] unsigned line() const noexcept { return line_; }

    [[nodiscard]] bool at_number() const noexcept { return !token_.empty() && is_digit(token_[0]); }
    [[nodiscard]] bool at_directive() const noexcept { return token_.starts_with('.'); }

    std::string_view take() {
        if (token_.empty()) reject(line_, "unexpected end of the text");
        const std::string_view taken = token_;
        advance();
        return taken;
    }

    bool accept(std::string_view token) {
        if (token_ != token) return false;
        advance();
        return true;
    }

    void expect(std::string_view token) {
        if (!accept(token)) unexpected(text("'", token, "'"));
    }

    std::string_view take_name() {
        if (token_.empty() || !is_letter(token_[0])) unexpected("a name");
        return take();
    }

    word take_integer() {
        std::string_view digits = token_;
        if (digits.ends_with('U')) digits.remove_suffix(1);
        int base = digits.starts_with('0') ? 8 : 10;
        if (has_prefix("xX") || has_prefix("bB")) {
            base = has_prefix("xX") ? 16 : 2;
            digits.remove_prefix(2);
        }
        return take_as<word>(digits, base);
    }

    operand take_literal() {
        if (has_prefix("fF")) return {.kind = operand_kind::float32, .value = take_as<word>(token_.substr(2), 16)};
        if (has_prefix("dD")) return {.kind = operand_kind::float64, .value = take_as<word>(token_.substr(2), 16)};
        if (has_prefix("xX") || token_.find_first_of(".eE") == std::string_view::npos)
            return {.kind = operand_kind::integer, .value = take_integer()};
        return {.kind = operand_kind::float64, .value = std::bit_cast<word>(take_as<double>(token_))};
    }

    /// For the directives that no semicolon ends.
    void skip_rest_of(unsigned line) {
        while (line_ == line && !token_.empty()) advance();
    }

    void skip_past(std::string_view token) {
        while (!accept(token)) take();
    }

    [[noreturn]] void unexpected(std::string_view wanted) const {
        reject(line_, "expected ", wanted, ", found '", token_, "'");
    }

private:
    static bool is_digit(char c) noexcept { return c >= '0' && c <= '9'; }
    static bool is_letter(char c) noexcept {
        return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || c == '$' || c == '%';
    }

    [[nodiscard]] bool has_prefix(std::string_view letters) const noexcept {
        return token_.size() > 2 && token_[0] == '0' && letters.find(token_[1]) != std::string_view::npos;
    }

    template <class Number>
    Number take_as(std::string_view digits, auto... base) {
        Number number{};
        const auto [stop, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number, base...);
        if (error != std::errc{} || stop != digits.data() + digits.size()) unexpected("a number");
        advance();
        return number;
    }

    /// The length up to and including `closer`, which is looked for from `start` on.
    [[nodiscard]] std::size_t through(std::string_view closer, std::size_t start) const noexcept {
        const std::size_t at = rest_.find(closer, start);
        return at == std::string_view::npos ? rest_.size() : at + closer.size();
    }

    void skip_blanks() noexcept {
        while (!rest_.empty()) {
            std::size_t length = 1;
            if (rest_.starts_with("//")) {
                length = through("\n", 2);
            } else if (rest_.starts_with("/*")) {
                length = through("*/", 2);
            } else if (static_cast<unsigned char>(rest_[0]) > ' ') {
                return;
            }
            line_ += static_cast<unsigned>(std::ranges::count(rest_.substr(0, length), '\n'));
            rest_.remove_prefix(length);
        }
    }

    [[nodiscard]] std::size_t token_length() const noexcept {
        if (rest_.empty()) return 0;
        const char first = rest_[0];
        if (first == '"') return through("\"", 1);
        if (first != '.' && !is_letter(first) && !is_digit(first)) return 1;
        const bool is_decimal = is_digit(first) && rest_.size() > 1 && !is_letter(rest_[1]);
        std::size_t length = 1;
        while (length < rest_.size()) {
            const char next = rest_[length];
            const bool is_exponent_sign = is_decimal && (next == '-' || next == '+') && rest_[length - 1] == 'e';
            if (rest_.substr(length).starts_with("::")) {
                length += 2;
            } else if (is_letter(next) || is_digit(next) || (next == '.' && first != '.') || is_exponent_sign) {
                ++length;
            } else {
                break;
            }
        }
        return length;
    }

    void advance() noexcept {
        skip_blanks();
        token_ = rest_.substr(0, token_length());
        rest_.remove_prefix(token_.size());
    }

    std::string_view rest_;
    std::string_view token_;
    unsigned line_ = 1;
};

}  // namespace kiln::simulator::syntax
