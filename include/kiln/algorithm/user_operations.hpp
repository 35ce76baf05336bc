#pragma once

#include <kiln/algorithm/user_call_source.hpp>
#include <kiln/array/expression.hpp>
#include <kiln/jit/source_job.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <string_view>

// Operations that call into a user's source, and the compiling of kernels that have some.

namespace kiln::detail {

/// Directives that end the macros of a source, but for one that is the name of its function.
[[nodiscard, gnu::cold]] inline std::string macro_ends(std::string_view source, std::string_view function) {
    std::string ends;
    for (std::size_t at = source.find('#'); at != std::string_view::npos; at = source.find('#', at + 1)) {
        const std::size_t directive = source.find_first_not_of(" \t", at + 1);
        if (identifier_at(source, directive) != "define") continue;
        const std::string_view name = identifier_at(source, source.find_first_not_of(" \t", directive + 6));
        if (!name.empty() && name != function) append(ends, "#undef {}\n", name);
    }
    return ends;
}

[[nodiscard, gnu::cold]] inline std::shared_ptr<const compiled_code>
compile_behind_user_code(const kernel_plan& plan, const std::string& generated, const toolchain& tools) {
    std::string user;
    std::string ends;
    const auto& steps = plan.program.steps;
    for (std::size_t i = 0; i < steps.size(); ++i) {
        const operation* const op = steps[i].op;
        if (op == nullptr || op->user == nullptr) continue;
        bool is_included = false;  // functions that share a source share its structs too
        for (const step& earlier : std::span{steps.begin(), i}) {
            if (earlier.op == nullptr || earlier.op->user == nullptr) continue;
            const bool shares_source = earlier.op->user->source == op->user->source;
            if (!shares_source && std::string_view{earlier.op->name} == op->name)
                fail<argument_error>("two device functions named '{}' have different sources in one kernel", op->name);
            is_included = is_included || shares_source;
        }
        append(user, "#line 1 \"{}\"\n{}\n", op->name, is_included ? std::string_view{} : op->user->source);
        user += substitute(device_source::signature_check,
                           {{"step", i}, {"function", op->name}, {"kinds", op->user->kinds}});
        ends += macro_ends(op->user->source, op->name);
    }
    return compile_source(
        substitute(device_source::behind_user_code, {{"user", user}, {"ends", ends}, {"generated", generated}}),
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
[[nodiscard]] inline node_ptr call_node(const operation& op, dtype result, std::span<node_ptr> inputs) {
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
    [[nodiscard, gnu::cold]] const operation& find(std::string_view name, std::string_view source, dtype result,
                                                   std::span<const dtype> parameters) {
        if (name.empty() || name.find_first_of("\"$\n") != std::string_view::npos)
            fail<argument_error>("'{}' is not the name of a function", name);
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
        const std::string code = text(is_struct(result) ? "as_ours<$R>(::{}({}))" : "::{}({})", name, arguments);

        const std::lock_guard lock{mutex_};
        const auto [place, is_new] = entries_.try_emplace(text("{}\n{}\n{}", code, kinds, source));
        entry& found = place->second;
        if (is_new) {
            found.name = name;
            found.code = code;
            found.user = {text("{}", source), kinds, compile_behind_user_code};
            const char* const call = found.code.c_str();
            found.op = {.name = found.name.c_str(),
                        .arity = std::min(parameters.size(), max_arity),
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
    static bool is_struct(dtype type) noexcept { return type.kind == kind::record || type.is_complex(); }

    struct entry {
        std::string name;
        std::string code;
        user_code user;
        operation op{};
    };

    std::mutex mutex_;
    std::map<std::string, entry> entries_;
};

}  // namespace kiln::detail
