#pragma once

#include <kiln/core/errors.hpp>
#include <kiln/platform/process.hpp>

#include <cstdint>
#include <cstdlib>
#include <string_view>

// Reading kiln's numeric settings from the environment.

namespace kiln::detail {

/// The number of `units` in an environment variable. Throws `argument_error` if it holds anything else.
[[nodiscard, KILN_COLD]] inline std::uint64_t number_in_environment(const char* name, const char* units,
                                                                    std::uint64_t if_unset) {
    const std::string_view digits = environment(name);
    if (digits.find_first_not_of("0123456789") != std::string_view::npos)
        fail<argument_error>("{} is '{}': it takes a number of {}, in digits alone", name, digits, units);
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): a variable's value ends in a zero
    return digits.empty() ? if_unset : std::strtoull(digits.data(), nullptr, 10);
}

}  // namespace kiln::detail
