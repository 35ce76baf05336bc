#pragma once

#include <kiln/core/hash_map.hpp>
#include <kiln/core/span.hpp>
#include <kiln/core/vector.hpp>
#include <kiln/driver/image.hpp>
#include <kiln/jit/object_code.hpp>
#include <kiln/platform/demangle.hpp>

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

// Finds a name that two parts of a link define. Outside LTO, nvJitLink 13.0 only prints that, and reports success.

namespace kiln::detail {

/// The global functions and variables, without the weak ones that templates and inline functions make.
[[nodiscard, KILN_COLD]] inline vector<std::string_view> defined_in_cubin(std::string_view cubin) {
    constexpr std::uint64_t symbol_table = 2;
    constexpr std::uint64_t global_binding = 1;
    constexpr std::uint64_t first_special_section = 0xff00;
    constexpr std::uint64_t symbol_bytes = 24;
    const auto field = [&](std::uint64_t offset, std::size_t bytes) { return field_of(cubin, offset, bytes); };
    const auto section = [&](std::uint64_t index) { return field(40, 8) + index * field(58, 2); };
    vector<std::string_view> names;
    for (std::uint64_t i = 0; i < field(60, 2); ++i) {
        const std::uint64_t first = field(section(i) + 24, 8);
        const std::uint64_t bytes = field(section(i) + 32, 8);
        if (field(section(i) + 4, 4) != symbol_table || !holds_bytes(cubin, first, bytes)) continue;
        const std::uint64_t strings = field(section(field(section(i) + 40, 4)) + 24, 8);
        for (std::uint64_t symbol = first; symbol < first + bytes; symbol += symbol_bytes) {
            const std::uint64_t name = strings + field(symbol, 4);
            const std::uint64_t home = field(symbol + 6, 2);
            if (field(symbol + 4, 1) >> 4 == global_binding && home != 0 && home < first_special_section &&
                name < cubin.size())
                names.push_back(cubin.substr(name, cubin.find('\0', name) - name));
        }
    }
    return names;
}

/// The same for PTX, where the name is the first word after `.visible` that is no directive, number or result.
[[nodiscard, KILN_COLD]] inline vector<std::string_view> defined_in_ptx(std::string_view ptx) {
    constexpr std::string_view opening = "\n.visible";
    constexpr std::string_view gaps = " \t\r\n([=;";
    vector<std::string_view> names;
    for (std::size_t at = ptx.find(opening); at != std::string_view::npos; at = ptx.find(opening, at)) {
        while (at < ptx.size() && ptx[at] != ';') {
            const std::size_t end = ptx[at] == '(' ? ptx.find(')', at) : ptx.find_first_of(gaps, at);
            if (end == std::string_view::npos) return names;
            const std::string_view word = ptx.substr(at, end - at);
            at = word.empty() || word[0] == '(' ? end + 1 : end;
            if (word.empty() || word.find_first_of("(.0123456789") == 0) continue;
            names.push_back(word);
            break;
        }
    }
    return names;
}

/// A line for the log for each name that two of the cubins and PTX among `parts` define.
[[nodiscard, KILN_COLD]] inline std::string repeated_definitions(span<const object_code> parts) {
    hash_map<std::string_view, const object_code*> owners;
    std::string log;
    for (const object_code& part : parts) {
        const std::string& image = part.image();
        if (!is_cubin(image) && !is_ptx(image)) continue;
        for (const std::string_view name : is_cubin(image) ? defined_in_cubin(image) : defined_in_ptx(image)) {
            const object_code*& owner = owners[name];
            if (owner == nullptr) owner = &part;
            if (owner == &part) continue;
            append(log, "error: {} is defined in both {} and {}\n", demangle(std::string{name}), state_of(*owner)->name,
                   state_of(part)->name);
        }
    }
    return log;
}

}  // namespace kiln::detail
