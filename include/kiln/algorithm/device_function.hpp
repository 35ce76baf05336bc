#pragma once

#include <kiln/algorithm/user_call_source.hpp>
#include <kiln/array/array_base.hpp>
#include <kiln/array/expression.hpp>
#include <kiln/jit/source_job.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <span>
#include <string>
#include <string_view>

namespace kiln {
namespace detail {

[[nodiscard, gnu::cold]] inline std::shared_ptr<const compiled_code>
compile_behind_user_code(const kernel_plan& plan, const std::string& generated, const toolchain& tools) {
    std::string user;
    std::set<std::string_view> included;  // functions that share a source share its structs too
    for (const step& each : plan.program.steps) {
        if (each.op == nullptr || each.op->user == nullptr || !included.insert(each.op->user->source).second) continue;
        append(user, "#line 1 \"{}\"\n{}\n", each.op->name, each.op->user->source);
    }
    return compile_source(substitute(device_source::behind_user_code, {{"user", user}, {"generated", generated}}),
                          {.name = plan.form->name}, tools, {});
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
        std::size_t offset = 0;
        for (std::size_t i = 0; i < parameters.size(); ++i) {
            const bool is_bundled = parameters.size() > max_arity && i + 1 >= max_arity;
            const std::string value =
                is_bundled ? text("unbundled<{}>(${}, {})", value_type_name(parameters[i]), max_arity - 1, offset)
                           : text("${}", i);
            append_item(arguments, text(is_struct(parameters[i]) ? "as_users({})" : "{}", value));
            if (is_bundled) offset += bundled_size(parameters[i]);
        }
        const std::string code = text(is_struct(result) ? "as_ours<$R>(::{}({}))" : "::{}({})", name, arguments);

        const std::lock_guard lock{mutex_};
        const auto [place, is_new] = entries_.try_emplace(text("{}\n{}", code, source));
        entry& found = place->second;
        if (is_new) {
            found.name = name;
            found.code = code;
            found.user = {text("{}", source), compile_behind_user_code};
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

}  // namespace detail

template <class Signature>
class device_function;

/// A `__device__` function in CUDA C++ that is called inside expressions as `sin` is, and fuses with them. It also
/// serves as the operator of `reduce` and the scans.
///
///     kiln::device_function<float(float, int)> power{"power", "__device__ float power(float x, int n) { ... }"};
///
/// A struct or a complex number matches any type of its size, and a 16-bit float is
/// a float. The source is compiled with each kernel that uses it, and a `compile_error` has its own line numbers.
template <detail::element Result, detail::element... Parameters>
class device_function<Result(Parameters...)> {
    static_assert(sizeof...(Parameters) >= 1, "a device_function takes at least one parameter");

public:
    device_function(std::string_view name, std::string_view source)
        : op_{&detail::immortal<detail::user_operations>().find(name, source, detail::dtype_of<Result>,
                                                                parameter_types)} {}

    /// An expression. The operands broadcast, and convert to the parameters' types as in an assignment.
    template <detail::operand... Operands>
        requires(sizeof...(Operands) == sizeof...(Parameters) && (detail::array_like<Operands> || ...))
    [[nodiscard]] detail::expression_from<Result, Operands...> operator()(const Operands&... operands) const {
        detail::node_ptr inputs[] = {detail::assignable_as<Parameters>(operands)...};
        return detail::expression_from<Result, Operands...>{detail::call_node(*op_, detail::dtype_of<Result>, inputs)};
    }

private:
    static constexpr detail::dtype parameter_types[] = {detail::dtype_of<Parameters>...};

    const detail::operation* op_;
};

}  // namespace kiln
