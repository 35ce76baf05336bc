#pragma once

#include <kiln/core/shared_ptr.hpp>
#include <kiln/core/span.hpp>
#include <kiln/core/vector.hpp>

#include <cstddef>
#include <cstdint>

namespace kiln::detail {

/// A check that a queued kernel makes on device data.
class deferred_check {
public:
    enum class verdict : std::uint8_t { pending, passed, failed };

    [[nodiscard]] virtual verdict outcome(bool wait) = 0;
    [[noreturn]] virtual void raise() const = 0;

protected:
    ~deferred_check() = default;
};

/// The checks that a resource's contents depend on. They pass from what an operation touches to what it writes, so an
/// error surfaces at the host read of a result made from bad data, and at no other.
///
/// A list is never changed, only replaced. So copies share it, and cannot fail.
class deferred_checks {
public:
    [[nodiscard]] bool empty() const noexcept { return checks_ == nullptr; }

    [[KILN_COLD]] void add(const shared_ptr<deferred_check>& check) {
        for (const auto& known : all()) {
            if (known == check) return;
        }
        const auto longer = make_counted<list>(without_settled());
        longer->push_back(check);
        checks_ = longer;
    }

    [[KILN_COLD]] void add_all(const deferred_checks& others) {
        if (empty()) checks_ = others.checks_;
        if (checks_ == others.checks_) return;
        for (const auto& check : others.all()) add(check);
    }

    /// Waits for each, and throws the error of the first that failed.
    void verify() const {
        for (const auto& check : all()) {
            if (check->outcome(true) == deferred_check::verdict::failed) check->raise();
        }
    }

private:
    using list = vector<shared_ptr<deferred_check>>;
    using items = span<const shared_ptr<deferred_check>>;

    /// A loop that never reads its result runs at most this many checks ahead of the device.
    static constexpr std::size_t most_pending = 32;

    [[nodiscard]] items all() const noexcept { return empty() ? items{} : items{*checks_}; }

    /// Leaves out the oldest checks that have passed. After a failure it keeps that one, which says all that there is
    /// to say.
    [[nodiscard, KILN_COLD]] items without_settled() const {
        items rest = all();
        for (; !rest.empty(); rest = rest.subspan(1)) {
            const auto outcome = rest.front()->outcome(rest.size() >= most_pending);
            if (outcome == deferred_check::verdict::failed) return rest.first(1);
            if (outcome == deferred_check::verdict::pending) break;
        }
        return rest;
    }

    shared_ptr<const list> checks_;  // null rather than empty
};

}  // namespace kiln::detail
