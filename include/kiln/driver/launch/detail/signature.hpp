#pragma once

#include <kiln/core/detail/arithmetic.hpp>
#include <kiln/core/detail/containers/vector.hpp>
#include <kiln/core/detail/dtype.hpp>
#include <kiln/driver/launch/detail/members.hpp>
#include <kiln/platform/demangle.hpp>

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <string>
#include <string_view>
#include <utility>

// A kernel's name and parameter types as plain data, and how to read them from its symbol.

namespace kiln::detail {

/// Stands for a type that nothing tells. No other has a size of 0.
inline constexpr dtype unknown_type{0, 1, kind::record, false};

struct parameter {
    /// `integral` is all that PTX tells of an integer, an enum or a pointer.
    enum class category : std::uint8_t { unknown, integral, value, pointer, texels };

    std::string spelling;  ///< as the demangler writes it; empty if the symbol does not tell
    std::size_t offset = 0;
    std::size_t size = 0;  ///< of the parameter itself, from the driver
    category tag = category::unknown;
    bool to_const = false;
    bool to_void = false;
    bool is_reference = false;  ///< which is passed as a pointer
    dtype type = unknown_type;  ///< of the value, the pointee or the texel; of the elements, if the pointee is an array
    dtype lane = unknown_type;  ///< `float`, if `type` is `float4`
    vector<std::int64_t> extents;  ///< of the pointee, if it is an array, from the last to the first
    std::string members;           ///< the marks of `type`

    [[nodiscard]] bool is_complete() const noexcept {
        return tag == category::texels ||
               ((tag == category::value || tag == category::pointer) && (to_void || type.size != 0));
    }

    [[nodiscard]] std::int64_t pointee_bytes() const noexcept {
        std::int64_t bytes = type.size;
        for (const std::int64_t extent : extents) bytes *= extent;
        return bytes;
    }

