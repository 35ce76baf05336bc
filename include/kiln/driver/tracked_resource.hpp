#pragma once

#include <kiln/core/read_watch.hpp>
#include <kiln/core/shared_ptr.hpp>
#include <kiln/core/span.hpp>
#include <kiln/driver/context_state.hpp>
#include <kiln/driver/deferred_checks.hpp>
#include <kiln/driver/usage.hpp>

#include <atomic>
#include <cstddef>
#include <mutex>
#include <utility>

namespace kiln::detail {

struct access;

/// Gives the same accesses, and as many to each other resource that has some of the same bytes. `storage` owns them.
using alias_finder = span<access> (*)(span<access>, shared_ptr<void>& storage);

/// Anything that queued work can read or write. It is made by `make_owned`, so that a graph can come to own it.
struct tracked_resource : enable_shared_from_this<tracked_resource> {
    explicit tracked_resource(context_ptr in) noexcept : context{std::move(in)} {}

    const context_ptr context;
    std::size_t bytes = 0;
    usage uses;
    watch_list readers;
    deferred_checks checks;                            ///< under the lock of `uses`
    deferred_check* own_check = nullptr;               ///< itself, if it is a check that the work writing it makes
    std::atomic<alias_finder> find_aliases = nullptr;  ///< set once another block has had some of the same bytes

    /// After a host read of that many bytes: throws what the work behind the contents found wrong. A read of
    /// everything settles the matter, and a read of a part leaves it for the others.
    [[KILN_UNHURRIED]] void verify(std::size_t read) {
        std::unique_lock lock{uses.mutex};
        const deferred_checks made = read < bytes ? checks : std::exchange(checks, {});
        lock.unlock();
        made.verify();
    }
};

}  // namespace kiln::detail
