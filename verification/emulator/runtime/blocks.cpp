// Brings blocks onto the device in order, and takes them off when their threads have ended.
#include <algorithm>
#include <cstring>

#include "machine.h"

Grid grid;
const Launch* running;
const Function* running_kernel;  // It outlives its launch, so another thread may read it.
std::vector<Cluster*> resident_clusters;
std::vector<u64> sampled_clusters;
u64 launches, started_clusters;
u32 block_bits, shared_stride, read_keys;
SharedWindow shared_windows[1 << (32 - SHARED_SLOT_SHIFT)];  // Those of other blocks stay empty.

static u64 cluster_count, usual_clusters, most_clusters;
static std::vector<Cluster*> spare_clusters;  // Allocating anew would take longer than most kernels.

u32 blocks_per_multiprocessor(const Function& kernel, u32 threads, u32 dynamic_shared) {
    u32 warps = (threads + 31) / 32, registers = (std::max(kernel.registers, 1u) + 7) / 8 * 8;
    if (!warps) return 0;
    u32 shared = kernel.shared_bytes + dynamic_shared + 1024;  // The driver keeps 1 KB of each.
    return std::min({BLOCKS_PER_SM, THREADS_PER_SM / 32 / warps, SHARED_PER_SM / shared,
                     REGISTERS_PER_SM / (registers * 32 * warps)});
}

Triple unflattened(u64 index, Triple size) {
    return {u32(index % size.x), u32(index / size.x % size.y), u32(index / size.x / size.y)};
}

// Blocks are numbered cluster by cluster.
Position block_at(u64 number, const Grid& grid) {
    u32 rank = number % grid.cluster_nctarank;
    Triple size = grid.cluster_nctaid, id = unflattened(number / grid.cluster_nctarank, grid.nclusterid), within = unflattened(rank, size);
    Triple ctaid = {id.x * size.x + within.x, id.y * size.y + within.y, id.z * size.z + within.z};
    return {ctaid, id, within, rank, u32(number % grid.nsmid)};
}

LaneDetails& details_of(Lane& lane) {
    if (!lane.details) (lane.details = &lane.block->details.emplace_back())->lane = &lane;
    return *lane.details;
}

static void clear_shared(Block& block) {
    block.shared_words.resize(shared_stride / 8 * (1 + module.checks));
    block.shared = reinterpret_cast<u8*>(block.shared_words.data());
    if (!module.checks) return void(memset(block.shared, poison, shared_stride));
    memset(block.shared, 0, 2 * shared_stride);
    memset(block.shared + shared_stride, 0xff, RESERVED_SHARED_BYTES);
}

static void fill(Block& block, u32 first_id) {
    const Function& kernel = *running_kernel;
    u32 threads = volume(grid.ntid), frame_words = (kernel.frame_bytes + 15) / 16 * 2;
    block.live = threads;
    block.busy_barriers = 0, block.is_steered = false;
    block.details.clear();
    block.order = {}, block.order.read_key = ++read_keys;
    block.lanes.resize(threads);
    memset(block.lanes.data(), 0, threads * sizeof(Lane));
    block.warps.assign((threads + 31) / 32, Warp{});
    block.frames.resize(u64(threads) * frame_words);
    memset(block.frames.data(), 0, block.frames.size() * 8);
    clear_shared(block);
    Triple tid = {};
    for (u32 index = 0; index < threads; index++) {
        Lane& lane = block.lanes[index];
        Warp& warp = block.warps[index / 32];
        lane.frame = reinterpret_cast<Frame*>(&block.frames[u64(index) * frame_words]);
        lane.frame->function = &kernel;
        if (kernel.local.size && !module.checks) memset(reinterpret_cast<u8*>(lane.frame) + kernel.local.offset, poison, kernel.local.size);
        lane.site = kernel.entry;
        lane.id = first_id + index, lane.laneid = index % 32, lane.warpid = index / 32, lane.tid = tid;
        lane.position = lane.block = &block;
        lane.warp = &warp;
        warp.lanes = &lane - lane.laneid;
        warp.live |= 1u << lane.laneid;
        if (!lane.laneid) warp.order.read_key = ++read_keys;
        wake(lane);
        if (++tid.x == grid.ntid.x && (tid.x = 0, ++tid.y == grid.ntid.y)) tid.y = 0, tid.z++;
    }
    NOTIFY(on_block(block));
}

