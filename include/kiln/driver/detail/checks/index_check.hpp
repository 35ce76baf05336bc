#pragma once

#include <kiln/driver/detail/checks/check_flow.hpp>
#include <kiln/driver/detail/checks/report_pool.hpp>
#include <kiln/driver/detail/ordering/enqueue.hpp>

#include <cstdint>

// The deferred check for indices out of range.

namespace kiln::detail {

/// The range checks of one launch, which writes this as a resource.
class index_check final : public tracked_resource, public deferred_check {
public:
    [[KILN_COLD]] explicit index_check(const context_ptr& in) : tracked_resource{in} {
        const context_guard guard{context->handle};
        context->retired.collect();
        report_ = context->reports.take();
        own_check = this;
        checker = passing_checks();
        uses.expect_waits();
    }
    ~index_check() { retire_alone(*this, report_pool::give_back, report_); }

    /// For the kernel: host and device share one address space.
    [[nodiscard]] std::uint64_t report_address() const noexcept { return reinterpret_cast<std::uintptr_t>(report_); }

    [[nodiscard]] bool has_visibly_failed() const noexcept override { return report_->failed != 0; }

private:
    [[nodiscard, KILN_COLD]] verdict find_outcome(bool wait) override {
        if (!uses.has_ended(wait)) return verdict::pending;
        return has_visibly_failed() ? verdict::failed : verdict::passed;
    }

    [[noreturn]] void raise() const override { report_->raise(); }

    index_report* report_ = nullptr;
};

/// How a kernel comes by a report. It is reached through the operations that need one, so that a program without them
/// does not compile it.
struct reporting {
    /// The address for the next kernel, which must write `check`. A capture sees to that itself, and leaves it null.
    std::uint64_t (*new_report)(const context_ptr&, shared_ptr<tracked_resource>& check);
};

[[nodiscard, KILN_COLD]] KILN_BOUNDARY std::uint64_t new_report(const context_ptr& context,
                                                                shared_ptr<tracked_resource>& check) {
    if (recorder* const capture = active_recorder()) return capture->new_report(context);
    const auto made = make_owned<index_check>(context);
    check = made;
    return made->report_address();
}

inline constexpr reporting to_host_reads{new_report};

}  // namespace kiln::detail
