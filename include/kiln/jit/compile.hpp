#pragma once

#include <kiln/core/detail/containers/shared_ptr.hpp>
#include <kiln/driver/context.hpp>
#include <kiln/jit/compile_options.hpp>
#include <kiln/jit/detail/source_job.hpp>
#include <kiln/jit/detail/toolchain.hpp>
#include <kiln/jit/object_code.hpp>

#include <string_view>

// `compile`, from CUDA C++ source to `object_code`.

namespace kiln {
namespace detail {

[[nodiscard, KILN_COLD]] KILN_BOUNDARY object_code compile_with(const toolchain& tools, std::string_view source,
                                                                const compile_options& options) {
    const auto code = compile_source(source, options, tools, options.instantiate);
    auto made = make_counted<object_state>(object_state{code, options.name});
    made->sources.push_back(make_counted<source_unit>(source_unit{std::string{source}, options, tools, code}));
    made->needs_linking = options.relocatable || options.lto;
    return object_code{made};
}

}  // namespace detail

/// Compiles without loading. Given `options.architecture`, it needs no GPU and no driver. Throws `compile_error`.
[[nodiscard]] inline object_code compile(std::string_view source, const compile_options& options = {}) {
    return detail::compile_with(options.architecture.empty()
                                    ? detail::toolchain_for(detail::default_context()->capability)
                                    : detail::toolchain_for(options.architecture, 0),
                                source, options);
}

}  // namespace kiln
