#include "driver/graph.hpp"

#include "driver/state.hpp"

namespace kiln::simulator {
namespace {

action action_of(const graph_node& node) {
    if (node.bodies.empty()) return node.run;
    if (node.type == CU_GRAPH_NODE_TYPE_GRAPH) return node.bodies.front()->program();
    std::vector<action> bodies(node.bodies.size());
    std::ranges::transform(node.bodies, bodies.begin(), [](const auto& body) { return body->program(); });
    return [bodies, condition = node.condition, steering = node.steering](const operation& running) {
        const unsigned& value = driver().conditions.at(condition);
        if (steering == CU_GRAPH_COND_TYPE_WHILE) {
            while (value != 0) bodies.front()(running);
            return;
        }
        const std::size_t chosen = steering == CU_GRAPH_COND_TYPE_IF ? static_cast<unsigned>(value == 0) : value;
        if (chosen < bodies.size()) bodies[chosen](running);
    };
}

}  // namespace

std::vector<bool> graph::leading_to(const std::vector<std::size_t>& last) const {
    std::vector<bool> leads(nodes.size());
    for (const std::size_t node : last) leads[node] = true;
    for (std::size_t node = nodes.size(); node-- > 0;) {
        if (!leads[node]) continue;
        for (const std::size_t earlier : nodes[node].dependencies) leads[earlier] = true;
    }
    return leads;
}

graph graph::clone() const {
    graph copy = *this;
    for (graph_node& node : copy.nodes) {
        node.handle = nullptr;
        node.body_handles.clear();
        for (std::shared_ptr<graph>& body : node.bodies) body = std::make_shared<graph>(body->clone());
    }
    return copy;
}

void graph::for_each_node(const std::function<void(const graph_node&)>& visit) const {
    for (const graph_node& node : nodes) {
        visit(node);
        for (const auto& body : node.bodies) body->for_each_node(visit);
    }
}

action graph::program() const {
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
        if (action next = action_of(nodes[node])) order.push_back(std::move(next));
        for (const std::size_t later : dependents[node]) {
            if (--waits_left[later] == 0) ready.push_back(later);
        }
    }
    return [order = std::move(order)](const operation& running) {
        for (const action& node : order) node(running);
    };
}

CUgraphNode handle_of(const std::shared_ptr<graph>& in, std::size_t position) {
    CUgraphNode& handle = in->nodes[position].handle;
    if (handle == nullptr) handle = driver().graph_nodes.add(std::make_shared<node_place>(node_place{in, position}));
    return handle;
}

std::vector<std::size_t> positions_in(const graph& in, const CUgraphNode* nodes, std::size_t count) {
    if (nodes == nullptr && count != 0) fail(CUDA_ERROR_INVALID_VALUE, "the list of nodes is null");
    std::vector<std::size_t> positions;
    for (CUgraphNode handle : std::span{nodes, count}) {
        const node_place& place = *driver().graph_nodes.at(handle);
        if (place.in.lock().get() != &in) fail(CUDA_ERROR_INVALID_VALUE, "a node belongs to another graph");
        if (std::ranges::count(positions, place.position) != 0) fail(CUDA_ERROR_INVALID_VALUE, "a node is given twice");
        positions.push_back(place.position);
    }
    return positions;
}

void destroy_graph(CUgraph handle) {
    const std::shared_ptr<graph> destroyed = driver().graphs.remove(handle);
    for (const graph_node& node : destroyed->nodes) {
        if (node.handle != nullptr) driver().graph_nodes.remove(node.handle);
        for (CUgraph body : node.body_handles) destroy_graph(body);
    }
}

}  // namespace kiln::simulator
