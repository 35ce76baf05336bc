#pragma once

#include <kiln/core/arithmetic.hpp>
#include <kiln/core/dtype.hpp>
#include <kiln/core/vector.hpp>
#include <kiln/platform/demangle.hpp>

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

// A kernel's name and parameter types as plain data, and how to read them from its symbol.

namespace kiln::detail {

/// Stands for a type that nothing tells. No other has a size of 0.
inline constexpr dtype unknown_type{0, 1, kind::record, false};

struct parameter {
    enum class form : std::uint8_t { unknown, value, pointer, texels };

    std::string spelling;  ///< as the demangler writes it; empty if the symbol does not tell
    std::size_t offset = 0;
    std::size_t size = 0;  ///< of the parameter itself, from the driver
    form is = form::unknown;
    bool to_const = false;
    bool to_void = false;
    dtype type = unknown_type;  ///< of the value, the pointee or the texel
    dtype lane = unknown_type;  ///< `float`, if `type` is `float4`

    [[nodiscard]] bool is_complete() const noexcept {
        return is == form::texels || (is != form::unknown && (to_void || type.size != 0));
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

/// Fills in the type of `into` if `name` is one of the numbers or CUDA's short vectors of them.
[[KILN_COLD]] inline void recognise_type(parameter& into, std::string_view name) {
    struct known_type {
        std::string_view name;
        std::string_view vector_stem;
        dtype type;
    };
    static constexpr known_type known[] = {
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
    const std::uint32_t most_alignment = name.ends_with("4_32a") ? 32 : 16;
    if (name.ends_with("4_16a") || name.ends_with("4_32a")) name.remove_suffix(4);
    for (const known_type& each : known) {
        if (name == each.name) into.type = each.type;
        if (name.size() != each.vector_stem.size() + 1 || !name.starts_with(each.vector_stem)) continue;
        if (name.back() < '1' || name.back() > '4') continue;
        const std::uint32_t size = static_cast<std::uint32_t>(name.back() - '0') * each.type.size;
        const std::uint32_t alignment = name.back() == '3' ? each.type.size : least_of(size, most_alignment);
        into.type = {size, static_cast<std::uint16_t>(alignment), kind::record, false};
        into.lane = each.type;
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
    into.is = parameter::form::texels;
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
    const bool is_pointer = strip("*");
    strip(" volatile");
    into.to_const = strip(" const") && is_pointer;
    into.to_void = spelled == "void";
    recognise_type(into, spelled);
    if (is_pointer || into.type.size != 0) into.is = is_pointer ? parameter::form::pointer : parameter::form::value;
    if (!is_pointer) recognise_texels(into, spelled);
}

/// Applies a demangled parameter list to parameters that have only their sizes.
[[KILN_COLD]] inline void read_parameters(signature& into, std::string_view list) {
    const auto spellings = split_outside_brackets(list, ',');
    if (spellings.size() != into.size()) return;
    for (std::size_t i = 0; i < into.size(); ++i) read_spelling(into[i], spellings[i]);
}

}  // namespace kiln::detail
