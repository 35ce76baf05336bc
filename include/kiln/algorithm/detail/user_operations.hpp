#pragma once

#include <kiln/algorithm/detail/device/user_call_source.hpp>
#include <kiln/algorithm/detail/user_function.hpp>
#include <kiln/algorithm/detail/user_kernel.hpp>
#include <kiln/array/expression.hpp>
#include <kiln/core/detail/containers/hash_map.hpp>
#include <kiln/core/detail/containers/span.hpp>
#include <kiln/core/detail/sha256.hpp>
#include <kiln/jit/detail/cache/include_scan.hpp>
#include <kiln/jit/detail/header_copies.hpp>

#include <cstddef>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>

// Operations that call into a user's source.

namespace kiln::detail {

/// Whether it is like `f` or `n::f<float, 4>`, and so is no more than a name wherever it is put.
[[nodiscard, KILN_COLD]] inline bool is_function_name(std::string_view name) noexcept {
    std::size_t at = identifier_at(name, 0).size();
    if (at == 0) return false;
    if (name.substr(at).starts_with('<')) {
        for (int depth = 0; depth > 0 || name.substr(at).starts_with('<'); ++at) {
            at += identifier_at(name, at).size();
            if (at == name.size() || std::string_view{"<>:, *&()-"}.find(name[at]) == std::string_view::npos)
                return false;
            depth += name[at] == '<' ? 1 : name[at] == '>' ? -1 : 0;
        }
    }
    return at == name.size() || (name.substr(at).starts_with("::") && is_function_name(name.substr(at + 2)));
}

/// A call of a user's function. Throws `argument_error` if it takes more arrays than a kernel does.
[[nodiscard]] inline node_ptr call_node(const operation& op, dtype result, span<node_ptr> inputs) {
    common_home(inputs);
    std::size_t arrays = 0;
    for (const node_ptr& each : inputs) arrays += each->tag != node::form::scalar ? 1 : 0;
    if (arrays > max_sources) {
        fail<argument_error>("a device_function takes at most {} arrays, and {} is given {}: gather some in a struct",
                             max_sources, op.name, arrays);
    }
    return apply_node(op, result, inputs);
}

/// The code of an operation that calls `function`.
[[nodiscard, KILN_COLD]] inline std::string call_code(const user_function& function) {
    const span<const declared_type> parameters = span<const declared_type>{function.types}.subspan(1);
    std::string arguments;
    for (std::size_t i = 0; i < parameters.size(); ++i)
        append_item(arguments, text(is_struct(parameters[i].type) ? "as_users(${})" : "${}", i));
    return text("::kiln_call_{}<$R>({})", function.id, arguments);
}

/// Reads the user's headers that `source` includes. One that a macro names cannot be found, so `serial` then keeps the
/// function from being taken for an earlier one.
[[nodiscard, KILN_COLD]] inline user_function function_of(std::string_view name, std::string_view source,
                                                          span<const declared_type> types, std::size_t serial) {
    user_function made{};
    made.compile = compile_with_user_code;
    made.name = name;
    header_copies copies{{}, {}};
    made.source = copies.take(plain_text(source));
    made.headers.assign(copies.files.begin(), copies.files.end());
    made.types.append(types.begin(), types.end());

    sha256 unit;
    unit.add_field(made.source);
    bool is_unpredictable = scan_includes(made.source).is_unpredictable;
    for (const header& each : made.headers) {
        unit.add_field(each.source);
        is_unpredictable = is_unpredictable || scan_includes(each.source).is_unpredictable;
    }
    made.unit = unit.finish();

    sha256 id;
    id.add_field(text("{} {} {}", made.unit, name, is_unpredictable ? serial + 1 : 0));
    for (const auto& [type, members] : types) {
        id.add_field(text("{} {}", name_of(type), type.alignment));
        id.add_field(members);
    }
    made.id = id.finish().substr(0, 32);
    return made;
}

/// The operations that users have defined. A kernel is found by its operations' addresses, so each is kept for good,
/// and equal definitions are one operation.
class user_operations {
public:
    /// `types` are the result's, and then the parameters'.
    [[nodiscard, KILN_COLD]] KILN_BOUNDARY const operation& find(std::string_view name, std::string_view source,
                                                                 span<const declared_type> types) {
        if (!is_function_name(name))
            fail<argument_error>("'{}' is not the name of a function: write one like f or n::f<float, 4>", name);
        const std::lock_guard lock{mutex_};
        user_function function = function_of(name, source, types, entries_.size());
        entry& found = entries_[function.id];
        if (found.op.user == nullptr) {
            found.code = call_code(function);
            found.function = std::move(function);
            const char* const call = found.code.c_str();
            found.op = {.name = found.function.name.c_str(),
                        .arity = types.size() - 1,
                        .rule = typing::same,
                        .code = call,
                        .on_complex = call,
                        .on_record = call,
                        .helpers = {device_source::user_call},
                        .complex_helpers = {device_source::user_call},
                        .user = &found.function};
        }
        return found.op;
    }

private:
    struct entry {
        user_function function;
        std::string code;
        operation op{};
    };

    std::mutex mutex_;
    hash_map<std::string, entry> entries_;
};

}  // namespace kiln::detail
