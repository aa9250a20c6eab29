// Graphs, made node by node or by capturing streams.
#include <map>
#include <set>

#include "api.h"

// Its nodes come after those that they depend on.
struct CUgraphExec_st {
    struct Node { cudaGraphNode_t original; Operation operation; std::vector<size_t> after; u32 chain; };
    std::vector<Node> nodes;
    Pending last_launch;
};

cudaGraphNode_t add_node(cudaGraph_t graph, Operation operation, std::vector<cudaGraphNode_t> after) {
    return graph->nodes.emplace_back(new CUgraphNode_st{std::move(operation), std::move(after), graph}).get();
}

static std::vector<CUgraphExec_st::Node> in_order(cudaGraph_t graph) {
    std::vector<CUgraphExec_st::Node> nodes;
    std::map<cudaGraphNode_t, size_t> places;
    std::function<size_t(cudaGraphNode_t)> place = [&](cudaGraphNode_t node) {
        if (auto [found, is_new] = places.try_emplace(node, SIZE_MAX); !is_new)
            return require(found->second != SIZE_MAX, cudaErrorInvalidValue, "the graph has a cycle"), found->second;
        std::vector<size_t> after;
        for (cudaGraphNode_t each : node->after) after.push_back(place(each));
        nodes.push_back({node, node->operation, after, new_chain()});
        return places[node] = nodes.size() - 1;
    };
    for (auto& node : graph->nodes) place(node.get());
    return nodes;
}

// Returns a node that follows them all.
static cudaGraphNode_t add_copies(cudaGraph_t graph, const std::vector<CUgraphExec_st::Node>& nodes, const std::vector<cudaGraphNode_t>& after, bool joins) {
    std::vector<cudaGraphNode_t> made;
    for (auto& node : nodes) {
        made.push_back(add_node(graph, node.operation, after));
        for (size_t index : node.after) made.back()->after.push_back(made[index]);
    }
    made.insert(made.end(), after.begin(), after.end());
    return joins ? add_node(graph, {[] {}}, made) : nullptr;
}

static void launch_graph(CUgraphExec_st& graph, cudaStream_t stream) {
    if (auto& [capturing, last] = stream_for(stream).capture; capturing) return void(last = {add_copies(capturing, graph.nodes, last, true)});
    Pending start = enqueue(stream, {[] {}}, {graph.last_launch});
    std::vector<Pending> works;
    for (auto& node : graph.nodes) {
        std::vector<Pending> after = {start};
        for (size_t index : node.after) after.push_back(works[index]);
        if (node.operation.type != cudaGraphNodeTypeKernel || ALL_AGREE(allows_launch())) works.push_back(queue_work(node.operation, node.chain, after, nullptr));
        else works.push_back(queue_work({[] {}}, node.chain, after, nullptr));
    }
    graph.last_launch = enqueue(stream, {[] {}}, works);
}

static void begin_capture(CUstream_st& stream) {
    require(stream.number, cudaErrorStreamCaptureUnsupported, "the default stream cannot be captured");
    require(!stream.capture.graph, cudaErrorIllegalState, "the stream is already being captured");
    stream.capture = {new CUgraph_st}, stream.began_capture = true;
}

static cudaGraph_t end_capture(CUstream_st& origin) {
    require(std::exchange(origin.began_capture, false), cudaErrorIllegalState, "no capture began in this stream");
    auto [graph, unvisited] = origin.capture;
    for (cudaStream_t stream : streams)
        if (stream->capture.graph == graph) stream->capture = {};
    std::set<cudaGraphNode_t> joined;
    while (!unvisited.empty()) {
        cudaGraphNode_t node = unvisited.back();
        unvisited.pop_back();
        if (joined.insert(node).second) unvisited.insert(unvisited.end(), node->after.begin(), node->after.end());
    }
    require(joined.size() == graph->nodes.size(), cudaErrorStreamCaptureUnjoined, "another stream's captured work was never joined back with an event");
    return graph;
}

static void list_nodes(cudaGraph_t graph, cudaGraphNode_t* nodes, size_t* count, bool only_roots) {
    size_t found = 0;
    for (auto& node : graph->nodes)
        if (!(only_roots && !node->after.empty()) && (!nodes || found < *count) && ++found && nodes) nodes[found - 1] = node.get();
    *count = found;
}

static Operation& operation_in(cudaGraphExec_t graph, cudaGraphNode_t original) {
    for (auto& node : graph->nodes)
        if (node.original == original) return node.operation;
    fail(cudaErrorInvalidValue, "the node is not of the graph that was instantiated");
}

