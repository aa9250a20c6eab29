// Counts what each warp does at each site. verification/estimate turns that into a time.
// Its settings are the GPU's multiprocessors, and the two budgets of `BlockChoice`.
#include "block_choice.h"
#include "launch_counts.h"

constexpr u64 THREAD_COST = 30;     // Starting one, in instructions.
constexpr u64 LOAD_CYCLES = 300;    // Only for telling which warp is the slowest.
constexpr u64 SECTORS_OF_A_SLICE = 16;  // So many in a row lie in one slice of L2, which updates them in turn.
constexpr u64 LONG_BLOCK = 4'000'000, STEPS_HELD_BACK = 1 << 21;
constexpr u32 MOST_DISTINCT_LAUNCHES = 48, BUDGETS_IN_ALL = 4;

struct BlockTrace {
    double weight;
    u64 number, cost;
    std::vector<WarpTrace> warps;
    std::unordered_map<u64, u32> read_at;  // By sector: how many instructions its warp had run.
    const WarpTrace* alone;
    std::set<const WarpTrace*> cut_short;
    std::map<u64, Extent> extents;         // By allocation.
};

static struct Profiler : Observer {
    using Observer::Observer;

    void on_begin(const char* settings) override {
        choice = {}, all.clear(), traces.clear(), transfers.clear(), traced_cost = 0;
        sscanf(settings, "%u %lu %lu", &reported_multiprocessors, &choice.traced_budget, &choice.run_budget);
        knew_values = !values_are_unknown, is_profiling = true;
    }

    void on_end() override {
        std::set<u32> described;
        for (auto& [key, counts] : all) counts.report(described);
        for (auto& [kind, each] : transfers) add_report(R"({"transfer": "%s", "count": %lu, "bytes": %lu})", kind.c_str(), each.first, each.second);
        if (choice.has_skipped && knew_values) add_report(R"({"skipped_blocks": true})");
    }

    void on_allocation(const Region*) override { transfers["allocation"].first++; }
    void on_fill(const Region*, u64 bytes) override { transfers["fill"].first++, transfers["fill"].second += bytes; }

    void on_copy(const Region* target, const Region* source, const void*, u64 bytes) override {
        auto is_on_device = [](const Region* region) { return region && (!region->on_host || region->managed); };
        auto& [count, total] = transfers[is_on_device(target) && is_on_device(source) ? "device_copy" : "host_copy"];
        count++, total += bytes;
    }

    // Launches that only repeat one another are counted together, and so are all beyond the first few.
    void on_launch(const Launch& launch, const std::vector<Region*>&) override {
        std::string key = text("%p %u %u ", launch.kernel, volume(grid.ntid), grid.dynamic_smem_size);
        std::string exact = key + text("%u %u %u ", grid.nctaid.x, grid.nctaid.y, grid.nctaid.z).append(launch.parameters.begin(), launch.parameters.end());
        auto named = [&](const std::string& wanted) { return std::find_if(all.begin(), all.end(), [&](auto& each) { return each.first == wanted; }); };
        if (named(exact) != all.end() || all.size() < MOST_DISTINCT_LAUNCHES) key = exact;
        counts = named(key) != all.end() ? &named(key)->second : &all.emplace_back(key, LaunchCounts{launch.kernel, grid}).second;
        counts->launches++;
        is_traced = !counts->traced_launches || traced_cost < BUDGETS_IN_ALL * choice.traced_budget;
        if (!is_traced && values_are_unknown && !launch.cooperative) sampled_clusters = {0};
        may_cut = !launch.cooperative && !module.has_flat_shared && grid.cluster_nctarank == 1;
        choice.begin(), atomics.clear(), traces.clear();
    }

    void on_launch_end() override {
        if (!is_traced) return;
        counts->traced_launches++, counts->is_sampled |= choice.is_sampling();
        double hottest = 0;
        // What only one sampled block updates is that block's own.
        for (auto& [sector, each] : atomics) hottest = std::max(hottest, each.is_shared ? each.weighted : each.plain);
        counts->hottest_slice += hottest;
    }

    void on_block(Block& block) override {
        u64 cluster = (u64(block.clusterid.z) * grid.nclusterid.y + block.clusterid.y) * grid.nclusterid.x + block.clusterid.x;
        if (!is_traced || !choice.weight_of(cluster)) return;
        BlockTrace& trace = traces[&block] = {choice.weight_of(cluster), ++traced_blocks, THREAD_COST * block.lanes.size(), std::move(spare_warps)};
        trace.warps.resize(block.warps.size());
        for (Lane& lane : block.lanes) {
            WarpTrace& warp = trace.warps[lane.warpid];
            warp.block = &trace, warp.warp = lane.warp, warp.instructions = warp.cycles = warp.waits = warp.patience = 0;
            LaneTrace& own = *(lane.trace = &warp.lanes[lane.laneid]);
            own.warp = &warp, own.instructions = own.is_alone = 0;
        }
    }

