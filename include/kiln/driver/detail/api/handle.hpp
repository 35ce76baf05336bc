#pragma once

#include <kiln/core/detail/containers/shared_ptr.hpp>
#include <kiln/core/errors.hpp>

#include <utility>

// The two bases that give driver objects their ownership: shared, or fixed in place.

namespace kiln::detail {

/// The base of every driver object: shared ownership of its state. Moving copies, so a handle is never empty.
template <class State>
class shared_handle {
public:
    template <class Kind>  // deduced, so that a literal 0 makes no handle
    explicit shared_handle(shared_ptr<Kind> state) noexcept : state_{std::move(state)} {}
    shared_handle(const shared_handle&) = default;
    shared_handle& operator=(const shared_handle&) = default;

    friend const shared_ptr<State>& state_of(const shared_handle& handle) noexcept { return handle.state_; }

protected:
    ~shared_handle() = default;

    [[nodiscard]] State& state() const noexcept { return *state_; }

private:
    shared_ptr<State> state_;
};

/// Whether `owner` is the only one left. If so, all that the others did with the object has happened, on any thread.
template <class T>
[[nodiscard]] bool is_sole_owner(const shared_ptr<T>& owner) noexcept {
    // The count alone orders nothing, but dropping a copy does.
    return owner.use_count() == 1 && shared_ptr<T>{owner} != nullptr;
}

/// For a foreign handle of the driver's type `type`. Throws `argument_error` if it is null.
inline void require_handle(const void* handle, const char* type) {
    if (handle == nullptr) fail<argument_error>("a null {} cannot be adopted or borrowed", type);
}

/// The base of what owns a driver resource or a place on a stack.
struct immovable {
    immovable() = default;
    immovable(const immovable&) = delete;
    immovable& operator=(const immovable&) = delete;
};

}  // namespace kiln::detail
