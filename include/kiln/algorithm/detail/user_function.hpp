#pragma once

#include <kiln/algorithm/detail/device/user_call_source.hpp>
#include <kiln/array/detail/evaluation/kernels.hpp>
#include <kiln/core/detail/containers/vector.hpp>
#include <kiln/core/detail/dtype.hpp>
#include <kiln/driver/launch/detail/members.hpp>
#include <kiln/jit/compile_options.hpp>
#include <kiln/jit/detail/signature_probe.hpp>

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

// What a `device_function` was declared to be, and the checks that its source agrees.

namespace kiln::detail {

[[nodiscard]] inline bool is_struct(dtype type) noexcept { return type.kind == kind::record || type.is_complex(); }

/// Its result, or one of its parameters.
struct declared_type {
    dtype type;
    std::string_view members;  ///< see driver/launch/detail/members.hpp
};

struct user_function : user_code {
    std::string name;
    std::string source;
    std::vector<header> headers;  ///< the user's files that `source` includes, as they were when it was given
    std::string unit;             ///< a digest of `source` and `headers`
    std::string id;               ///< a digest of all, which ends the names that stand for it in generated code
    vector<declared_type> types;  ///< the result's, and then the parameters'
};

/// The device's `number_kind`.
[[nodiscard]] constexpr std::uint32_t number_kind(dtype type) noexcept {
    return type.kind >= kind::complex ? 0 : 16 * (static_cast<std::uint32_t>(type.kind) + 1) + widened(type).size;
}

/// Source that follows the user's, and does not compile if a number has another type there.
[[nodiscard, KILN_COLD]] inline std::string number_check(const user_function& function) {
    std::string kinds;
    for (const declared_type& each : function.types) append_item(kinds, number_kind(each.type));
    return substitute(device_source::signature_check,
                      {{"id", function.id}, {"function", function.name}, {"kinds", kinds}});
}

/// Throws `argument_error` if a struct has other members in the source, which has to be one that compiles. Templates
/// and overloads pass, as for numbers.
[[KILN_COLD]] inline void check_members(const user_function& function, const toolchain& tools) {
    bool has_members = false;
    for (const declared_type& each : function.types)
        has_members = has_members || (is_struct(each.type) && !each.members.empty());
    if (!has_members) return;

    signature found(function.types.size());
    declaration declared;
    const std::string type = text("decltype(kiln_with_result(&::{}))", function.name);
    if (!probe_signature(found, declared, type, function.source + device_source::with_result,
                         {.headers = function.headers}, tools)
             .empty())
        return;
    for (std::size_t i = 0; i < found.size(); ++i) {
        const auto& [ours, members] = function.types[i];
        const bool is_pointer = found[i].tag == parameter::category::pointer && !found[i].is_reference;
        if (!is_struct(ours) || is_pointer || members_agree(members, found[i].members)) continue;
        fail<argument_error>("{} of the device function {} is a {} on the host, and a {} in its source: give both the "
                             "same members, in the same order",
                             i == 0 ? text("the result") : text("parameter {}", i), function.name,
                             name_with_members(ours, members), name_with_members(found[i].type, found[i].members));
    }
}

}  // namespace kiln::detail