    /// Makes `type` a number, or a short vector of that many bytes of them.
    [[KILN_COLD]] void hold(dtype whole, dtype number) {
        type = whole;
        if (whole != number) lane = number;
        members.assign(whole.size, mark_of(number));
    }
};

using signature = vector<parameter>;

/// A name in C++, and the symbol that the compiler gave it.
struct lowered_name {
    std::string name;
    std::string symbol;
};

/// Splits at each `separator` that is outside all brackets.
[[nodiscard, KILN_COLD]] inline vector<std::string_view> split_outside_brackets(std::string_view spelled,
                                                                                char separator) {
    vector<std::string_view> parts;
    std::size_t start = 0;
    int depth = 0;
    for (std::size_t i = 0; i < spelled.size(); ++i) {
        const char c = spelled[i];
        if (depth == 0 && c == separator) {
            parts.push_back(spelled.substr(start, i - start));
            start = i + 1;
        }
        depth += (c == '(' || c == '<' || c == '[' ? 1 : 0) - (c == ')' || c == '>' || c == ']' ? 1 : 0);
    }
    if (start < spelled.size()) parts.push_back(spelled.substr(start));
    return parts;
}

/// A function as C++ would declare it.
struct declaration {
    std::string name;        ///< with namespaces and template arguments
    std::string parameters;  ///< what stands between the parentheses
    bool is_mangled = false;
};

[[nodiscard, KILN_COLD]] inline declaration declaration_of(const std::string& symbol) {
    const std::string spelled = without(demangle(symbol), "(anonymous namespace)::");
    if (!spelled.ends_with(')')) return {symbol, {}, false};
    std::size_t open = spelled.size() - 1;
    for (int depth = 1; depth > 0 && open > 0;) {
        const char c = spelled[--open];
        depth += (c == ')' ? 1 : 0) - (c == '(' ? 1 : 0);
    }
    const std::string_view whole = spelled;
    const auto words = split_outside_brackets(whole.substr(0, open), ' ');  // a template's return type comes first
    if (words.empty()) return {symbol, {}, false};
    return {text("{}", words.back()), text("{}", whole.substr(open + 1, whole.size() - open - 2)), true};
}

struct number_name {
    std::string_view name;
    std::string_view vector_stem;
    dtype type;
};

inline constexpr number_name number_names[] = {
    {"bool", "-", dtype_of<bool>},
    {"char", "-", dtype_of<char>},
    {"signed char", "char", dtype_of<signed char>},
    {"unsigned char", "uchar", dtype_of<unsigned char>},
    {"short", "short", dtype_of<short>},
    {"unsigned short", "ushort", dtype_of<unsigned short>},
    {"int", "int", dtype_of<int>},
    {"unsigned int", "uint", dtype_of<unsigned>},
    {"long", "long", dtype_of<long>},
    {"unsigned long", "ulong", dtype_of<unsigned long>},
    {"long long", "longlong", dtype_of<long long>},
    {"unsigned long long", "ulonglong", dtype_of<unsigned long long>},
    {"float", "float", dtype_of<float>},
    {"double", "double", dtype_of<double>},
    {"__half", "__half", dtype_of<half>},
    {"__nv_bfloat16", "__nv_bfloat16", dtype_of<bfloat16>},
};

/// Fills in the type of `into` if `name` is one of the numbers or CUDA's short vectors of them.
[[KILN_COLD]] inline void recognise_type(parameter& into, std::string_view name) {
    const std::uint32_t most_alignment = name.ends_with("4_32a") ? 32 : 16;
    if (name.ends_with("4_16a") || name.ends_with("4_32a")) name.remove_suffix(4);
    for (const number_name& each : number_names) {
        if (name == each.name) into.hold(each.type, each.type);
        if (name.size() != each.vector_stem.size() + 1 || !name.starts_with(each.vector_stem)) continue;
        if (name.back() < '1' || name.back() > '4') continue;
        const std::uint32_t size = static_cast<std::uint32_t>(name.back() - '0') * each.type.size;
        const std::uint32_t alignment = name.back() == '3' ? each.type.size : least_of(size, most_alignment);
        into.hold({size, static_cast<std::uint16_t>(alignment), kind::record, false}, each.type);
    }
}

/// Reads one of the device's typed textures and surfaces, such as `kiln::texture_2d<float4>`, if `name` is one.
[[KILN_COLD]] inline void recognise_texels(parameter& into, std::string_view name) {
    if (!name.starts_with("kiln::texture_") && !name.starts_with("kiln::surface_")) return;
    if (name.find('<') == std::string_view::npos || !name.ends_with('>')) return;
    name.remove_prefix(name.find('<') + 1);
    name.remove_suffix(name.ends_with(" >") ? 2 : 1);
    if (name.ends_with("complex<float>")) name = "float2";
    if (name.ends_with("complex<double>")) name = "double2";
    recognise_type(into, name);
    into.tag = parameter::category::texels;
}

/// Learns what a demangled type tells. That is not the size of a struct, nor what an enum or a dependent name stands
/// for.
[[KILN_COLD]] inline void read_spelling(parameter& into, std::string_view spelled) {
    const auto strip = [&](std::string_view suffix) {
        const bool found = spelled.ends_with(suffix);
        if (found) spelled.remove_suffix(suffix.size());
        return found;
    };
    if (spelled.starts_with(' ')) spelled.remove_prefix(1);
    into.spelling = spelled;
    into.extents.clear();
    while (spelled.ends_with(']') && spelled.rfind('[') != std::string_view::npos) {  // as in `float (*) [3][4]`
        const std::string extent{spelled.substr(spelled.rfind('[') + 1)};
        if (extent != "]") into.extents.push_back(std::strtoll(extent.c_str(), nullptr, 10));
        spelled.remove_suffix(extent.size() + 1);
    }
    into.is_reference = strip("&&") || strip("&") || strip(" (&) ") || strip(" (&&) ");
    const bool is_pointer = into.is_reference || strip("*") || strip(" (*) ");
    strip(" volatile");
    into.to_const = strip(" const") && is_pointer;
    into.to_void = spelled == "void";
    recognise_type(into, spelled);
    if (spelled.ends_with('*')) into.members = members_of<void*>();
    if (is_pointer || into.type.size != 0)
        into.tag = is_pointer ? parameter::category::pointer : parameter::category::value;
    if (!is_pointer) recognise_texels(into, spelled);
}

/// Applies a demangled parameter list to parameters that have only their sizes.
[[KILN_COLD]] inline void read_parameters(signature& into, std::string_view list) {
    const auto spellings = split_outside_brackets(list, ',');
    if (spellings.size() != into.size()) return;
    for (std::size_t i = 0; i < into.size(); ++i) read_spelling(into[i], spellings[i]);
}

}  // namespace kiln::detail
