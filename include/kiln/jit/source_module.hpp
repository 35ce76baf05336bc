#pragma once

#include <kiln/driver/module.hpp>
#include <kiln/jit/compile_options.hpp>
#include <kiln/jit/signature_probe.hpp>
#include <kiln/jit/source_job.hpp>
#include <kiln/jit/toolchain.hpp>

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

namespace kiln {
namespace detail {

/// A module that keeps its source, to ask the compiler about signatures.
class source_state final : public module_state {
public:
    [[gnu::cold]] source_state(const context_ptr& in, std::string_view source, compile_options options)
        : module_state{in, nullptr, unload_module}, source_{source}, options_{std::move(options)},
          tools_{options_.architecture.empty() ? toolchain_for(in->capability)
                                               : toolchain_for(options_.architecture, driver_version())} {
        const auto code = compile_source(source_, options_, tools_, options_.instantiate);
        log = code->log;
        key_ = code->key;
        for (std::size_t i = 0; i < code->symbols.size(); ++i)
            instantiations_.push_back({options_.instantiate[i], code->symbols[i]});
        load(code->image);
    }

private:
    void complete_signature(kernel_state& kernel, const std::string& function_type) override {
        if (!key_.empty() && with_job(source_, options_, tools_, options_.instantiate, key_of) != key_) {
            fail<argument_error>(
                "a header has changed or gone since this module was compiled, so the parameters of kernel '{}' "
                "cannot be found out. Get its kernels while the headers are in place",
                kernel.declared.name);
        }
        probe_signature(kernel.parameters, kernel.declared, function_type, source_, options_, tools_);
    }

    std::string source_;
    compile_options options_;
    toolchain tools_;
    std::string key_;
};

}  // namespace detail

/// CUDA C++ source, compiled at run time and loaded. Each one has its own globals, however often the source was seen.
class source_module : public module {
public:
    /// Throws `compile_error`, whose log has the source's own line numbers.
    explicit source_module(std::string_view source, compile_options options = {})
        : source_module{kiln::context::current(), source, std::move(options)} {}

    source_module(const kiln::context& in, std::string_view source, compile_options options = {})
        : kiln::module{std::make_shared<detail::source_state>(state_of(in), source, std::move(options))} {}

    /// The compiler's warnings.
    [[nodiscard]] const std::string& log() const noexcept { return state().log; }
};

}  // namespace kiln
