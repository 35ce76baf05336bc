#pragma once

#include "driver/streams.hpp"

#include <cuda.h>

#include <algorithm>

namespace kiln::simulator {

struct graph;

struct graph_node {
    CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY;
    std::vector<std::size_t> dependencies = {};  ///< all earlier in the graph
    action run = {};                             ///< empty for one that only orders others, or has bodies
    CUgraphNode handle = nullptr;                ///< null until the program asks

    std::shared_ptr<event> point = {};          ///< that it records or waits for
    std::shared_ptr<double> milliseconds = {};  ///< when it last recorded that

    std::vector<std::shared_ptr<graph>> bodies = {};  ///< of a conditional, or the child graph
    std::vector<CUgraph> body_handles = {};
    CUgraphConditionalHandle condition = 0;
    CUgraphConditionalNodeType steering = CU_GRAPH_COND_TYPE_IF;
};

struct graph {
    std::vector<graph_node> nodes;
    std::vector<CUgraphConditionalHandle> conditions;

    /// Which nodes are among `last`, or come before one that is.
    [[nodiscard]] std::vector<bool> leading_to(const std::vector<std::size_t>& last) const;

    /// Shares nothing that can change with this one.
    [[nodiscard]] graph clone() const;

    /// Calls `visit` on each node, and on those in its bodies.
    void for_each_node(const std::function<void(const graph_node&)>& visit) const;

    /// Runs the nodes as they are now, in an order that keeps to the edges. As with streams, the latest node that is
    /// free goes first.
    [[nodiscard]] action program() const;
};

/// What a node's handle stands for.
struct node_place {
    std::weak_ptr<graph> in;
    std::size_t position = 0;
};

[[nodiscard]] CUgraphNode handle_of(const std::shared_ptr<graph>& in, std::size_t position);

/// Fails for a node of another graph, or one that is given twice.
[[nodiscard]] std::vector<std::size_t> positions_in(const graph& in, const CUgraphNode* nodes, std::size_t count);

/// Also ends the handles of its nodes and bodies.
void destroy_graph(CUgraph handle);

struct executable_graph {
    graph source;
    std::shared_ptr<const action> program;  ///< shared with the launches that are queued
    prerequisites last_launch = {};
};

/// A graph that streams are recording.
struct capture {
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
    word thread = 0;
    std::vector<std::shared_ptr<stream>> streams;  ///< the origin first; empty once the capture has ended
    std::shared_ptr<graph> recorded;
    CUgraph handle = nullptr;
    std::vector<std::size_t> excused = {};   ///< nodes that need not be joined to the origin
    std::vector<CUgraphNode> reported = {};  ///< what cuStreamGetCaptureInfo last pointed to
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
