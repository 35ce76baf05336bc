#pragma once

#include <cstddef>

// A pointer and a length, cheap to compile.

namespace kiln::detail {

/// `std::span` for kiln's own use. The standard one checks the range concepts anew for each element type, which costs
/// every user file more than all that kiln then does with it.
template <class T>
class span {
public:
    using element_type = T;

    span() = default;
    constexpr span(T* first, std::size_t count) noexcept : first_{first}, size_{count} {}
    template <std::size_t Count>
    constexpr span(T (&items)[Count]) noexcept : first_{items}, size_{Count} {}
    template <class Range>
        requires requires(Range& range, T* first) {
            first = range.data();
            requires sizeof(*range.data()) == sizeof(T);
        }
    constexpr span(Range&& range) noexcept  // NOLINT(bugprone-forwarding-reference-overload)
        : first_{range.data()}, size_{range.size()} {}

    [[nodiscard]] constexpr std::size_t size() const noexcept { return size_; }
    [[nodiscard]] constexpr std::size_t size_bytes() const noexcept { return size_ * sizeof(T); }
    [[nodiscard]] constexpr bool empty() const noexcept { return size_ == 0; }
    [[nodiscard]] constexpr T* data() const noexcept { return first_; }
    [[nodiscard]] constexpr T* begin() const noexcept { return first_; }
    [[nodiscard]] constexpr T* end() const noexcept { return first_ + size_; }
    [[nodiscard]] constexpr T& front() const noexcept { return first_[0]; }
    [[nodiscard]] constexpr T& back() const noexcept { return first_[size_ - 1]; }
    constexpr T& operator[](std::size_t i) const noexcept { return first_[i]; }

    [[nodiscard]] constexpr span first(std::size_t count) const noexcept { return {first_, count}; }
    [[nodiscard]] constexpr span subspan(std::size_t at, std::size_t count) const noexcept {
        return {first_ + at, count};
    }
    [[nodiscard]] constexpr span subspan(std::size_t at) const noexcept { return {first_ + at, size_ - at}; }

private:
    T* first_ = nullptr;
    std::size_t size_ = 0;
};

template <class T>
[[nodiscard]] span<const std::byte> as_bytes(span<T> elements) noexcept {
    return {reinterpret_cast<const std::byte*>(elements.data()), elements.size_bytes()};
}

template <class T>
[[nodiscard]] span<std::byte> as_writable_bytes(span<T> elements) noexcept {
    return {reinterpret_cast<std::byte*>(elements.data()), elements.size_bytes()};
}

}  // namespace kiln::detail