bool admit_cluster() {
    if (started_clusters == (sampled_clusters.empty() ? cluster_count : sampled_clusters.size()) || resident_clusters.size() >= most_clusters) return false;
    if (spare_clusters.empty()) spare_clusters.push_back(new Cluster);
    Cluster& cluster = *resident_clusters.emplace_back(spare_clusters.back());
    spare_clusters.pop_back();
    cluster.blocks.resize(grid.cluster_nctarank);
    cluster.live = grid.cluster_nctarank * volume(grid.ntid);
    cluster.arrived = 0;
    NOTIFY(on_barrier_init(&cluster));
    for (u32 rank = 0; rank < grid.cluster_nctarank; rank++) {
        Block& block = cluster.blocks[rank];
        u64 number = (sampled_clusters.empty() ? started_clusters : sampled_clusters[started_clusters]) * grid.cluster_nctarank + rank;
        static_cast<Position&>(block) = block_at(number, grid);
        block.cluster = &cluster;
        fill(block, number << block_bits);
    }
    started_clusters++;
    return true;
}

void retire_clusters() {
    auto ended = std::stable_partition(resident_clusters.begin(), resident_clusters.end(), [](Cluster* each) { return each->live; });
    for (auto at = ended; at != resident_clusters.end(); at++) {
        for (AsyncOperation& unawaited : std::exchange((*at)->signalling, {})) complete(unawaited, *unawaited.lane);
        NOTIFY(on_cluster_end(**at));
    }
    spare_clusters.insert(spare_clusters.end(), ended, resident_clusters.end());
    resident_clusters.erase(ended, resident_clusters.end());
    while (resident_clusters.size() < usual_clusters && admit_cluster()) {}
}

void abandon_clusters() {
    for (Cluster* cluster : std::exchange(resident_clusters, {})) cluster->signalling.clear(), spare_clusters.push_back(cluster);
}

static void lay_out_shared(const Function& kernel) {
    std::fill_n(shared_windows, RESERVED_SHARED_SLOT, SharedWindow{});
    shared_windows[RESERVED_SHARED_SLOT] = {SHARED_ADDRESS(RESERVED_SHARED_SLOT), RESERVED_SHARED_BYTES, 0};
    u32 used = grid.dynamic_smem_size ? kernel.shared[0].offset + grid.dynamic_smem_size : kernel.shared_bytes;
    shared_stride = RESERVED_SHARED_BYTES + (used + 31) / 32 * 32;
    for (u32 slot = 0; slot < kernel.shared_slots && !module.has_flat_shared; slot++)
        shared_windows[slot] = {SHARED_ADDRESS(slot), slot ? kernel.shared[slot].size : grid.dynamic_smem_size, RESERVED_SHARED_BYTES + kernel.shared[slot].offset};
    if (module.has_flat_shared) shared_windows[0] = {RESERVED_SHARED_BYTES, used, RESERVED_SHARED_BYTES};
}

// With no luck needed to find races, few blocks at once keep the CPU's cache warm.
static u64 clusters_at_once(u32 blocks_per_multiprocessor) {
    return module.checks ? 1 : std::max(2u, MULTIPROCESSORS * blocks_per_multiprocessor / grid.cluster_nctarank);
}

void begin_grid(const Launch& launch) {
    running = &launch, running_kernel = launch.kernel;
    grid = launch.grid;
    grid.parameters = launch.parameters.data();
    grid.shared = launch.kernel->shared;
    lay_out_shared(*launch.kernel);
    for (block_bits = 5; 1u << block_bits < volume(grid.ntid);) block_bits++;
    u32 blocks = blocks_per_multiprocessor(*launch.kernel, volume(grid.ntid), grid.dynamic_smem_size);
    launches++, started_clusters = 0;
    cluster_count = u64(grid.nclusterid.x) * grid.nclusterid.y * grid.nclusterid.z;
    most_clusters = H100_MULTIPROCESSORS * blocks / grid.cluster_nctarank;
    usual_clusters = launch.cooperative ? most_clusters : clusters_at_once(blocks);
    sampled_clusters.clear();
    NOTIFY(on_launch(launch, host_regions));
    retire_clusters();
}