// A program finds out in this way whether it must instantiate anew, so a refusal is no fault.
static cudaError_t update_graph(cudaGraphExec_t target, cudaGraph_t graph, cudaGraphExecUpdateResultInfo& info) {
    auto nodes = in_order(graph);
    auto is_alike = [](auto& a, auto& b) { return a.after == b.after && a.operation.type == b.operation.type; };
    bool fits = std::equal(nodes.begin(), nodes.end(), target->nodes.begin(), target->nodes.end(), is_alike);
    info = {fits ? cudaGraphExecUpdateSuccess : cudaGraphExecUpdateErrorTopologyChanged};
    for (size_t index = 0; fits && index < nodes.size(); index++) target->nodes[index].operation = nodes[index].operation;
    return fits ? cudaSuccess : throw cudaErrorGraphExecUpdateFailure;
}

static Operation host_call(cudaHostNodeParams given) { return has_host_functions = true, Operation{[=] { given.fn(given.userData); }, cudaGraphNodeTypeHost}; }

static Operation copy_of(void* to, const void* from, size_t size, cudaMemcpyKind kind) {
    return copy_of({nullptr, {}, {const_cast<void*>(from), size}, nullptr, {}, {to, size}, {size, 1, 1}, kind});
}

#define ADD_NODE(kind, operation, ...) \
    cudaError_t cudaGraphAdd##kind(cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* after, size_t count, ##__VA_ARGS__) \
        API(*node = add_node(graph, operation, {after, after + count}))
#define NODE_WITH(kind, Parameters, operation_of)                                                                            \
    ADD_NODE(kind##Node, operation_of(*given), const Parameters* given)                                                      \
    cudaError_t cudaGraph##kind##NodeSetParams(cudaGraphNode_t node, const Parameters* given) API(node->operation = operation_of(*given)) \
    cudaError_t cudaGraphExec##kind##NodeSetParams(cudaGraphExec_t graph, cudaGraphNode_t node, const Parameters* given)     \
        API(operation_in(graph, node) = operation_of(*given))

NODE_WITH(Kernel, cudaKernelNodeParams, launch_of)
NODE_WITH(Memcpy, cudaMemcpy3DParms, copy_of)
NODE_WITH(Memset, cudaMemsetParams, fill_of)
NODE_WITH(Host, cudaHostNodeParams, host_call)
ADD_NODE(MemcpyNode1D, copy_of(to, from, size, kind), void* to, const void* from, size_t size, cudaMemcpyKind kind)
ADD_NODE(EmptyNode, {[] {}})
ADD_NODE(MemAllocNode, (given->dptr = allocate_for_graph(given->bytesize), Operation{[] {}, cudaGraphNodeTypeMemAlloc}), cudaMemAllocNodeParams* given)
ADD_NODE(MemFreeNode, (Operation{[] {}, cudaGraphNodeTypeMemFree}), void*)

cudaError_t cudaGraphAddChildGraphNode(cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* after, size_t count, cudaGraph_t child)
    API(*node = add_copies(graph, in_order(child), {after, after + count}, true))
cudaError_t cudaGraphCreate(cudaGraph_t* graph, unsigned) API(*graph = new CUgraph_st)
cudaError_t cudaGraphDestroy(cudaGraph_t graph) API(delete graph)
cudaError_t cudaGraphClone(cudaGraph_t* clone, cudaGraph_t graph) API(add_copies(*clone = new CUgraph_st, in_order(graph), {}, false))
cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t* nodes, size_t* count) API(list_nodes(graph, nodes, count, false))
cudaError_t cudaGraphGetRootNodes(cudaGraph_t graph, cudaGraphNode_t* nodes, size_t* count) API(list_nodes(graph, nodes, count, true))
cudaError_t cudaGraphNodeGetType(cudaGraphNode_t node, cudaGraphNodeType* type) API(*type = node->operation.type)
cudaError_t cudaGraphInstantiate(cudaGraphExec_t* made, cudaGraph_t graph, unsigned long long)
    API(require(graph, cudaErrorInvalidValue, "the graph is null"); *made = new CUgraphExec_st{in_order(graph)})
cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* made, cudaGraph_t graph, unsigned long long flags) { return cudaGraphInstantiate(made, graph, flags); }
cudaError_t cudaGraphExecUpdate(cudaGraphExec_t target, cudaGraph_t graph, cudaGraphExecUpdateResultInfo* info) API(update_graph(target, graph, *info))
cudaError_t cudaGraphLaunch(cudaGraphExec_t graph, cudaStream_t stream) API(require(graph, cudaErrorInvalidValue, "the graph is null"); launch_graph(*graph, stream))
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graph) API(delete graph)
cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode) API(begin_capture(stream_for(stream)))
cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) API(*graph = nullptr; *graph = end_capture(stream_for(stream)))
cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status)
    API(*status = stream_for(stream).capture.graph ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone)

#if CUDART_VERSION >= 13000
#define EDGE_DATA const cudaGraphEdgeData*,
#else
#define EDGE_DATA
#endif
cudaError_t cudaGraphAddDependencies(cudaGraph_t, const cudaGraphNode_t* from, const cudaGraphNode_t* to, EDGE_DATA size_t count)
    API(while (count--) to[count]->after.push_back(from[count]))
