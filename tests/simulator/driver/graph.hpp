#pragma once

#include "driver/streams.hpp"

#include <algorithm>

namespace kiln::simulator {

struct graph_node {
    CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY;
    std::vector<std::size_t> dependencies;  ///< all earlier in the graph
    action run;
};

struct graph {
    std::vector<graph_node> nodes;

    /// Which nodes are among `last`, or come before one that is.
    [[nodiscard]] std::vector<bool> leading_to(const std::vector<std::size_t>& last) const {
        std::vector<bool> leads(nodes.size());
        for (const std::size_t node : last) leads[node] = true;
        for (std::size_t node = nodes.size(); node-- > 0;) {
            if (!leads[node]) continue;
            for (const std::size_t earlier : nodes[node].dependencies) leads[earlier] = true;
        }
        return leads;
    }

    /// The actions in an order that keeps to the edges. As with streams, the latest node that is free goes first.
    [[nodiscard]] std::vector<action> schedule() const {
        std::vector<std::vector<std::size_t>> dependents(nodes.size());
        std::vector<std::size_t> waits_left(nodes.size());
        std::vector<std::size_t> ready;
        for (std::size_t node = 0; node < nodes.size(); ++node) {
            waits_left[node] = nodes[node].dependencies.size();
            for (const std::size_t earlier : nodes[node].dependencies) dependents[earlier].push_back(node);
            if (waits_left[node] == 0) ready.push_back(node);
        }
        std::vector<action> order;
        while (!ready.empty()) {
            const std::size_t node = *std::ranges::max_element(ready);
            std::erase(ready, node);
            order.push_back(nodes[node].run);
            for (const std::size_t later : dependents[node]) {
                if (--waits_left[later] == 0) ready.push_back(later);
            }
        }
        return order;
    }
};

struct executable_graph {
    graph source;
    std::shared_ptr<const std::vector<action>> order;  ///< shared with the launches that are queued
    prerequisites last_launch = {};
};

/// A graph that streams are recording.
struct capture {
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
    word thread = 0;
    std::vector<std::shared_ptr<stream>> streams;  ///< the origin first; empty once the capture has ended
    graph recorded = {};
    bool is_invalidated = false;

    /// Fails for a call that is illegal during capture, which spoils the capture too.
    [[noreturn]] void invalidate(CUresult code, std::string_view reason) {
        is_invalidated = true;
        fail(code, reason);
    }

    void require_valid() const {
        if (is_invalidated) fail(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, "an earlier illegal call spoilt the capture");
    }
};

}  // namespace kiln::simulator
