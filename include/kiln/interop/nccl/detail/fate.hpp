#pragma once

#include <kiln/core/detail/arithmetic.hpp>
#include <kiln/core/detail/containers/shared_ptr.hpp>
#include <kiln/driver/detail/checks/deferred_checks.hpp>
#include <kiln/driver/detail/context/context_state.hpp>

#include <atomic>
#include <cstdint>
#include <exception>
#include <utility>

// How the failure of a communicator reaches whoever reads its results.

namespace kiln::detail {

/// Whether a communicator has failed, and how. Results outlive the communicator, and keep this.
struct nccl_fate {
    static constexpr std::uint64_t none = largest_of<std::uint64_t>;

    std::exception_ptr error;                      ///< set before `first_lost`
    std::atomic<std::uint64_t> first_lost = none;  ///< the number of the first operation that did not finish
};

/// Makes a host read of an operation's result throw if the operation was cut short.
class nccl_check final : public deferred_check {
public:
    nccl_check(shared_ptr<const nccl_fate> fate, std::uint64_t number, event_ptr done_event) noexcept
        : done{std::move(done_event)}, fate_{std::move(fate)}, number_{number} {}

    [[nodiscard]] verdict find_outcome(bool wait) override {
        const context_guard guard{done->context->handle};
        if (wait) api::cuEventSynchronize(done->handle);
        if (!wait && !api::cuEventQuery.poll(done->handle)) return verdict::pending;
        return number_ < fate_->first_lost ? verdict::passed : verdict::failed;
    }

    [[noreturn]] void raise() const override { std::rethrow_exception(fate_->error); }

    const event_ptr done;

private:
    shared_ptr<const nccl_fate> fate_;
    std::uint64_t number_;
};

}  // namespace kiln::detail
