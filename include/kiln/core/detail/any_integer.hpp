#pragma once

#include <kiln/core/detail/arithmetic.hpp>
#include <kiln/core/detail/dtype.hpp>
#include <kiln/core/errors.hpp>

#include <cstdint>
#include <type_traits>

// The parameter type of sizes and indices, and the refusal of negated unsigned numbers.

namespace kiln::detail {

/// An integer of any type, so that brace-initialised sizes and indices need no cast. What exceeds int64 saturates.
///
/// It remembers whether it looks like `-k` or `-k / 2` of an unsigned `k`. Such a number cannot be read as it was
/// meant, since `-k` for a `k` of 1 is also the usual way to say "no limit".
class any_integer {
public:
    constexpr any_integer() = default;
    template <integer T>
    constexpr any_integer(T from) noexcept : value{static_cast<std::int64_t>(+from)} {
        if constexpr (std::is_unsigned_v<T> && sizeof(T) == 8) {
            wrapped_ = value < 0 ? verdict::surely : from >> 56 != 0 ? verdict::perhaps : verdict::no;
            if (value < 0) value = largest_of<std::int64_t>;
        } else if constexpr (std::is_unsigned_v<T> && sizeof(T) == 4) {
            wrapped_ = from >= 0xf000'0000 ? verdict::surely : from >= 0x7800'0000 ? verdict::perhaps : verdict::no;
        }
    }
    constexpr operator std::int64_t() const noexcept { return value; }

    /// The value, or an `Error` if it has wrapped round. In doubt, it has if it lies beyond `extent`.
    template <class Error = argument_error>
    [[nodiscard]] std::int64_t unwrapped(std::int64_t extent = largest_of<std::int64_t>) const {
        if (wrapped_ == verdict::surely || (wrapped_ == verdict::perhaps && value > extent)) {
            fail<Error>("an unsigned number this large is out of range: -k overflows for an unsigned k, so write "
                        "-std::int64_t(k). If it is meant, convert it to std::int64_t");
        }
        return value;
    }

    std::int64_t value = 0;

private:
    enum class verdict : std::uint8_t { no, perhaps, surely };
    verdict wrapped_ = verdict::no;
};

/// `unwrapped`, for a value that need not be an integer.
template <class T>
void refuse_if_wrapped(const T& value, std::int64_t extent = largest_of<std::int64_t>) {
    if constexpr (integer<T>) (void)any_integer{value}.unwrapped(extent);
}

}  // namespace kiln::detail
