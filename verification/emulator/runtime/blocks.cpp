// Brings blocks onto the device in order, and takes them off when their threads have ended.
#include <algorithm>
#include <cstring>

#include "machine.h"

Grid grid;
const Launch* running;
std::vector<Cluster*> resident_clusters;

static u64 next_cluster, cluster_count, usual_clusters, most_clusters;
static std::vector<Cluster*> spare_clusters;  // Allocating anew would take longer than most kernels.

u32 blocks_per_multiprocessor(const Function& kernel, u32 threads, u32 dynamic_shared) {
    u32 warps = (threads + 31) / 32, registers = (std::max(kernel.registers, 1u) + 7) / 8 * 8;
    if (!warps) return 0;
    u32 shared = kernel.shared_bytes + dynamic_shared + 1024;  // The driver keeps 1 KB of each.
    return std::min({BLOCKS_PER_SM, THREADS_PER_SM / 32 / warps, SHARED_PER_SM / shared,
                     REGISTERS_PER_SM / (registers * 32 * warps)});
}

static Triple unflattened(u64 index, Triple size) {
    return {u32(index % size.x), u32(index / size.x % size.y), u32(index / size.x / size.y)};
}

static void fill(Block& block) {
    const Function& kernel = *running->kernel;
    u32 threads = volume(grid.ntid), frame_words = (kernel.frame_bytes + 15) / 16 * 2;
    block.live = threads;
    block.busy_barriers = 0;
    block.lanes.assign(threads, Lane{});
    block.warps.assign((threads + 31) / 32, Warp{});
    block.frames.assign(u64(threads) * frame_words, 0);
    block.shared.assign((kernel.shared_bytes + grid.dynamic_smem_size) / 8 + 1, POISON * 0x0101010101010101ull);
    Triple tid = {};
    for (u32 index = 0; index < threads; index++) {
        Lane& lane = block.lanes[index];
        Warp& warp = block.warps[index / 32];
        lane.frame = reinterpret_cast<Frame*>(&block.frames[u64(index) * frame_words]);
        lane.frame->function = &kernel;
        if (kernel.local.size) memset(reinterpret_cast<u8*>(lane.frame) + kernel.local.offset, POISON, kernel.local.size);
        lane.site = kernel.entry;
        lane.laneid = index % 32, lane.warpid = index / 32, lane.tid = tid;
        lane.position = lane.block = &block;
        lane.warp = &warp;
        warp.lanes = &lane - lane.laneid;
        warp.live |= 1u << lane.laneid;
        wake(lane);
        if (++tid.x == grid.ntid.x && (tid.x = 0, ++tid.y == grid.ntid.y)) tid.y = 0, tid.z++;
    }
    NOTIFY(on_block(block));
}

bool admit_cluster() {
    if (next_cluster == cluster_count || resident_clusters.size() >= most_clusters) return false;
    if (spare_clusters.empty()) spare_clusters.push_back(new Cluster);
    Cluster& cluster = *resident_clusters.emplace_back(spare_clusters.back());
    spare_clusters.pop_back();
    cluster.blocks.resize(grid.cluster_nctarank);
    cluster.copies.clear();
    cluster.live = grid.cluster_nctarank * volume(grid.ntid);
    cluster.arrived = 0;
    Triple id = unflattened(next_cluster, grid.nclusterid), size = grid.cluster_nctaid;
    for (u32 rank = 0; rank < grid.cluster_nctarank; rank++) {
        Block& block = cluster.blocks[rank];
        Triple within = unflattened(rank, size);
        Triple ctaid = {id.x * size.x + within.x, id.y * size.y + within.y, id.z * size.z + within.z};
        u32 multiprocessor = (next_cluster * grid.cluster_nctarank + rank) % MULTIPROCESSORS;
        static_cast<Position&>(block) = {ctaid, id, within, rank, multiprocessor};
        block.cluster = &cluster;
        fill(block);
    }
    next_cluster++;
    return true;
}

void retire_clusters() {
    auto ended = std::stable_partition(resident_clusters.begin(), resident_clusters.end(), [](Cluster* each) { return each->live; });
    spare_clusters.insert(spare_clusters.end(), ended, resident_clusters.end());
    resident_clusters.erase(ended, resident_clusters.end());
    while (resident_clusters.size() < usual_clusters && admit_cluster()) {}
}

void begin_grid(const Launch& launch) {
    running = &launch;
    grid = launch.grid;
    grid.parameters = launch.parameters.data();
    u32 blocks = blocks_per_multiprocessor(*launch.kernel, volume(grid.ntid), grid.dynamic_smem_size);
    next_cluster = 0;
    cluster_count = u64(grid.nclusterid.x) * grid.nclusterid.y * grid.nclusterid.z;
    most_clusters = H100_MULTIPROCESSORS * blocks / grid.cluster_nctarank;
    usual_clusters = launch.cooperative ? most_clusters : std::max(2u, MULTIPROCESSORS * blocks / grid.cluster_nctarank);
    retire_clusters();
}
