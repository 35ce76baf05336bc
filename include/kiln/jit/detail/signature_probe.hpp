#pragma once

#include <kiln/core/detail/containers/vector.hpp>
#include <kiln/driver/launch/detail/image.hpp>
#include <kiln/driver/launch/detail/members.hpp>
#include <kiln/driver/launch/detail/ptx_outline.hpp>
#include <kiln/driver/launch/detail/signature.hpp>
#include <kiln/jit/detail/device/probe_source.hpp>
#include <kiln/jit/detail/source_job.hpp>

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <string>
#include <string_view>

// Learning a function's parameter types from the compiler.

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
        each.tag = (word & 1) != 0 ? parameter::category::pointer : parameter::category::value;
        each.to_const = (word & 2) != 0;
        each.type = {static_cast<std::uint32_t>(word >> 24), static_cast<std::uint16_t>(word >> 8),
                     categories[word >> 2 & 3], false};
        if (each.type.kind != kind::record) each.hold(each.type, each.type);
    }
    return true;
}

/// The marks in the initial value of a variable of that many bytes, whose last zeros the compiler leaves out.
[[nodiscard, KILN_COLD]] inline std::string marks_in(const ptx_variable& marked, std::size_t bytes) {
    if (marked.type != ".b8") return {};
    std::string object;
    for (const std::string_view token : marked.value) {
        if (token[0] >= '0' && token[0] <= '9')
            object += static_cast<char>(std::strtoul(std::string{token}.c_str(), nullptr, 10));
    }
    if (object.empty()) return {};
    object.resize(least_of(bytes, most_marks));
    return std::string{marks_in(object)};
}

/// Fills in the members of each struct. `symbols` are those of `kiln_marked`, one for each parameter.
[[KILN_COLD]] inline void read_members(signature& parameters, span<const std::string> symbols, std::string_view ptx) {
    if (!is_ptx(ptx)) return;
    const ptx_outline outline{ptx};
    for (const ptx_variable& variable : outline.variables) {
        for (std::size_t i = 0; i < symbols.size(); ++i) {
            if (variable.name == symbols[i] && parameters[i].members.empty())
                parameters[i].members = marks_in(variable, parameters[i].type.size);
        }
    }
}

[[nodiscard, KILN_COLD]] inline std::string probe_source() {
    std::string marks;
    for (const number_name& each : number_names)
        append(marks, device_source::mark_of_number, each.name, int{mark_of(each.type)});
    return substitute(device_source::signature_probe,
                      {{"opaque", text("{}", int{opaque_mark})}, {"marks", marks}, {"most", text("{}", most_marks)}});
}

/// Asks the compiler what a symbol does not tell: the parameters of an `extern "C"` kernel, the size and members of a
/// struct. NVRTC takes such questions only before it compiles, so this is a second compilation, cached and never
/// loaded. `function_type` names a pointer to any function, and `parameters` has a place for each of
/// its parameters. Returns why this source cannot tell, or nothing.
[[nodiscard, KILN_COLD]] inline std::string probe_signature(signature& parameters, declaration& kernel,
                                                            const std::string& function_type, const std::string& source,
                                                            compile_options options, toolchain tools) {
    if (tools.target.starts_with("sm_")) tools.target.replace(0, 2, "compute");  // which saves making machine code
    if (std::exchange(options.lto, false)) options.relocatable = true;           // LTO would give no PTX
    vector<std::string> names{text("&kiln_spelled<{}>", function_type),
                              text("&kiln_spelled<kiln_measured<{}>::kiln_type>", function_type)};
    for (std::size_t i = 0; i < parameters.size(); ++i) names.push_back(text("&kiln_marked<{}, {}>", function_type, i));
    const auto ask = [&](span<const std::string> questions) {
        return compile_source(source + probe_source(), options, tools, questions);
    };
    try {
        shared_ptr<const compiled_code> code;
        try {
            code = ask(names);
        } catch (const compile_error&) {  // a member may be of a type that device code can name but not use
            code = ask({names.data(), 2});
        }
        if (read_probe(parameters, kernel, code->symbols[0], code->symbols[1])) {
            read_members(parameters, span<const std::string>{code->symbols}.subspan(2), code->image);
            return {};
        }
    } catch (const compile_error& failure) {
        return text("the parameters of kernel '{}' cannot be found out: {}.\n{}", kernel.name,
                    kernel.is_mangled ? "list it in .instantiate"
                                      : "if it is inside a namespace, ask for it by its qualified name",
                    failure.log());
    }
    return text("the compiler and the driver disagree on the parameters of kernel '{}'", kernel.name);
}

}  // namespace kiln::detail