    bool on_access(const MemoryAccess& access) override {
        const Lane& lane = access.lane;
        const Target& target = access.target;
        if (!lane.trace || access.by == MemoryAccess::MBARRIER) return true;
        access.key = 0;  // A cached word would be read unseen.
        Space space = target.region ? GLOBAL : target.block ? SHARED : access.address >> 56 == PARAMETER_WINDOW >> 56 ? NO_SPACE : LOCAL;
        const char* opcode = access.site().opcode;
        if (space == NO_SPACE || (space == GLOBAL && target.region->name && opcode && strstr(opcode, ".const"))) return true;
        u64 address = space == SHARED ? target.view().bytes - target.block->shared : access.address;
        Step step = {address, lane.site, u8(std::min(lane.depth, 255u)), u8(access.bytes), space, access.kind, lane.has_unknown_address && values_are_unknown, lane.trace->is_alone};
        if (access.site().form == IN_BULK) count_bulk(*lane.trace->warp, step, access.bytes);
        else add(*lane.trace, step);
        return true;
    }

    void on_cluster_end(Cluster& cluster) override {
        u64 cost = 0;
        for (Block& block : cluster.blocks)
            if (auto found = traces.find(&block); found != traces.end()) {
                counts->is_steered |= block.is_steered && values_are_unknown;
                finish(found->second), cost += found->second.cost;
                spare_warps = std::move(found->second.warps), traces.erase(found);
            }
        if (cost) traced_cost += cost, choice.note_end(cost);
        ignores_findings |= choice.has_skipped && knew_values;
    }

    void on_arrival(Lane&, const void*, bool) override { may_cut = false; }

    // Where values do not matter, one warp of a long block goes on for all that get as far as it.
    bool enter(Lane& lane, u32 site) {
        LaneTrace& trace = *lane.trace;
        BlockTrace& block = *trace.warp->block;
        if (trace.instructions * lane.block->lanes.size() > LONG_BLOCK && !trace.is_alone && (block.alone || can_cut(*lane.block))) {
            block.alone = block.alone ?: trace.warp, ignores_findings = true;
            if (!(trace.is_alone = block.alone == trace.warp)) return block.cut_short.insert(trace.warp), end_thread(&lane), true;
        }
        trace.instructions += module.sites[site].instructions;
        add(trace, {.site = site, .depth = u8(std::min(lane.depth, 255u)), .is_alone = trace.is_alone});
        return false;
    }

  private:
    struct Updates { double plain, weighted; u64 block; bool is_shared; };

    BlockChoice choice;
    bool is_traced, knew_values, may_cut;
    u64 traced_cost, traced_blocks;
    std::list<std::pair<std::string, LaunchCounts>> all;
    LaunchCounts* counts;
    std::map<std::string, std::pair<u64, u64>> transfers;
    std::map<const Block*, BlockTrace> traces;
    std::vector<WarpTrace> spare_warps;
    std::unordered_map<u64, Updates> atomics;

    // A barrier that counts its threads would wait for those that were cut short.
    bool can_cut(const Block& block) const {
        return values_are_unknown && may_cut && std::all_of(block.barrier_threads, block.barrier_threads + 16, std::logical_not());
    }

    // Until the other warps have been cut short, it is not known how many the one stands for.
    void add(LaneTrace& lane, Step step) {
        WarpTrace& warp = *lane.warp;
        if (++warp.pending > warp.patience + STEPS_HELD_BACK * lane.is_alone) merge(warp);
        lane.steps.push_back(step);
    }

    static double weight_of(const BlockTrace& block, const Step& step) { return block.weight * (1 + step.is_alone * block.cut_short.size()); }

    SiteCounts& counts_at(const Step& step) { return counts->sites[step.rank() % (1ull << 40)]; }

    void merge(WarpTrace& warp) {
        warp.merge([&](const Step& step, const Request& request) { count(warp, step, request); });
    }

    void count(WarpTrace& warp, const Step& step, const Request& request) {
        const Site& site = module.sites[step.site];
        SiteCounts& own = counts_at(step);
        double weight = weight_of(*warp.block, step);
        u32 lanes = __builtin_popcount(request.lanes), units = 0, ideal = 0;
        own.runs += weight, own.lanes += weight * lanes, own.bytes = request.bytes, own.is_unknown |= step.is_unknown;
        warp.instructions += site.instructions, warp.cycles += site.cycles, warp.waits += site.waits;
        warp.block->cost += u64(lanes) * site.instructions;
        if (step.space == SHARED) std::tie(units, ideal) = count_shared(own, weight, step, request);
        if (step.space == GLOBAL) std::tie(units, ideal) = count_global(own, warp, step, request);
        // Local memory is interleaved word by word, so lanes at one offset share a line.
        if (u32 words = (request.bytes + 3) / 4; step.space == LOCAL) units = words * distinct(request), ideal = words;
        own.units += weight * units, own.ideal_units += weight * ideal;
        if (units > ideal && !own.stride) own.stride = request.stride();
    }

    static u32 distinct(const Request& request) {
        u64 sorted[32];
        return std::unique(sorted, sorted + request.sorted(sorted)) - sorted;
    }

