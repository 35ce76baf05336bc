#pragma once

#include <kiln/platform/shared_library.hpp>

// Filling in function pointers from a shared library.

namespace kiln::detail {

/// Looks up the functions of a library that is useless without any one of them.
class function_binder {
public:
    /// Converts to whichever function pointer it initialises.
    struct function {
        template <class Signature>
        operator Signature*() const noexcept {
            return reinterpret_cast<Signature*>(address);
        }

        void (*address)();
    };

    explicit function_binder(shared_library library) noexcept : library_{library} {}

    [[nodiscard]] function operator()(const char* name) noexcept {
        const function found{library_.function<void (*)()>(name)};
        has_all_ = has_all_ && found.address != nullptr;
        return found;
    }

    /// Whether each function that was asked for is there.
    [[nodiscard]] bool has_all() const noexcept { return has_all_; }

private:
    shared_library library_;
    bool has_all_ = true;
};

}  // namespace kiln::detail
