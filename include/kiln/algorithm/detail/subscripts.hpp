#pragma once

#include <kiln/core/detail/containers/span.hpp>
#include <kiln/core/detail/containers/vector.hpp>
#include <kiln/core/detail/tokens.hpp>

#include <cstddef>
#include <string>
#include <string_view>

// What the text of an `elementwise_kernel` shows of how it indexes its parameters.

namespace kiln::detail {

struct subscripts {
    std::string name;
    bool follows_i = false;   ///< `i` is a term in one of them, as in `x[2 * i + 1]` but not in `x[k[i]]`
    bool at_every_i = false;  ///< one is `[i]`, and no condition on `i` can have come before it
};

/// The last word of each parameter, outside its extents and template arguments.
[[nodiscard, KILN_COLD]] inline vector<subscripts> named_parameters(std::string_view parameters) {
    vector<subscripts> named(1);
    int depth = 0;
    for (const std::string_view token : tokens_of(parameters)) {
        depth += (token == "[" || token == "<" ? 1 : 0) - (token == "]" || token == ">" ? 1 : 0);
        if (depth == 0 && token == ",") named.emplace_back();
        if (depth == 0 && is_in_identifier(token[0])) named.back().name = token;
    }
    return named;
}

/// One for each parameter, unless a macro hides some.
[[nodiscard, KILN_COLD]] KILN_BOUNDARY vector<subscripts> subscripts_in(std::string_view parameters,
                                                                        std::string_view statement) {
    vector<subscripts> all = named_parameters(parameters);
    const vector<std::string_view> tokens = tokens_of(statement);
    const auto is = [&](std::size_t at, std::string_view token) { return at < tokens.size() && tokens[at] == token; };
    vector<subscripts*> open;  // for each open bracket, the parameter that it follows
    bool has_branched = false;
    bool has_bare_i = false;
    for (std::size_t at = 0; at < tokens.size(); ++at) {
        for (const std::string_view branch : {"if", "for", "while", "switch", "?"}) has_branched |= is(at, branch);
        has_branched |= (is(at, "&") && is(at + 1, "&")) || (is(at, "|") && is(at + 1, "|"));
        if (is(at, "[")) {
            const bool is_member = is(at - 2, ".") || (is(at - 3, "-") && is(at - 2, ">"));
            open.push_back(nullptr);
            for (subscripts& each : all) open.back() = !is_member && is(at - 1, each.name) ? &each : open.back();
        } else if (is(at, "]") && !open.empty()) {
            open.pop_back();
        } else if (is(at, "i") && open.empty()) {
            has_bare_i = true;
        } else if (is(at, "i") && open.back() != nullptr) {
            open.back()->follows_i = true;
            open.back()->at_every_i |= is(at - 1, "[") && is(at + 1, "]") && !(has_branched && has_bare_i);
        }
    }
    return all;
}

}  // namespace kiln::detail
