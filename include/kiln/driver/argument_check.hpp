#pragma once

#include <kiln/driver/kernel_argument.hpp>
#include <kiln/driver/signature.hpp>

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

// The rules by which an argument matches a parameter. Each returns null for a match, or else the reason.

namespace kiln::detail {

/// Whether a host struct or complex number can be what `wanted` is or points to, if their sizes agree.
[[nodiscard]] inline bool struct_matches(dtype given, const parameter& wanted) noexcept {
    if (given.is_complex() && wanted.lane.size != 0) return wanted.lane == real_type(given);  // float2 or double2
    return wanted.type.kind == kind::record || wanted.type.is_float16();  // CUDA's own __half is a struct on the host
}

[[nodiscard]] inline const char* check_value(const argument& given, const parameter& wanted) noexcept {
    using form = argument::form;
    if (given.is == form::texels) return wanted.type == dtype_of<CUtexObject> ? nullptr : "the types differ";
    if (given.is == form::tensor_map)
        return wanted.size == given.type.size && wanted.type.alignment >= 64 ? nullptr : "the types differ";
    if (given.is == form::record)
        return struct_matches(given.type, wanted) && given.type.size == wanted.size ? nullptr : "the types differ";
    if (given.is != form::number || wanted.type.kind == kind::record) return "the types differ";
    if (given.value.fits(wanted.type)) return nullptr;
    return given.type.is_floating() && !wanted.type.is_floating() ? "a floating value never converts to an integer"
                                                                  : "the value does not fit";
}

[[nodiscard]] inline bool elements_match(const argument& given, const parameter& wanted) noexcept {
    if (wanted.to_void || given.type.size == 0) return true;
    if (given.type.kind != kind::record && !given.type.is_complex()) {
        return given.type == wanted.type ||
               (given.type == wanted.lane && given.last_extent == wanted.type.size / wanted.lane.size);
    }
    return struct_matches(given.type, wanted) && (wanted.type.size == 0 || wanted.type.size == given.type.size);
}

[[nodiscard]] inline const char* check_pointer(const argument& given, const parameter& wanted) noexcept {
    if (given.is != argument::form::pointer && given.is != argument::form::memory) return "the parameter is a pointer";
    if (!elements_match(given, wanted)) return "the element types differ";
    if (given.is_const && !wanted.to_const) return "what is const needs a const pointer";
    return given.word % wanted.type.alignment == 0 ? nullptr : "its address is not aligned for that type";
}

/// For one of the device's typed textures and surfaces. A sample in a signature has no texel type.
[[nodiscard]] inline const char* check_texels(const argument& given, const parameter& wanted) noexcept {
    if (given.is != argument::form::texels) return "the types differ";
    const std::string_view spelled = wanted.spelling;
    if (given.type.size == 0) return spelled.starts_with(given.device_type) ? nullptr : "the types differ";
    if (spelled.substr(0, spelled.find('<')) != given.device_type) return "the kinds or dimensions differ";
    const dtype lane = wanted.lane.size != 0 ? wanted.lane : wanted.type;
    return given.type == lane && given.last_extent * lane.size == wanted.type.size ? nullptr : "the texel types differ";
}

/// For a precompiled kernel whose symbol does not tell the type.
[[nodiscard]] inline const char* check_size(const argument& given, const parameter& wanted) noexcept {
    const bool is_address = given.is != argument::form::number && !given.is_in_bytes();
    return (is_address ? sizeof(CUdeviceptr) : given.type.size) == wanted.size ? nullptr : "the sizes differ";
}

[[nodiscard]] inline const char* check_argument(const argument& given, const parameter& wanted,
                                                const context_state& context) {
    if (given.object != nullptr && !same_context(*given.object->context, context))
        return "it is in another context than the kernel: make one there";
    if (given.memory != nullptr && !can_reach(context, *given.memory)) {
        return "it is in another context than the kernel: copy it there with to(context), or call enable_peer_access";
    }
    if (!given.is_contiguous) return "it is not contiguous: pass a copy, eval(a)";
    if (given.is_checked) return nullptr;
    switch (wanted.is) {
    case parameter::form::texels: return check_texels(given, wanted);
    case parameter::form::value: return check_value(given, wanted);
    case parameter::form::pointer: return check_pointer(given, wanted);
    case parameter::form::unknown: break;
    }
    return check_size(given, wanted);
}

[[nodiscard, KILN_COLD]] inline std::string to_string(const argument& given) {
    const char* qualifier = given.is_const ? "const " : "";
    const std::string type = given.type.size == 0 ? text("void") : name_of(given.type);
    switch (given.is) {
    case argument::form::number: return text("the {} {}", type, given.value.to_string());
    case argument::form::record: return text("a {}", type);
    case argument::form::pointer: return text("a {}{}*", qualifier, type);
    case argument::form::tensor_map: return text("a tensor_map");
    case argument::form::texels:
        if (given.type.size == 0) return text("a {}", given.device_type);
        return text(given.last_extent == 1 ? "a {} of {}" : "a {} of {} in {} channels", given.device_type, type,
                    given.last_extent);
    case argument::form::memory: break;
    }
    return given.type.size == 0 ? text("device_memory") : text("an array of {}{}", qualifier, type);
}

[[nodiscard, KILN_COLD]] inline std::string to_string(const parameter& wanted) {
    if (wanted.spelling.empty()) return text("of {} bytes", wanted.size);
    if (wanted.is == parameter::form::texels || wanted.type.kind != kind::record || wanted.type.size == 0)
        return wanted.spelling;
    return text("{} ({})", wanted.spelling, name_of(wanted.type));
}

}  // namespace kiln::detail
