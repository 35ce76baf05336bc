#pragma once

#include <kiln/core/vector.hpp>
#include <kiln/driver/signature.hpp>
#include <kiln/jit/probe_source.hpp>
#include <kiln/jit/source_job.hpp>

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <string>
#include <string_view>

namespace kiln::detail {

/// Completes `kernel` from the symbols of `device_source::signature_probe`. Returns whether they cover every parameter.
[[nodiscard, KILN_COLD]] inline bool read_probe(signature& parameters, declaration& kernel,
                                                const std::string& spelled_symbol, const std::string& measured_symbol) {
    constexpr std::string_view opening = "(*)(";
    const std::string spelled = without(demangle(spelled_symbol), "(anonymous namespace)::");
    if (const std::size_t open = spelled.find(opening); open != std::string::npos) {
        const std::size_t first = open + opening.size();
        const std::string list = spelled.substr(first, spelled.rfind(')') - first);
        read_parameters(parameters, list);
        if (!kernel.is_mangled) kernel.parameters = list;
    }
    std::size_t at = 0;
    for (parameter& each : parameters) {
        at = measured_symbol.find("Ly", at);  // how an unsigned long long template argument is mangled
        if (at == std::string::npos) return false;
        const std::uint64_t word = std::strtoull(measured_symbol.c_str() + (at += 2), nullptr, 10);
        if (each.is_complete()) continue;
        constexpr kind categories[] = {kind::record, kind::unsigned_integer, kind::signed_integer, kind::record};
        each.is = (word & 1) != 0 ? parameter::form::pointer : parameter::form::value;
        each.to_const = (word & 2) != 0;
        each.type = {static_cast<std::uint32_t>(word >> 24), static_cast<std::uint16_t>(word >> 8),
                     categories[word >> 2 & 3], false};
    }
    return true;
}

/// Asks the compiler what a symbol does not tell: the parameters of an `extern "C"` kernel, the size of a struct behind
/// a pointer. NVRTC takes such questions only before it compiles, so this is a second compilation, cached and never
/// loaded. Returns why this source cannot tell, or nothing.
[[nodiscard, KILN_COLD]] inline std::string probe_signature(signature& parameters, declaration& kernel,
                                                            const std::string& function_type, const std::string& source,
                                                            const compile_options& options, toolchain tools) {
    if (tools.target.starts_with("sm_")) tools.target.replace(0, 2, "compute");  // which saves making machine code
    try {
        const auto code =
            compile_source(source + device_source::signature_probe, options, tools,
                           vector<std::string>{text("&kiln_spelled<{}>", function_type),
                                               text("&kiln_spelled<kiln_measured<{}>::kiln_type>", function_type)});
        if (read_probe(parameters, kernel, code->symbols[0], code->symbols[1])) return {};
    } catch (const compile_error& failure) {
        return text("the parameters of kernel '{}' cannot be found out: {}.\n{}", kernel.name,
                    kernel.is_mangled ? "list it in .instantiate"
                                      : "if it is inside a namespace, ask for it by its qualified name",
                    failure.log());
    }
    return text("the compiler and the driver disagree on the parameters of kernel '{}'", kernel.name);
}

}  // namespace kiln::detail
