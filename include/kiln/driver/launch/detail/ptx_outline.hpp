#pragma once

#include <kiln/core/detail/arithmetic.hpp>
#include <kiln/core/detail/containers/span.hpp>
#include <kiln/core/detail/containers/vector.hpp>
#include <kiln/core/detail/dtype.hpp>
#include <kiln/core/detail/tokens.hpp>

#include <cstddef>
#include <string_view>

// The variables and functions of PTX text. This checks nothing, since the driver does.

namespace kiln::detail {

/// A parameter, or a variable of the module.
struct ptx_variable {
    std::string_view name;
    /// Of it or its elements, as in `".f32"`. Compilers write `.u32` for either sign, and `.b8` for any struct or
    /// array.
    std::string_view type;
    bool is_global = false;                   ///< and not constant or shared
    span<const std::string_view> value = {};  ///< the tokens of its initialiser
};

struct ptx_function {
    std::string_view name;
    bool is_kernel = false;
    vector<ptx_variable> parameters = {};
    span<const std::string_view> body = {};
};

/// It points into the text.
class ptx_outline {
public:
    [[KILN_COLD]] explicit ptx_outline(std::string_view ptx) : tokens_{tokens_of(ptx, "$%.")} {
        while (at_ < tokens_.size()) {
            const bool is_visible = at_ > 0 && tokens_[at_ - 1] == ".visible";
            if (is(".entry") || is(".func")) {
                functions.push_back(function());
                if (is_visible) visible.push_back(functions.back().name);
            } else if (is(".global") || is(".const")) {
                variables_of_statement(is_visible);
            } else {
                (void)next();
            }
        }
    }
    ptx_outline(const ptx_outline&) = delete;
    ptx_outline& operator=(const ptx_outline&) = delete;

    vector<ptx_variable> variables;
    vector<ptx_function> functions;
    vector<std::string_view> visible;  ///< the names that other parts of a link see, without the weak ones

private:
    using tokens = span<const std::string_view>;

    [[nodiscard]] bool is(std::string_view token) const noexcept {
        return at_ < tokens_.size() && tokens_[at_] == token;
    }

    [[nodiscard]] bool is_before(std::string_view stops) const noexcept {
        return at_ < tokens_.size() && stops.find(tokens_[at_]) == std::string_view::npos;
    }

    /// Takes a token, or all up to the bracket that closes it.
    [[KILN_COLD]] tokens next() noexcept {
        const std::size_t first = at_;
        for (int depth = 0; at_ < tokens_.size() && (depth > 0 || at_ == first); ++at_)
            depth += (is("(") || is("{") || is("[") ? 1 : 0) - (is(")") || is("}") || is("]") ? 1 : 0);
        return {tokens_.data() + first, at_ - first};
    }

    /// Takes all before the next comma, or the end of the statement or list.
    [[nodiscard, KILN_COLD]] ptx_variable declarator(ptx_variable made) noexcept {
        while (is_before(",;)=")) {
            const std::string_view word = next().front();
            const bool is_type = word.size() > 2 && word[0] == '.' && word[2] >= '1' && word[2] <= '9';
            if (is_type && word[1] != 'v') made.type = word;
            if (word.find_first_of(".([0123456789") != 0) made.name = word;
        }
        const std::size_t first = at_;
        while (is_before(",;)")) (void)next();
        made.value = {tokens_.data() + first, at_ - first};
        return made;
    }

    [[KILN_COLD]] void variables_of_statement(bool is_visible) {
        ptx_variable last{.name = {}, .type = {}, .is_global = is(".global")};
        do {
            ++at_;
            variables.push_back(last = declarator(last));
            if (is_visible) visible.push_back(last.name);
        } while (is(","));
    }

    [[nodiscard, KILN_COLD]] ptx_function function() {
        ptx_function made{.name = {}, .is_kernel = is(".entry")};
        while (made.name.empty() && is_before("{;")) {
            const std::string_view word = next().front();
            if (word[0] != '.' && word[0] != '(') made.name = word;
        }
        while (is("(") || is(",")) {
            ++at_;
            if (!is(")")) made.parameters.push_back(declarator({}));
        }
        while (is_before("{;")) {
            if (next().front() == ".pragma") at_ = least_of(at_ + 2, tokens_.size());  // whose `;` ends nothing
        }
        made.body = next();
        return made;
    }

    vector<std::string_view> tokens_;
    std::size_t at_ = 0;
};

}  // namespace kiln::detail
