#pragma once

#include <kiln/core/shared_ptr.hpp>
#include <kiln/driver/handle.hpp>
#include <kiln/driver/module_state.hpp>
#include <kiln/driver/transfer.hpp>

#include <cstddef>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace kiln {

/// A module's `__device__` or `__constant__` variable, as one `T` or an array of them. It keeps its module loaded.
/// Reads and writes come after the module's launches so far, and have happened when they return. They throw
/// `argument_error` unless they cover the whole variable.
template <detail::element T>
class global : public detail::shared_handle<detail::module_state> {
public:
    global(const detail::shared_ptr<detail::module_state>& owner, std::string_view name)
        : shared_handle{owner}, name_{name}, place_{owner->find_global(name)} {
        if (place_.bytes % sizeof(T) != 0) wrong_size(sizeof(T));
    }

    /// In elements.
    [[nodiscard]] std::size_t size() const noexcept { return place_.bytes / sizeof(T); }

    void set(const T& value) const { set(std::span<const T>{&value, 1}); }

    void set(std::initializer_list<T> values) const { set(std::span{values}); }

    void set(std::span<const T> values) const {
        if (values.size() != size()) wrong_size(values.size_bytes());
        detail::upload(place_, values.data());
    }

    [[nodiscard]] T get() const {
        if (size() != 1) wrong_size(sizeof(T));
        T value{};
        detail::download(&value, place_, true);
        return value;
    }

    [[nodiscard]] std::vector<T> to_host() const { return detail::downloaded<T>(place_, true); }

    [[nodiscard]] CUdeviceptr native_handle() const noexcept { return place_.address; }

private:
    [[noreturn]] void wrong_size(std::size_t bytes) const {
        detail::fail<argument_error>("the variable '{}' has {} bytes, not {}", name_, place_.bytes, bytes);
    }

    std::string name_;
    detail::device_span place_;
};

}  // namespace kiln
