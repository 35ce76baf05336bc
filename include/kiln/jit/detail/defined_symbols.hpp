#pragma once

#include <kiln/core/detail/containers/hash_map.hpp>
#include <kiln/core/detail/containers/span.hpp>
#include <kiln/core/detail/containers/vector.hpp>
#include <kiln/driver/launch/detail/cubin_symbols.hpp>
#include <kiln/driver/launch/detail/image.hpp>
#include <kiln/driver/launch/detail/ptx_outline.hpp>
#include <kiln/jit/object_code.hpp>
#include <kiln/platform/demangle.hpp>

#include <string>
#include <string_view>
#include <utility>

// Finds a name that two parts of a link define. Outside LTO, nvJitLink 13.0 only prints that, and reports success.

namespace kiln::detail {

/// The global functions and variables, without the weak ones that templates and inline functions make.
[[nodiscard, KILN_COLD]] inline vector<std::string_view> defined_in_cubin(std::string_view cubin) {
    vector<std::string_view> names;
    for (const cubin_symbol& each : symbols_of(cubin)) {
        if (each.is_strong) names.push_back(each.name);
    }
    return names;
}

[[nodiscard, KILN_COLD]] inline vector<std::string_view> defined_in_ptx(std::string_view ptx) {
    return std::move(ptx_outline{ptx}.visible);
}

/// A line for the log for each name that two of `parts` define. Each has an image in `readable`, which is passed over
/// unless it is a cubin or PTX.
[[nodiscard, KILN_COLD]] inline std::string repeated_definitions(span<const object_code> parts,
                                                                 span<const std::string> readable) {
    hash_map<std::string_view, const object_code*> owners;
    std::string log;
    for (std::size_t i = 0; i < parts.size(); ++i) {
        const std::string& image = readable[i];
        if (!is_cubin(image) && !is_ptx(image)) continue;
        for (const std::string_view name : is_cubin(image) ? defined_in_cubin(image) : defined_in_ptx(image)) {
            const object_code*& owner = owners[name];
            if (owner == nullptr) owner = &parts[i];
            if (owner == &parts[i]) continue;
            append(log, "error: {} is defined in both {} and {}\n", demangle(std::string{name}), state_of(*owner)->name,
                   state_of(parts[i])->name);
        }
    }
    return log;
}

}  // namespace kiln::detail
