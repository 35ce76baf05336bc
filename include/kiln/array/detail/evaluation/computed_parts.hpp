#pragma once

#include <kiln/codegen/graph.hpp>
#include <kiln/codegen/program.hpp>
#include <kiln/core/detail/containers/hash_map.hpp>
#include <kiln/core/detail/containers/shared_ptr.hpp>
#include <kiln/core/detail/containers/vector.hpp>
#include <kiln/driver/detail/ordering/recorder.hpp>
#include <kiln/driver/detail/storage/allocation.hpp>
#include <kiln/platform/process_wide.hpp>

#include <cstdint>
#include <mutex>

// A loop such as `e = e / sum(e)` evaluates a graph, builds on it, and evaluates that. So that each round need not
// start from the leaves, a deep graph that is evaluated again keeps the temporaries that its last kernel read.

namespace kiln::detail {

/// The nodes whose values one evaluation has in temporaries, each in row-major order.
class computed_parts {
public:
    /// No shallower graph takes more than a few kernels.
    static constexpr std::size_t least_depth = max_sources;

    [[KILN_COLD]] void note(const node& part, const allocation_ptr& temporary) {
        if (temporaries_.find(&part) == nullptr) parts_.push_back(&part);
        temporaries_[&part] = temporary;
    }

    /// A leaf with the value of `part`, or null if this evaluation has no temporary for it.
    [[nodiscard, KILN_COLD]] node_ptr find(const node& part) const {
        const weak_ptr<allocation>* const known = temporaries_.find(&part);
        const allocation_ptr memory = known != nullptr ? known->lock() : nullptr;
        if (memory == nullptr) return nullptr;
        return load_node({memory, memory->address, part.type(), row_major(part.shape())});
    }

    /// Likewise, from what an earlier evaluation kept.
    [[nodiscard, KILN_COLD]] node_ptr recall(const node& part) {
        const std::lock_guard lock{*mutex};
        const kept_value* const kept = part.kept;
        is_repeated_ = is_repeated_ || kept != nullptr;
        if (kept == nullptr || kept->memory == nullptr || kept->scope != scope_) return nullptr;
        note(part, kept->memory);
        return find(part);
    }

    /// Leaves with each part its temporary if `last` reads that, and else none.
    [[KILN_COLD]] void keep_for(const program& last) const {
        for (const node* part : parts_) {
            allocation_ptr memory;  // which ends with the old one, and releases it outside the lock
            const allocation_ptr temporary = temporaries_.find(part)->lock();
            for (const nodes::placed* source : last.sources) {
                if (is_repeated_ && source->place.memory == temporary) memory = temporary;
            }
            const std::lock_guard lock{*mutex};
            if (part->kept == nullptr) part->kept = new kept_value;
            kept_value& kept = *part->kept;
            kept.memory.swap(memory);
            kept.scope = scope_;
        }
    }

private:
    static constexpr process_wide<std::mutex, "computed_parts"> mutex{};

    /// What is captured has its value only later, and only in the same graph or body.
    std::uint64_t scope_ = recorder::current() != nullptr ? recorder::current()->level_epoch() : 0;
    bool is_repeated_ = false;
    vector<const node*> parts_;
    hash_map<const node*, weak_ptr<allocation>> temporaries_;
};

}  // namespace kiln::detail
