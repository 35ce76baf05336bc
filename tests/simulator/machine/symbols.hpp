#pragma once

#include "machine/program.hpp"

#include <set>

namespace kiln::simulator {

/// A variable or a function.
struct symbol {
    state_space space = state_space::generic;  ///< generic for a function; local for all that is in the frame
    word address = 0;                          ///< within its space, or its frame
    word bytes = 0;
};

using symbol_table = std::map<std::string_view, symbol>;

/// Resolves the names in one function's body, and hands out its slots.
class function_symbols {
public:
    function_symbols(const syntax::function& source, function& target, const symbol_table& module_symbols)
        : scopes(source.scopes.size()), source_{source}, target_{target}, module_symbols_{module_symbols} {}

    [[nodiscard]] bool in_kernel() const noexcept { return target_.is_kernel; }

    [[nodiscard]] slot literal(word value) {
        const auto [entry, is_new] = literals_.try_emplace(value);
        if (is_new) entry->second = add_slot(value);
        return entry->second;
    }

    /// Registers get their slots on first use, since most of those declared are never used.
    [[nodiscard]] std::optional<slot> find_register(std::size_t scope, std::string_view name) {
        const auto owner = innermost(scope, [&](std::size_t at) { return declares(source_.scopes[at], name); });
        if (!owner) return std::nullopt;
        const auto [entry, is_new] = registers_.try_emplace({*owner, name});
        if (is_new) entry->second = add_slot(poison_word);
        return entry->second;
    }

    [[nodiscard]] const symbol* find_symbol(std::size_t scope, std::string_view name) {
        const auto owner = innermost(scope, [&](std::size_t at) { return scopes[at].contains(name); });
        const symbol_table& table = owner ? scopes[*owner] : module_symbols_;
        const auto entry = table.find(name);
        if (entry == table.end()) return nullptr;
        const symbol& found = entry->second;
        if (found.space == state_space::shared) shared_used.insert(found.address / shared_spacing);
        if (found.space == state_space::generic) functions_used.insert(found.address - function_window);
        return &found;
    }

    /// An index into the program's code.
    [[nodiscard]] std::optional<std::size_t> find_label(std::size_t scope, std::string_view name) const {
        const auto owner = innermost(scope, [&](std::size_t at) { return source_.scopes[at].labels.contains(name); });
        if (!owner) return std::nullopt;
        return target_.entry + source_.scopes[*owner].labels.at(name);
    }

    [[nodiscard]] const std::vector<syntax::operand>* find_branch_table(std::size_t scope,
                                                                        std::string_view name) const {
        const auto owner =
            innermost(scope, [&](std::size_t at) { return source_.scopes[at].branch_tables.contains(name); });
        return owner ? &source_.scopes[*owner].branch_tables.at(name) : nullptr;
    }

    std::vector<symbol_table> scopes;  ///< parallel to the source's
    std::set<std::size_t> shared_used;
    std::set<std::size_t> functions_used;

private:
    template <class Test>
    [[nodiscard]] std::optional<std::size_t> innermost(std::size_t scope, const Test& test) const {
        for (; !test(scope); scope = source_.scopes[scope].parent) {
            if (scope == 0) return std::nullopt;
        }
        return scope;
    }

    [[nodiscard]] static bool declares(const syntax::scope& scope, std::string_view name) {
        const auto single = scope.registers.find(name);
        if (single != scope.registers.end() && single->second == 0) return true;
        const std::size_t stem = name.find_last_not_of("0123456789") + 1;
        const auto family = scope.registers.find(name.substr(0, stem));
        word number = ~word{0};
        std::from_chars(name.data() + stem, name.data() + name.size(), number);
        return family != scope.registers.end() && number < family->second;
    }

    slot add_slot(word initial) {
        target_.initial_registers.push_back(initial);
        return static_cast<slot>(target_.initial_registers.size() - 1);
    }

    const syntax::function& source_;
    function& target_;
    const symbol_table& module_symbols_;
    std::map<word, slot> literals_;
    std::map<std::pair<std::size_t, std::string_view>, slot> registers_;
};

}  // namespace kiln::simulator
