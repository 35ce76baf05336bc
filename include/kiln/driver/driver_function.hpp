#pragma once

#include <kiln/driver/context.hpp>

#include <optional>

// `KILN_DRIVER`, the way to the driver calls that kiln does not wrap.

namespace kiln {

template <class Pointer>
class driver_function;

/// A function of the driver, as `KILN_DRIVER` gives it. It runs with `context::current()`, or the context given to
/// `in`, current on the thread, so it must not be one that changes the current context. kiln neither orders the work
/// that it queues nor keeps memory alive for that. Each call throws `unavailable_error` if the driver lacks the
/// function.
template <class... Parameters>
class driver_function<CUresult(CUDAAPI*)(Parameters...)> {
public:
    explicit driver_function(detail::entry_point<CUresult(CUDAAPI*)(Parameters...)>& entry) noexcept : entry_{&entry} {}

    /// The same function, to be run in `where`.
    [[nodiscard]] driver_function in(const context& where) const noexcept {
        driver_function bound = *this;
        bound.context_ = where;
        return bound;
    }

    /// Throws `driver_error` if the call fails.
    void operator()(Parameters... arguments) const { entry_->check(attempt(arguments...)); }

    /// Returns the driver's code.
    [[nodiscard]] CUresult attempt(Parameters... arguments) const {
        const detail::context_guard guard{context_handle()};
        return entry_->attempt(arguments...);
    }

private:
    [[nodiscard]] CUcontext context_handle() const {
        if (context_) return context_->native_handle();
        // Unlike `context::current()`, this also names a context that is ending.
        if (detail::scoped_stream != nullptr) return (*detail::scoped_stream)->context->handle;
        return context::current().native_handle();
    }

    detail::entry_point<CUresult(CUDAAPI*)(Parameters...)>* entry_;
    std::optional<context> context_;
};

}  // namespace kiln

#define KILN_DETAIL_QUOTE(symbol) #symbol

/// Any function that the toolkit's headers declare, with no link flag: `KILN_DRIVER(cuMemGetInfo)(&free, &total)`. The
/// headers' macros choose among its versions, and kiln loads the very symbol that a linker would, so the signature
/// fits.
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name
#define KILN_DRIVER(function)                                                                                          \
    ([] {                                                                                                              \
        static constinit ::kiln::detail::entry_point<decltype(&::function)> entry{                                     \
            KILN_DETAIL_QUOTE(function), ::kiln::detail::driver_library::by_symbol};                                   \
        return ::kiln::driver_function<decltype(&::function)>{entry};                                                  \
    }())
// NOLINTEND(bugprone-macro-parentheses)