    static std::pair<u32, u32> count_shared(SiteCounts& own, double weight, const Step& step, const Request& request) {
        const Site& site = module.sites[step.site];
        Wavefronts found(request, site.form == BY_LANE && step.kind == READ, step.kind != ATOMIC);
        if (const SharedVariable* variable = own.array ? nullptr : shared_variable_at(step.address)) own.array = variable->name;
        if (step.kind == ATOMIC) own.repeats += weight * most_repeats(Sectors(request));
        for (u32 wide = 0; wide < 2 && site.next_word; wide++) {
            Request merged = request;
            merged.bytes = 8 << wide;
            bool can_merge = own.merged[wide] >= 0 && merged.is_aligned_to(merged.bytes);
            own.merged[wide] = can_merge ? own.merged[wide] + weight * Wavefronts(merged, true, true).count : -1;
        }
        return {found.count, found.ideal};
    }

    static u32 most_repeats(const Sectors& sectors) { return *std::max_element(sectors.repeats, sectors.repeats + sectors.count); }

    std::pair<u32, u32> count_global(SiteCounts& own, WarpTrace& warp, const Step& step, const Request& request) {
        Sectors found(request);
        BlockTrace& block = *warp.block;
        u32 sectors = found.count;
        double weight = weight_of(block, step), fresh = step.kind == READ ? 0 : found.count;
        // A warp that is alone cannot tell what it would have shared with the others.
        bool follows = step.kind == READ && !(step.is_alone && own.followed_together);
        if (step.kind == READ && !follows) fresh = found.count * own.first_reads / own.followed;
        for (u32 index = 0; index < found.count && follows; index++) {
            auto [at, is_first] = block.read_at.try_emplace(found.numbers[index], warp.instructions);
            u32 distance = std::abs(s32(warp.instructions - std::exchange(at->second, warp.instructions)));
            (is_first ? own.first_reads : own.rereads[31 - __builtin_clz(distance + 1)]) += weight;
            fresh += is_first, own.followed += weight, own.followed_together |= !step.is_alone;
        }
        for (u32 index = 0; index < found.count && step.kind == ATOMIC; index++) {
            // Where all lanes have one address, ptxas combines their whole numbers first.
            const char* opcode = module.sites[step.site].opcode;
            u32 passes = !request.stride() && !strstr(opcode, "f") && !strstr(opcode, "cas") && !strstr(opcode, "exch") ? 1 : found.repeats[index];
            sectors += passes - 1;  // As Nsight Compute counts them.
            Updates& updates = atomics.try_emplace(found.numbers[index] / SECTORS_OF_A_SLICE, Updates{0, 0, block.number}).first->second;
            updates.plain += passes * weight / block.weight, updates.weighted += passes * weight, updates.is_shared |= updates.block != block.number;
        }
        own.lines += weight * found.lines, own.repeats += weight * most_repeats(found) * (step.kind == ATOMIC);
        if (fresh) note_traffic(block, step, found.numbers[0] * SECTOR_BYTES, (found.numbers[found.count - 1] + 1) * SECTOR_BYTES, fresh);
        return {sectors, found.ideal};
    }

    void count_bulk(WarpTrace& warp, const Step& step, u32 bytes) {
        SiteCounts& own = counts_at(step);
        double share = double(bytes) / (step.space == GLOBAL ? SECTOR_BYTES : LINE_BYTES), units = warp.block->weight * share;
        own.units += units, own.ideal_units += units;
        if (step.space != GLOBAL) return;
        own.first_reads += units * (step.kind == READ);
        note_traffic(*warp.block, step, step.address, step.address + bytes, share);
    }

    void note_traffic(BlockTrace& block, const Step& step, u64 low, u64 high, double sectors) {
        const Region& region = *region_near(step.address);
        AllocationCounts& allocation = counts->allocations[region.base];
        allocation.size = region.size, allocation.sectors[step.kind != READ] += weight_of(block, step) * sectors;
        Extent& extent = block.extents[region.base];
        extent = {std::min(extent.low, std::max(low, region.base)), std::max(extent.high, std::min(high, region.base + region.size))};
    }

    void finish(BlockTrace& block) {
        for (WarpTrace& warp : block.warps) merge(warp);
        counts->is_sampled |= bool(block.alone);
        auto time = [](u64 cycles, u64 waits) { return cycles + LOAD_CYCLES * waits; };
        const WarpTrace& slowest = *std::max_element(block.warps.begin(), block.warps.end(), [&](auto& a, auto& b) { return time(a.cycles, a.waits) < time(b.cycles, b.waits); });
        counts->blocks += block.weight, counts->cycles += block.weight * slowest.cycles, counts->waits += block.weight * slowest.waits;
        if (time(slowest.cycles, slowest.waits) > time(counts->longest_cycles, counts->longest_waits)) counts->longest_cycles = slowest.cycles, counts->longest_waits = slowest.waits;
        for (auto [base, extent] : block.extents) {
            AllocationCounts& whole = counts->allocations[base];
            whole.extent = {std::min(whole.extent.low, extent.low), std::max(whole.extent.high, extent.high)};
            whole.reach = std::max(whole.reach, whole.extent.high - extent.low);
        }
    }
} profiler("Profiler");

bool trace_site(Thread* thread, u32 site) { return profiler.enter(lane_of(thread), site); }
