#pragma once

#include <kiln/core/detail/containers/hash_map.hpp>
#include <kiln/core/detail/containers/span.hpp>
#include <kiln/core/detail/containers/vector.hpp>
#include <kiln/core/detail/text.hpp>
#include <kiln/core/detail/tokens.hpp>

#include <cstddef>
#include <string>
#include <string_view>

// Makes one module of PTX that NVRTC wrote for a kernel and for the functions that it calls. A linker would refuse a
// name that two of them define, or silently take one inline function for another.

namespace kiln::detail {

/// A declaration or a definition of the module's own, and not within a function.
struct ptx_statement {
    std::string_view linkage;  ///< `.extern`, `.visible`, `.weak` or nothing
    std::string_view name;
};

[[nodiscard, KILN_COLD]] inline vector<ptx_statement> statements_of(span<const std::string_view> tokens) {
    vector<ptx_statement> statements;
    ptx_statement next;
    int depth = 0;
    for (const std::string_view token : tokens) {
        depth += (token == "(" || token == "{" ? 1 : 0) - (token == ")" || token == "}" ? 1 : 0);
        if (depth != 0) continue;
        if (token == ".extern" || token == ".visible" || token == ".weak") next.linkage = token;
        const bool is_name = token[0] == '$' || (is_in_identifier(token[0]) && token[0] > '9');
        if (is_name && next.name.empty()) next.name = token;
        if (token != ";" && token != "}") continue;
        if (!next.name.empty()) statements.push_back(next);
        next = {};
    }
    return statements;
}

/// The text of a module after its head, for one in which each name that begins with `shared` is defined. Its other
/// definitions take `prefix`, and none is visible. With no prefix they stay as they are.
[[nodiscard, KILN_COLD]] inline std::string kept_apart(std::string_view ptx, std::string_view shared,
                                                       std::string_view prefix) {
    const vector<std::string_view> tokens = tokens_of(ptx, "$%.");
    hash_map<std::string_view, bool> is_renamed;
    const auto place_of = [&](std::string_view token) {
        return static_cast<std::size_t>(&token.front() - &ptx.front());
    };
    vector<std::size_t> dropped;
    for (const auto& [linkage, name] : statements_of(tokens)) {
        const bool is_own = !prefix.empty() && linkage != ".extern";
        if (!linkage.empty() && (is_own || name.starts_with(shared))) dropped.push_back(place_of(linkage));
        if (is_own && !name.starts_with(shared)) is_renamed[name] = true;
    }
    std::string apart;
    std::size_t copied = 0;
    const std::size_t* next_dropped = dropped.begin();
    for (const std::string_view token : tokens) {
        const bool is_dropped = next_dropped != dropped.end() && *next_dropped == place_of(token);
        if (!is_dropped && is_renamed.find(token) == nullptr) continue;
        append(apart, "{}{}", ptx.substr(copied, place_of(token) - copied), is_dropped ? "" : prefix);
        copied = place_of(token) + (is_dropped ? token.size() : 0);
        if (is_dropped) ++next_dropped;
    }
    return apart += ptx.substr(copied);
}

/// The first of `modules`, with the functions whose names begin with `shared` defined as in the others. Nothing else
/// in one of them is seen by another.
[[nodiscard, KILN_COLD]] inline std::string joined_ptx(span<const std::string_view> modules, std::string_view shared) {
    constexpr std::string_view end_of_head = ".address_size 64";
    std::string joined;
    for (std::size_t i = 0; i < modules.size(); ++i) {
        const std::size_t found = modules[i].find(end_of_head);
        const std::size_t head = found == std::string_view::npos ? 0 : found + end_of_head.size();
        append(joined, "{}{}\n", modules[i].substr(0, i == 0 ? head : 0),
               kept_apart(modules[i].substr(head), shared, i == 0 ? text("") : text("kiln_{}_", i)));
    }
    return joined;
}

}  // namespace kiln::detail
