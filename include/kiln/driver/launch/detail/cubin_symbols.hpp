#pragma once

#include <kiln/core/detail/arithmetic.hpp>
#include <kiln/core/detail/containers/vector.hpp>
#include <kiln/driver/launch/detail/image.hpp>

#include <cstddef>
#include <cstdint>
#include <string_view>

// The names that a cubin defines, and the way to a cubin in a fatbin.

namespace kiln::detail {

struct cubin_symbol {
    std::string_view name;
    std::string_view section;
    std::uint64_t bytes;
    bool is_strong;  ///< neither local nor weak
};

[[nodiscard, KILN_COLD]] inline vector<cubin_symbol> symbols_of(std::string_view cubin) {
    constexpr std::uint64_t symbol_table = 2;
    constexpr std::uint64_t global_binding = 1;
    constexpr std::uint64_t first_special_section = 0xff00;
    constexpr std::uint64_t symbol_bytes = 24;
    const auto field = [&](std::uint64_t offset, std::size_t bytes) { return field_of(cubin, offset, bytes); };
    const auto section = [&](std::uint64_t index) { return field(40, 8) + index * field(58, 2); };
    const auto string_in = [&](std::uint64_t table, std::uint64_t offset) {
        const std::string_view rest =
            cubin.substr(least_of<std::uint64_t>(field(section(table) + 24, 8) + offset, cubin.size()));
        return rest.substr(0, rest.find('\0'));
    };
    vector<cubin_symbol> symbols;
    for (std::uint64_t i = 0; i < field(60, 2); ++i) {
        const std::uint64_t first = field(section(i) + 24, 8);
        const std::uint64_t bytes = field(section(i) + 32, 8);
        if (field(section(i) + 4, 4) != symbol_table || !holds_bytes(cubin, first, bytes)) continue;
        for (std::uint64_t symbol = first; symbol < first + bytes; symbol += symbol_bytes) {
            const std::string_view name = string_in(field(section(i) + 40, 4), field(symbol, 4));
            const std::uint64_t home = field(symbol + 6, 2);
            if (home == 0 || home >= first_special_section || name.empty()) continue;
            symbols.push_back({name, string_in(field(62, 2), field(section(home), 4)), field(symbol + 16, 8),
                               field(symbol + 4, 1) >> 4 == global_binding});
        }
    }
    return symbols;
}

/// The images in a fatbin. One that is compressed is neither a cubin nor PTX, and is left out.
[[nodiscard, KILN_COLD]] inline vector<std::string_view> plain_images_in(std::string_view fatbin) {
    constexpr std::uint64_t compressed = 0xf000;  // a flag for each method
    vector<std::string_view> images;
    for (std::uint64_t entry = field_of(fatbin, 6, 2);;) {
        const std::uint64_t header_bytes = field_of(fatbin, entry + 4, 4);
        const std::uint64_t bytes = field_of(fatbin, entry + 8, 8);
        if (header_bytes == 0 || !holds_bytes(fatbin, entry + header_bytes, bytes)) return images;
        if ((field_of(fatbin, entry + 40, 8) & compressed) == 0)
            images.push_back(fatbin.substr(entry + header_bytes, bytes));
        entry += header_bytes + bytes;
    }
}

}  // namespace kiln::detail
