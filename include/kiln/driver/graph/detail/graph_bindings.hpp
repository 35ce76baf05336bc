#pragma once

#include <kiln/core/detail/containers/hash_map.hpp>
#include <kiln/core/detail/containers/shared_ptr.hpp>
#include <kiln/core/detail/containers/span.hpp>
#include <kiln/core/detail/containers/vector.hpp>
#include <kiln/driver/detail/ordering/access.hpp>
#include <kiln/driver/detail/storage/array_binding.hpp>

#include <mutex>
#include <utility>

// Checks, at a graph's launch, that its arrays still have the storage that was captured.

namespace kiln::detail {

/// The arrays that a graph's work named, each with the storage that the graph uses for it. A launch is refused if one
/// has other storage by now, since the graph would read or write what the program no longer means by that name.
///
/// A program that captures both ways round knows that, so two cases are allowed. One graph may have used an array with
/// several storages, of which it has one now. And a graph may have a partner that fits the arrays as they are. In a
/// ping-pong, that uses the same storage, and writes one of those that were swapped, as this does. In double buffering,
/// it names just the same arrays.
template <class Deferred>
class graph_bindings : immovable {
public:
    [[KILN_COLD]] graph_bindings() = default;
    [[KILN_COLD]] ~graph_bindings() {
        if (!is_listed_) return;
        const std::lock_guard lock{*tracking};
        (previous_ != nullptr ? previous_->next_ : *first_listed) = next_;
        if (next_ != nullptr) next_->previous_ = previous_;
    }

    [[KILN_COLD]] void add(const array_binding& binding) {
        const array_tracker*& latest = uses_[binding.storage].latest;
        if (binding.array != nullptr && latest == binding.array.get()) return;
        bindings_.push_back(binding);
        latest = binding.array.get();
    }

    [[KILN_COLD]] void include(const graph_bindings& child) {
        for (const array_binding& each : child.bindings_)
            add(child.allows_swaps_ ? array_binding{nullptr, each.storage} : each);
    }

    void allow_swaps() noexcept { allows_swaps_ = true; }

    /// The graph is complete, and so can be another's partner.
    [[KILN_COLD]] void publish(span<const access> accesses) noexcept {
        for (const access& each : accesses) {
            if (use* const known = uses_.find(each.resource)) known->writes = each.writes;
        }
        const std::lock_guard lock{*tracking};
        next_ = std::exchange(*first_listed, this);
        if (next_ != nullptr) next_->previous_ = this;
        is_listed_ = true;
    }

    /// Throws `argument_error` unless the graph may be launched.
    void check() const {
        for (const array_binding& each : bindings_) {
            if (each.holds()) continue;
            if (is_excused()) return;
            refuse_other_storage("this graph", "capture the work again, as graph::update does");
        }
    }

private:
    struct use {
        const array_tracker* latest = nullptr;  // of the last binding
        bool writes = false;
    };

    static constexpr process_wide<graph_bindings*, "graph_bindings"> first_listed{};

    [[nodiscard, KILN_COLD]] bool is_excused() const {
        const std::lock_guard lock{*tracking};
        vector<const array_binding*> swapped;
        for (const array_binding& each : bindings_) {
            if (each.holds_under_lock() || has_alternative(each)) continue;
            if (each.storage->is_replaced) return false;
            swapped.push_back(&each);
        }
        if (swapped.empty() || allows_swaps_) return true;
        for (const graph_bindings* other = *first_listed; other != nullptr; other = other->next_) {
            if (is_partner(*other, swapped) || is_twin(*other)) return true;
        }
        return false;
    }

    /// Whether the graph also named that array while it had the storage that it has now.
    [[nodiscard]] bool has_alternative(const array_binding& binding) const noexcept {
        for (const array_binding& each : bindings_) {
            if (each.array != nullptr && each.array == binding.array && each.holds_under_lock()) return true;
        }
        return false;
    }

    [[nodiscard]] bool is_partner(const graph_bindings& other,
                                  span<const array_binding* const> swapped) const noexcept {
        bool both_write = false;
        for (const array_binding* mine : swapped) {
            const use* const theirs = other.use_of(mine->array->latest());
            if (theirs == nullptr || other.uses_.find(mine->storage) == nullptr) return false;
            both_write = both_write || (theirs->writes && uses_.find(mine->storage)->writes);
        }
        return both_write;
    }

    [[nodiscard]] bool is_twin(const graph_bindings& other) const noexcept {
        if (other.bindings_.size() != bindings_.size()) return false;
        for (const array_binding& mine : bindings_) {
            if (mine.array == nullptr || mine.array->latest().storage == nullptr) continue;
            const use* const theirs = other.use_of(mine.array->latest());
            if (theirs == nullptr || theirs->writes != uses_.find(mine.storage)->writes) return false;
        }
        return true;
    }

    /// Null unless the graph named `array` while that had the storage that it has now.
    [[nodiscard]] const use* use_of(const array_tracker& array) const noexcept {
        for (const array_binding& each : bindings_) {
            if (each.storage == array.storage && each.array != nullptr && &each.array->latest() == &array)
                return uses_.find(each.storage);
        }
        return nullptr;
    }

    vector<array_binding> bindings_;
    hash_map<const tracked_resource*, use> uses_;
    bool allows_swaps_ = false;
    bool is_listed_ = false;
    graph_bindings* previous_ = nullptr;
    graph_bindings* next_ = nullptr;
};

}  // namespace kiln::detail
