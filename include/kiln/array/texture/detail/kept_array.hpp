#pragma once

#include <kiln/array/gpu_array.hpp>
#include <kiln/driver/detail/storage/array_binding.hpp>

#include <concepts>

// Notices when a texture or a tensor map has outlived the array that it stood for.

namespace kiln::detail {

/// What a texture or a tensor map remembers of the array that it was made from, whose storage it owns. A ping-pong
/// swaps those along with their arrays, so the storage may pass to any array. It must not be left with none.
class kept_array {
public:
    kept_array() = default;

    /// A view stands for its storage, so nothing is remembered of one.
    template <stored A>
    explicit kept_array(const A& source) noexcept
        : storage_{std::same_as<A, gpu_array<value_of<A>>> ? any_view_of(source).memory.get() : nullptr} {}

    /// Comes before each use of `keeper`. Throws `argument_error` if the array has been assigned other storage.
    void require(const char* keeper) const {
        if (storage_ != nullptr) array_binding{nullptr, storage_}.require(keeper, "make a new one");
    }

private:
    const allocation* storage_ = nullptr;
};

}  // namespace kiln::detail
