#pragma once

#include <kiln/driver/context.hpp>
#include <kiln/driver/handle.hpp>
#include <kiln/jit/compile_options.hpp>
#include <kiln/jit/source_job.hpp>
#include <kiln/jit/toolchain.hpp>

#include <string>
#include <string_view>

namespace kiln {

/// What the compiler made of a source.
class object_code : public detail::shared_handle<const detail::compiled_code> {
public:
    using shared_handle::shared_handle;

    /// A cubin, or the text of PTX. `module::from_image` loads it, and `module::from_file` a file that holds it.
    [[nodiscard]] const std::string& image() const noexcept { return state().image; }

    /// The compiler's warnings.
    [[nodiscard]] const std::string& log() const noexcept { return state().log; }
};

/// Compiles without loading. Given `options.architecture`, it needs no GPU and no driver. Throws `compile_error`.
[[nodiscard]] inline object_code compile(std::string_view source, const compile_options& options = {}) {
    const detail::toolchain tools = options.architecture.empty()
                                        ? detail::toolchain_for(detail::default_context()->capability)
                                        : detail::toolchain_for(options.architecture, 0);
    return object_code{detail::compile_source(source, options, tools, options.instantiate)};
}

}  // namespace kiln
