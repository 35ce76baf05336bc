#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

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
class deferred_checks {
public:
    [[nodiscard]] bool empty() const noexcept { return checks_.empty(); }

    [[gnu::cold]] void add(const std::shared_ptr<deferred_check>& check) {
        for (const auto& known : checks_) {
            if (known == check) return;
        }
        drop_settled();
        checks_.push_back(check);
    }

    [[gnu::cold]] void add_all(const deferred_checks& others) {
        for (const auto& check : others.checks_) add(check);
    }

    /// Waits for each, and throws the error of the first that failed.
    void verify() const {
        for (const auto& check : checks_) {
            if (check->outcome(true) == deferred_check::verdict::failed) check->raise();
        }
    }

private:
    /// A loop that never reads its result runs at most this many checks ahead of the device.
    static constexpr std::size_t most_pending = 32;

    /// Forgets the oldest checks that have passed. After a failure it keeps that one, which says all that there is to
    /// say.
    [[gnu::cold]] void drop_settled() {
        while (!checks_.empty()) {
            const auto outcome = checks_.front()->outcome(checks_.size() >= most_pending);
            if (outcome == deferred_check::verdict::failed) checks_.erase(checks_.begin() + 1, checks_.end());
            if (outcome != deferred_check::verdict::passed) return;
            checks_.erase(checks_.begin());
        }
    }

    std::vector<std::shared_ptr<deferred_check>> checks_;
};

}  // namespace kiln::detail
