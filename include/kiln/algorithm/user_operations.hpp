#pragma once

#include <kiln/algorithm/user_call_source.hpp>
#include <kiln/array/expression.hpp>
#include <kiln/core/arithmetic.hpp>
#include <kiln/core/hash_map.hpp>
#include <kiln/core/shared_ptr.hpp>
#include <kiln/core/span.hpp>
#include <kiln/jit/source_job.hpp>

#include <cstddef>
#include <cstdint>
#include <mutex>
#include <string>
#include <string_view>

// Operations that call into a user's source, and the compiling of kernels that have some.

namespace kiln::detail {

[[nodiscard]] inline bool is_struct(dtype type) noexcept { return type.kind == kind::record || type.is_complex(); }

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

/// The function that generated code calls in place of a user's. No two names share one.
[[nodiscard, KILN_COLD]] inline std::string caller_of(std::string_view name, dtype result) {
    std::string caller = text(is_struct(result) ? "kiln_bytes_from_" : "kiln_number_from_");
    for (std::size_t at = 0; at < name.size(); ++at) {
        const bool is_plain = name[at] != '_' && !identifier_at(name.substr(at, 1), 0).empty();
        caller += is_plain ? text("{}", name.substr(at, 1)) : text("_{}x", int{name[at]});
    }
    return caller;
}

[[nodiscard, KILN_COLD]] inline shared_ptr<const compiled_code>
compile_with_user_code(const kernel_plan& plan, const std::string& generated, const toolchain& tools) {
    std::string callers;
    std::string user;
    const auto& steps = plan.program.steps;
    for (std::size_t i = 0; i < steps.size(); ++i) {
        const operation* const op = steps[i].op;
        if (op == nullptr || op->user == nullptr) continue;
        bool is_included = false;  // functions that share a source share its structs too
        for (const step& earlier : span{steps.begin(), i}) {
            if (earlier.op == nullptr || earlier.op->user == nullptr) continue;
            const bool shares_source = earlier.op->user->source == op->user->source;
            if (!shares_source && std::string_view{earlier.op->name} == op->name)
                fail<argument_error>("two device functions named '{}' have different sources in one kernel", op->name);
            is_included = is_included || shares_source;
        }
        append(user, "#line 1 \"{}\"\n{}\n", op->name, is_included ? std::string_view{} : op->user->source);
        user += substitute(device_source::signature_check,
                           {{"step", i}, {"function", op->name}, {"kinds", op->user->kinds}});
        const std::string caller = caller_of(op->name, steps[i].type);
        const std::string head = substitute(device_source::caller_head, {{"caller", caller}});
        if (callers.find(head) != std::string::npos) continue;
        append(callers, "{};\n", head);
        append(user, is_struct(steps[i].type) ? device_source::struct_caller : device_source::number_caller, head,
               op->name);
    }
    return compile_source(
        substitute(device_source::with_user_code, {{"callers", callers}, {"generated", generated}, {"user", user}}),
        {.name = plan.form->name}, tools, {});
}

/// The device's `number_kind`.
[[nodiscard]] constexpr std::uint32_t number_kind(dtype type) noexcept {
    return type.kind >= kind::complex ? 0 : 16 * (static_cast<std::uint32_t>(type.kind) + 1) + widened(type).size;
}

inline constexpr operation bundle_operation{.name = "bundle",
                                            .arity = 2,
                                            .rule = typing::same,
                                            .code = "bundled<$R>($0, $1)",
                                            .on_complex = "bundled<$R>($0, $1)",
                                            .on_record = "bundled<$R>($0, $1)",
                                            .helpers = {device_source::user_call},
                                            .complex_helpers = {device_source::user_call}};

[[nodiscard]] constexpr std::uint32_t bundled_size(dtype type) noexcept { return (widened(type).size + 7) / 8 * 8; }

/// A call of a user's function. A node has only so many inputs, so any further ones are bundled into its last.
[[nodiscard]] inline node_ptr call_node(const operation& op, dtype result, span<node_ptr> inputs) {
    common_home(inputs);
    for (std::size_t i = max_arity; i < inputs.size(); ++i) {
        node_ptr two[] = {inputs[max_arity - 1], inputs[i]};
        const dtype both{bundled_size(two[0]->type()) + bundled_size(two[1]->type()), 8, kind::record, false};
        inputs[max_arity - 1] = apply_node(bundle_operation, both, two);
    }
    return apply_node(op, result, inputs.first(op.arity));
}

/// The operations that users have defined. A kernel is found by its operations' addresses, so each is kept for good,
/// and equal definitions are one operation.
class user_operations {
public:
    [[nodiscard, KILN_COLD]] const operation& find(std::string_view name, std::string_view source, dtype result,
                                                   span<const dtype> parameters) {
        if (!is_function_name(name))
            fail<argument_error>("'{}' is not the name of a function: write one like f or n::f<float, 4>", name);
        std::string arguments;
        std::string kinds = text("{}", number_kind(result));
        std::size_t offset = 0;
        for (std::size_t i = 0; i < parameters.size(); ++i) {
            const bool is_bundled = parameters.size() > max_arity && i + 1 >= max_arity;
            const std::string value =
                is_bundled ? text("unbundled<{}>(${}, {})", value_type_name(parameters[i]), max_arity - 1, offset)
                           : text("${}", i);
            append_item(arguments, text(is_struct(parameters[i]) ? "as_users({})" : "{}", value));
            append_item(kinds, number_kind(parameters[i]));
            if (is_bundled) offset += bundled_size(parameters[i]);
        }
        const std::string code = text("::{}<$R>({})", caller_of(name, result), arguments);

        const std::lock_guard lock{mutex_};
        entry& found = entries_[text("{}\n{}\n{}", code, kinds, source)];
        if (found.op.user == nullptr) {
            found.name = name;
            found.code = code;
            found.user = {text("{}", source), kinds, compile_with_user_code};
            const char* const call = found.code.c_str();
            found.op = {.name = found.name.c_str(),
                        .arity = least_of(parameters.size(), max_arity),
                        .rule = typing::same,
                        .code = call,
                        .on_complex = call,
                        .on_record = call,
                        .helpers = {device_source::user_call},
                        .complex_helpers = {device_source::user_call},
                        .user = &found.user};
        }
        return found.op;
    }

private:
    struct entry {
        std::string name;
        std::string code;
        user_code user;
        operation op{};
    };

    std::mutex mutex_;
    hash_map<std::string, entry> entries_;
};

}  // namespace kiln::detail
