#pragma once

#include <kiln/core/detail/containers/shared_ptr.hpp>
#include <kiln/driver/launch/module.hpp>
#include <kiln/jit/compile.hpp>
#include <kiln/jit/compile_options.hpp>
#include <kiln/jit/detail/signature_probe.hpp>
#include <kiln/jit/detail/source_job.hpp>
#include <kiln/jit/detail/toolchain.hpp>
#include <kiln/jit/object_code.hpp>

#include <cstddef>
#include <string>
#include <string_view>

// Compiling and loading a user's kernels in one step.

namespace kiln {
namespace detail {

/// A module that keeps its sources, to ask the compiler about signatures.
class source_state final : public module_state {
public:
    [[KILN_COLD]] source_state(const context_ptr& in, const object_code& code)
        : module_state{in}, object_{state_of(code)} {
        if (object_->needs_linking)
            fail<argument_error>("{} has to be linked before it is loaded: pass it through kiln::link", object_->name);
        log = code.log();
        for (const auto& unit : object_->sources) {
            for (std::size_t i = 0; i < unit->code->symbols.size(); ++i)
                instantiations_.push_back({unit->options.instantiate[i], unit->code->symbols[i]});
        }
        load(code.image());
        if (writers_ == every_kernel) writers_ = object_->code->writers;
        for (const auto& part : object_->other_code) {
            if (part != object_->code && is_ptx(part->image)) told_.read(ptx_outline{part->image});
        }
    }

private:
    /// The sources that mention a name, and then the others, which may have it from a header or a macro.
    [[nodiscard, KILN_COLD]] vector<const source_unit*> sources_for(std::string_view name) const {
        name = name.substr(0, name.find('<'));
        name.remove_prefix(name.rfind(':') + 1);
        vector<const source_unit*> units;
        for (const bool mentions : {true, false}) {
            for (const auto& unit : object_->sources) {
                if ((unit->source.find(name) != std::string::npos) == mentions) units.push_back(unit.get());
            }
        }
        return units;
    }

    [[KILN_COLD]] void complete_signature(kernel_state& kernel, const std::string& function_type) override {
        std::string refusal;
        for (const source_unit* unit : sources_for(kernel.declared.name)) {
            if (!has_its_headers(*unit)) {
                fail<argument_error>(
                    "a header has changed or gone since this module was compiled, so the parameters of "
                    "kernel '{}' cannot be found out. Get its kernels while the headers are in place",
                    kernel.declared.name);
            }
            const std::string problem = probe_signature(kernel.parameters, kernel.declared, function_type, unit->source,
                                                        unit->options, unit->tools);
            if (problem.empty()) return;
            if (refusal.empty()) refusal = problem;
        }
        // Otherwise the kernel may be a precompiled one, of which only the symbol and the sizes are known.
        if (object_->other_code.empty()) fail<argument_error>("{}", refusal);
    }

    /// A variable that was asked for by its symbol has no name in the source, and stays unknown.
    [[nodiscard, KILN_COLD]] parameter declared_global(std::string_view name) override {
        const std::string plain = without(name, "&");
        for (const source_unit* unit : sources_for(plain)) {
            signature pointer(1);
            declaration unused;
            if (has_its_headers(*unit) && probe_signature(pointer, unused, text("void (*)(decltype(&{}))", plain),
                                                          unit->source, unit->options, unit->tools)
                                              .empty()) {
                return std::move(pointer[0]);
            }
        }
        return {};
    }

    [[nodiscard, KILN_COLD]] static bool has_its_headers(const source_unit& unit) {
        const std::string& key = unit.code->key;
        return key.empty() || with_job(unit.source, unit.options, unit.tools, unit.options.instantiate, key_of) == key;
    }

    shared_ptr<const object_state> object_;
};

[[nodiscard, KILN_COLD]] KILN_BOUNDARY shared_ptr<module_state> load_source(const context_ptr& in,
                                                                            const object_code& code) {
    return make_owned<source_state>(in, code);
}

}  // namespace detail

/// CUDA C++ source, compiled at run time and loaded. Each one has its own globals, however often the source was seen.
class source_module : public module {
public:
    /// Throws `compile_error`, whose log has the source's own line numbers.
    explicit source_module(std::string_view source, const compile_options& options = {})
        : source_module{kiln::context::current(), source, options} {}

    source_module(const kiln::context& in, std::string_view source, const compile_options& options = {})
        : source_module{in, detail::compile_with(options.architecture.empty()
                                                     ? detail::toolchain_for(state_of(in)->capability)
                                                     : detail::toolchain_for(options.architecture, driver_version()),
                                                 source, options)} {}

    /// Loads what `compile` or `link` made. Its kernels are checked against their sources, as if it were compiled here.
    explicit source_module(const object_code& code) : source_module{kiln::context::current(), code} {}

    source_module(const kiln::context& in, const object_code& code)
        : kiln::module{detail::load_source(state_of(in), code)} {}

    /// The compiler's or the linker's warnings.
    [[nodiscard]] const std::string& log() const noexcept { return state().log; }
};

}  // namespace kiln
