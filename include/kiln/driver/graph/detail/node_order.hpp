#pragma once

#include <kiln/core/detail/containers/hash_map.hpp>
#include <kiln/core/detail/containers/span.hpp>
#include <kiln/core/detail/containers/vector.hpp>
#include <kiln/driver/detail/context/capture_gate.hpp>
#include <kiln/driver/detail/ordering/enqueue.hpp>

#include <cstddef>
#include <utility>

// Turns the order of streams and accesses into dependencies between nodes.

namespace kiln::detail {

/// Adds the nodes that `list` lacks.
[[KILN_COLD]] inline void add_nodes(graph_nodes& list, span<const CUgraphNode> more) {
    for (CUgraphNode node : more) {
        bool is_new = true;
        for (CUgraphNode known : list) is_new = is_new && known != node;
        if (is_new) list.push_back(node);
    }
}

/// Works out a graph's edges, so that they order its operations as streams would have: each comes behind the one before
/// it on its stream, and behind those on other streams whose accesses conflict with its own.
template <class Deferred>
class node_order {
public:
    /// The operations that were sent to one stream.
    struct lane {
        stream_ptr stream;
        graph_nodes tail;  ///< what the next one comes behind
        std::size_t id;
    };

    /// Begins all lanes anew, behind `after`.
    void restart(graph_nodes after) noexcept {
        start_ = std::move(after);
        lanes_.clear();
    }

    /// Valid until the next call.
    [[nodiscard, KILN_COLD]] lane& lane_of(const stream_ptr& stream) {
        for (lane& each : lanes_) {
            if (each.stream->handle == stream->handle) return each;
        }
        return lanes_.emplace_back(lane{stream, start_, ++last_id_});
    }

    [[nodiscard]] span<const lane> lanes() const noexcept { return lanes_; }

    /// What comes behind these nodes comes behind everything since `restart`.
    [[nodiscard, KILN_COLD]] graph_nodes tails() const {
        graph_nodes all = lanes_.empty() ? start_ : graph_nodes{};
        for (const lane& each : lanes_) add_nodes(all, each.tail);
        return all;
    }

    /// The nodes that the lane's next operation must come behind.
    [[nodiscard, KILN_COLD]] graph_nodes before(const lane& on, span<const access> accesses) {
        graph_nodes nodes = on.tail;
        const auto follow = [&](const use& earlier) {
            if (earlier.node != nullptr && earlier.lane != on.id) add_nodes(nodes, {&earlier.node, 1});
        };
        for (const access& each : accesses) {
            uses& known = uses_[each.resource];
            if (each.writes && !known.reads.empty()) {
                for (const use& read : known.reads) follow(read);  // each of which came after the last write
            } else if (known.read_on(on) == nullptr) {
                follow(known.write);
            }
        }
        return nodes;
    }

    /// Makes `node` the lane's latest operation.
    [[KILN_COLD]] void note(lane& on, CUgraphNode node, span<const access> accesses) {
        on.tail = {node};
        for (const access& each : accesses) {
            uses& known = uses_[each.resource];
            if (each.writes) known.reads.clear();
            use* const latest = each.writes ? &known.write : known.read_on(on);
            (latest != nullptr ? *latest : known.reads.emplace_back()) = {on.id, node};
        }
    }

private:
    struct use {
        std::size_t lane = 0;
        CUgraphNode node = nullptr;
    };

    /// A resource's last write, and the last read since then in each lane.
    struct uses {
        use write;
        vector<use> reads;

        [[nodiscard]] use* read_on(const lane& on) noexcept {
            for (use& read : reads) {
                if (read.lane == on.id) return &read;
            }
            return nullptr;
        }
    };

    graph_nodes start_;
    vector<lane> lanes_;
    std::size_t last_id_ = 0;
    hash_map<const tracked_resource*, uses> uses_;
};

}  // namespace kiln::detail
