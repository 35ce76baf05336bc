#pragma once

#include "support/support.hpp"

#include <algorithm>
#include <iostream>
#include <sstream>

namespace test {

/// Collects what a block of the manual writes to `std::cout`.
class printed {
public:
    printed() = default;
    printed(const printed&) = delete;
    printed& operator=(const printed&) = delete;
    ~printed() { std::cout.rdbuf(before_); }

    /// Compares it with what the page shows, where a long line may be broken at a space, and "…" stands for anything.
    void check(const std::string& shown) {
        std::cout.rdbuf(before_);
        INFO("The page shows:\n" << shown << "The block printed:\n" << text_.str());
        CHECK(matches(on_one_line(text_.str()), on_one_line(shown)));
    }

    static bool matches(std::string_view text, std::string_view pattern) {
        constexpr std::string_view anything = "…";
        const std::size_t gap = pattern.find(anything);
        if (gap == std::string_view::npos) return text == pattern;
        if (!text.starts_with(pattern.substr(0, gap))) return false;
        for (std::size_t rest = gap; rest <= text.size(); ++rest) {
            if (matches(text.substr(rest), pattern.substr(gap + anything.size()))) return true;
        }
        return false;
    }

private:
    static std::string on_one_line(std::string text) {
        if (text.ends_with('\n')) text.pop_back();
        std::ranges::replace(text, '\n', ' ');
        return text;
    }

    std::stringbuf text_;
    std::streambuf* before_ = std::cout.rdbuf(&text_);
};

}  // namespace test
