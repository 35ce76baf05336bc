#pragma once

#include <kiln/core/detail/containers/hash_map.hpp>
#include <kiln/core/detail/containers/span.hpp>
#include <kiln/core/detail/text.hpp>
#include <kiln/driver/launch/detail/cubin_symbols.hpp>
#include <kiln/driver/launch/detail/ptx_outline.hpp>

#include <cstddef>
#include <initializer_list>
#include <string>
#include <string_view>

// Which kernels of a module may write its `__device__` variables. That it has such variables says little, since
// compilers emit every constant table, string and `constexpr` number as one.

namespace kiln::detail {

/// A list of writers has each one's symbol between spaces, or is this.
inline constexpr const char* every_kernel = "*";

[[nodiscard]] inline bool is_among_writers(std::string_view writers, std::string_view symbol) {
    return writers == every_kernel || writers.find(text(" {} ", symbol)) != std::string_view::npos;
}

/// Strings, tables of virtual functions, and the constants of the toolkit's headers.
[[nodiscard, KILN_COLD]] inline bool is_toolkits_constant(std::string_view symbol) noexcept {
    for (const std::string_view start : {"$", "__unnamed_", "__cudart_", "__const_", "_ZT"}) {
        if (symbol.starts_with(start)) return true;
    }
    for (const std::string_view scope : {"4cuda3std", "4cuda3__", "18cooperative_groups", "6thrust", "3cub"}) {
        if (symbol.starts_with("_ZN") && symbol.find(scope) != std::string_view::npos) return true;
    }
    return false;
}

/// Follows the variables' addresses through the registers of one function.
class address_flow {
public:
    using tokens = span<const std::string_view>;
    using names = hash_map<std::string_view, bool>;

    explicit address_flow(const names& variables) noexcept : variables_{variables} {}

    /// Whether anything is done with an address but to load from it, compare it, or compute another from it.
    [[nodiscard, KILN_COLD]] bool may_write(tokens body) {
        for (std::size_t known = ~std::size_t{0}; known != registers_.size();) {
            known = registers_.size();
            for (std::size_t first = 0, end = 0; end < body.size(); ++end) {
                if (body[end] != ";") continue;
                if (escapes_in(body.subspan(first, end - first))) return true;
                first = end;
            }
        }
        return false;
    }

private:
    [[nodiscard]] static bool is_one_of(std::string_view opcode,
                                        std::initializer_list<std::string_view> stems) noexcept {
        for (const std::string_view stem : stems) {
            if (opcode.starts_with(stem)) return true;
        }
        return false;
    }

    /// The opcode may come after labels, a predicate, and `.loc` lines, which have no semicolon.
    [[nodiscard, KILN_COLD]] bool escapes_in(tokens statement) {
        std::size_t opcode = statement.size();
        bool has_address = false;
        for (std::size_t i = 0; i < statement.size(); ++i) {
            const std::string_view token = statement[i];
            if (is_one_of(token, {".reg", "ld.", "ldu.", "prefetch.", "setp.", "isspacep."})) return false;
            if (is_one_of(token, {"mov.", "cvta.", "add.", "sub.", "mad.", "selp.", "and.", "or."})) opcode = i;
            has_address = has_address || variables_.find(token) != nullptr || registers_.find(token) != nullptr;
        }
        if (!has_address) return false;
        if (opcode + 1 >= statement.size() || statement[opcode + 1] == "{") return true;
        registers_[statement[opcode + 1]] = true;
        return false;
    }

    const names& variables_;
    names registers_;
};

[[nodiscard, KILN_COLD]] inline std::string writers_in(const ptx_outline& ptx) {
    address_flow::names variables;
    for (const ptx_variable& each : ptx.variables) {
        if (each.is_global && !is_toolkits_constant(each.name)) variables[each.name] = true;
    }
    if (variables.size() == 0) return {};
    for (const ptx_variable& each : ptx.variables) {
        for (const std::string_view token : each.value) {
            if (variables.find(token) != nullptr) return every_kernel;  // any may load that address
        }
    }
    bool a_callee_writes = false;
    for (const ptx_function& each : ptx.functions)
        a_callee_writes = a_callee_writes || (!each.is_kernel && address_flow{variables}.may_write(each.body));
    std::string writers;
    for (const ptx_function& each : ptx.functions) {
        bool calls = false;
        for (const std::string_view token : each.body) calls = calls || token == "call" || token.starts_with("call.");
        const bool writes = each.is_kernel && address_flow{variables}.may_write(each.body);
        if (writes || (each.is_kernel && calls && a_callee_writes)) append(writers, " {} ", each.name);
    }
    return writers;
}

/// Machine code does not tell what it does with its variables.
[[nodiscard, KILN_COLD]] inline std::string writers_in_cubin(std::string_view cubin) {
    for (const cubin_symbol& each : symbols_of(cubin)) {
        if (each.section.starts_with(".nv.global") && each.bytes != 0 && !is_toolkits_constant(each.name))
            return every_kernel;
    }
    return {};
}

}  // namespace kiln::detail
