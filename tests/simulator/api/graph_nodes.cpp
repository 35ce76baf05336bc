#include "api/entry_point.hpp"

#include <cstdio>

// Making graphs, and looking into them. Kernels, copies, fills and host functions come only from capture.

namespace kiln::simulator {
namespace {

void create_graph(CUgraph* result, unsigned flags) {
    require_flags(flags, 0);
    required(result) = driver().graphs.add(std::make_shared<graph>());
}

graph_node& append_node(CUgraphNode* result, CUgraph handle, const CUgraphNode* after, std::size_t count,
                        graph_node node) {
    const std::shared_ptr<graph>& in = driver().graphs.at(handle);
    CUgraphNode& added = required(result);
    node.dependencies = positions_in(*in, after, count);
    in->nodes.push_back(std::move(node));
    added = handle_of(in, in->nodes.size() - 1);
    return in->nodes.back();
}

void add_empty_node(CUgraphNode* result, CUgraph handle, const CUgraphNode* after, std::size_t count) {
    append_node(result, handle, after, count, {});
}

void add_child_node(CUgraphNode* result, CUgraph handle, const CUgraphNode* after, std::size_t count, CUgraph child) {
    const graph& source = *driver().graphs.at(child);
    if (!source.conditions.empty()) fail(CUDA_ERROR_NOT_SUPPORTED, "a child graph cannot hold a conditional node");
    append_node(result, handle, after, count,
                {.type = CU_GRAPH_NODE_TYPE_GRAPH, .bodies = {std::make_shared<graph>(source.clone())}});
}

void add_record_node(CUgraphNode* result, CUgraph handle, const CUgraphNode* after, std::size_t count, CUevent point) {
    const auto milliseconds = std::make_shared<double>();
    append_node(result, handle, after, count,
                {.type = CU_GRAPH_NODE_TYPE_EVENT_RECORD,
                 .run = reading_clock(milliseconds),
                 .point = driver().events.at(point),
                 .milliseconds = milliseconds});
}

void add_wait_node(CUgraphNode* result, CUgraph handle, const CUgraphNode* after, std::size_t count, CUevent point) {
    append_node(result, handle, after, count,
                {.type = CU_GRAPH_NODE_TYPE_WAIT_EVENT, .point = driver().events.at(point)});
}

void create_condition(CUgraphConditionalHandle* result, CUgraph handle, CUcontext owner, unsigned /*at_launch*/,
                      unsigned flags) {
    if (flags != 0) lacks("conditions with a default value");
    std::ignore = driver().contexts.at(owner);
    graph& in = *driver().graphs.at(handle);
    in.conditions.push_back(required(result) = ++driver().serial);
    driver().conditions[*result] = 0;
}

void add_any_node(CUgraphNode* result, CUgraph handle, const CUgraphNode* after, const CUgraphEdgeData* edges,
                  std::size_t count, CUgraphNodeParams* parameters) {
    if (edges != nullptr) lacks("data on the edges of graphs");
    if (required(parameters).type != CU_GRAPH_NODE_TYPE_CONDITIONAL) lacks("cuGraphAddNode but for conditionals");
    CUDA_CONDITIONAL_NODE_PARAMS& given = parameters->conditional;
    const unsigned most = given.type == CU_GRAPH_COND_TYPE_WHILE ? 1 : given.type == CU_GRAPH_COND_TYPE_IF ? 2 : ~0U;
    if (given.size == 0 || given.size > most) fail(CUDA_ERROR_INVALID_VALUE, "it cannot have ", given.size, " bodies");
    if (!driver().conditions.contains(given.handle)) fail(CUDA_ERROR_INVALID_VALUE, "there is no such condition");
    graph_node& added =
        append_node(result, handle, after, count,
                    {.type = CU_GRAPH_NODE_TYPE_CONDITIONAL, .condition = given.handle, .steering = given.type});
    for (unsigned i = 0; i < given.size; ++i)
        added.body_handles.push_back(driver().graphs.add(added.bodies.emplace_back(std::make_shared<graph>())));
    given.phGraph_out = added.body_handles.data();
}

void add_edges(CUgraph handle, const CUgraphNode* from, const CUgraphNode* to, const CUgraphEdgeData* edges,
               std::size_t count) {
    if (edges != nullptr) lacks("data on the edges of graphs");
    graph& in = *driver().graphs.at(handle);
    for (std::size_t i = 0; i < count; ++i) {
        const CUgraphNode pair[] = {(&required(from))[i], (&required(to))[i]};
        const std::vector<std::size_t> ends = positions_in(in, pair, 2);
        if (ends[0] > ends[1]) lacks("an edge to a node that was added earlier");
        std::vector<std::size_t>& known = in.nodes[ends[1]].dependencies;
        if (std::ranges::count(known, ends[0]) != 0) fail(CUDA_ERROR_INVALID_VALUE, "the edge is there already");
        known.push_back(ends[0]);
    }
}

void list_nodes(CUgraph handle, CUgraphNode* nodes, std::size_t* count) {
    const std::shared_ptr<graph>& in = driver().graphs.at(handle);
    const std::size_t room = nodes != nullptr ? required(count) : 0;
    for (std::size_t i = 0; i < room; ++i) nodes[i] = i < in->nodes.size() ? handle_of(in, i) : nullptr;
    required(count) = nodes != nullptr ? std::min(room, in->nodes.size()) : in->nodes.size();
}

void get_node_type(CUgraphNode handle, CUgraphNodeType* type) {
    const node_place& place = *driver().graph_nodes.at(handle);
    required(type) = place.in.lock()->nodes[place.position].type;
}

const char* label_of(CUgraphNodeType type) {
    switch (type) {
    case CU_GRAPH_NODE_TYPE_KERNEL: return "KERNEL";
    case CU_GRAPH_NODE_TYPE_MEMCPY: return "MEMCPY";
    case CU_GRAPH_NODE_TYPE_MEMSET: return "MEMSET";
    case CU_GRAPH_NODE_TYPE_HOST: return "HOST";
    case CU_GRAPH_NODE_TYPE_GRAPH: return "GRAPH";
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT: return "EVENT_WAIT";
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD: return "EVENT_RECORD";
    case CU_GRAPH_NODE_TYPE_CONDITIONAL: return "CONDITIONAL";
    default: return "EMPTY";
    }
}

void append_dot(std::string& out, const graph& drawn, const std::string& name) {
    out += text("subgraph cluster_", name, " {\n");
    for (std::size_t i = 0; i < drawn.nodes.size(); ++i) {
        const graph_node& node = drawn.nodes[i];
        out += text(name, "_", i, " [label=\"", label_of(node.type), "\"];\n");
        for (const std::size_t from : node.dependencies) out += text(name, "_", from, " -> ", name, "_", i, ";\n");
        for (std::size_t k = 0; k < node.bodies.size(); ++k)
            append_dot(out, *node.bodies[k], text(name, "_", i, "_", k));
    }
    out += "}\n";
}

/// Gives only the type of each node, whatever the flags ask for.
void print_dot(CUgraph handle, const char* path, unsigned /*flags*/) {
    std::string out = "digraph dot {\n";
    append_dot(out, *driver().graphs.at(handle), "node");
    out += "}\n";
    std::FILE* const file = std::fopen(&required(path), "w");
    if (file == nullptr) fail(CUDA_ERROR_OPERATING_SYSTEM, "cannot open ", path);
    const bool is_written = std::fputs(out.c_str(), file) >= 0;
    if (std::fclose(file) != 0 || !is_written) fail(CUDA_ERROR_OPERATING_SYSTEM, "cannot write ", path);
}

}  // namespace

KILN_ENTRY_POINT(cuGraphCreate, 10000, "", create_graph);
KILN_ENTRY_POINT(cuGraphDestroy, 10000, "", destroy_graph);
KILN_ENTRY_POINT(cuGraphAddEmptyNode, 10000, "", add_empty_node);
KILN_ENTRY_POINT(cuGraphAddChildGraphNode, 10000, "", add_child_node);
KILN_ENTRY_POINT(cuGraphAddEventRecordNode, 11010, "", add_record_node);
KILN_ENTRY_POINT(cuGraphAddEventWaitNode, 11010, "", add_wait_node);
KILN_ENTRY_POINT(cuGraphConditionalHandleCreate, 12030, "", create_condition);
KILN_ENTRY_POINT(cuGraphAddNode, 12030, "_v2", add_any_node);
KILN_ENTRY_POINT(cuGraphAddDependencies, 12030, "_v2", add_edges);
KILN_ENTRY_POINT(cuGraphGetNodes, 10000, "", list_nodes);
KILN_ENTRY_POINT(cuGraphNodeGetType, 10000, "", get_node_type);
KILN_ENTRY_POINT(cuGraphDebugDotPrint, 11030, "", print_dot);

}  // namespace kiln::simulator
