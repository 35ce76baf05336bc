#pragma once

#include <span>
#include <string_view>

// What the toolkit's headers declare. The lists are made from those headers when the build is configured, so they are
// right for any version.

namespace kiln::simulator {

/// One signature of a driver call, and the version that introduced it.
struct declared_call {
    std::string_view name;
    int since;
};

struct error_name {
    int code;
    const char* name;
};

[[nodiscard]] std::span<const declared_call> declared_calls() noexcept;
[[nodiscard]] std::span<const error_name> error_names() noexcept;

}  // namespace kiln::simulator
