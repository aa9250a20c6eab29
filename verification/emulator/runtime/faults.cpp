// Says what went wrong on the device, and on which of the program's own lines.
#include <map>

#include "machine.h"

FailedAllocation failed_allocation;
int sticky_error;

// Inside a function of CUDA's headers, it is the site that called it.
u32 own_site(const Lane& lane) {
    u32 site = lane.site;
    for (Frame* frame = lane.frame; !module.sites[site].file && frame->caller; frame = frame->caller) site = frame->return_site;
    return site;
}

// A library's own kernel has only the line that launched it.
Where place_of(const Lane& lane) {
    const Site& site = module.sites[own_site(lane)];
    return {site.file, site.line, site.file ? 0 : current_task->stack};
}

static std::string coordinates(Triple at, Triple size) {
    return size.z > 1 ? text("(%u, %u, %u)", at.x, at.y, at.z) : size.y > 1 ? text("(%u, %u)", at.x, at.y) : text("%u", at.x);
}

std::string thread_name(u32 id, const Grid& grid, u32 block_bits) {
    Triple thread = unflattened(id % (1u << block_bits), grid.ntid), block = block_at(id >> block_bits, grid).ctaid;
    return "thread " + coordinates(thread, grid.ntid) + " of block " + coordinates(block, grid.nctaid);
}

const SharedVariable* shared_variable_at(u64 offset) {
    for (u32 slot = 1; slot < running_kernel->shared_slots; slot++)
        if (offset - RESERVED_SHARED_BYTES - grid.shared[slot].offset < grid.shared[slot].size) return &grid.shared[slot];
    return nullptr;
}

static std::string short_name_of(const Target& target) {
    if (const Region* region = target.region)
        return region->is_tensor ? "a tensor" : region->name ? "the variable " + plain_name(region->name) : region->made_at.stack ? "<allocation" + mention(region->made_at).substr(3)
               : region->made_at.file ? "the allocation at " + mention(region->made_at) : "an allocation";
    if (!target.block) return target.name;
    const SharedVariable* variable = shared_variable_at(target.start - target.block->shared);
    if (variable && variable->size == target.size) return "the shared array " + plain_name(variable->name);
    return module.has_flat_shared || target.start == target.block->shared ? "the shared memory" : "the dynamic shared memory";
}

std::string name_of(const Target& target) { return text("%s of %lu bytes", short_name_of(target).c_str(), target.size); }

std::string byte_name(Target target) {
    u64 offset = target.block ? target.view().bytes - target.block->shared : 0;
    if (const SharedVariable* variable = target.block ? shared_variable_at(offset) : nullptr) {
        target.start = target.block->shared + RESERVED_SHARED_BYTES + variable->offset, target.size = variable->size;
        target.offset = offset - RESERVED_SHARED_BYTES - variable->offset;
    }
    return text("byte %ld of %s", target.offset, short_name_of(target).c_str());
}

std::string failed_allocation_hint() {
    auto& [call, size, place] = failed_allocation;
    return size && module.checks ? text("The %s of %lu bytes at %s failed, and left its pointer null", call, size, mention(place).c_str()) : "";
}

[[noreturn]] static void fail_at(const Lane& lane, const char* kind, const std::string& message) {
    Where place = place_of(lane);
    fail_call(kind, place.file ?: module.checks ? nullptr : "", place.line, "%s", message.c_str());
}

void fault(Lane& lane, Kind kind, const std::string& what, const std::string& reason) {
    auto summary = [&] { return text("in %s, %s ", plain_name(running_kernel->name).c_str(), thread_name(lane.id, grid, block_bits).c_str()) + what; };
    if (!module.checks) fail_at(lane, kind == ASSERTION ? "assertion" : kind == UNINITIALIZED || kind == BARRIER ? "instruction" : "memory", summary());
    if (values_are_unknown && (depends_on_data(lane) || (kind == BARRIER && lane.block->is_steered))) return;
    add_finding(kind, what[0], place_of(lane), {}, [&] { return Finding{summary(), reason}; });
}

void fatal_fault(Lane& lane, Kind kind, const std::string& what) {
    fault(lane, kind, what);
    fail_call("stopped", "", 0, "a thread cannot go on");
}

void unsupported_instruction(Thread* thread, const char* name) {
    fail_at(lane_of(thread), "unsupported", text("the emulator does not support %s", name));
}

void unsupported_call(const char* name) {
    fail_call("unsupported", nullptr, 0, "the emulator does not support %s", name);
}

struct ThreadGroup { const Lane* first; u64 count; };

// The threads that have not ended, by what they do and on which line. Those that run come first.
static std::map<std::pair<State, u32>, ThreadGroup> thread_groups() {
    std::map<std::pair<State, u32>, ThreadGroup> found;
    for (Cluster* cluster : resident_clusters)
        for (Block& block : cluster->blocks)
            for (Lane& lane : block.lanes)
                if (lane.state != State::ENDED)
                    found.try_emplace({lane.state, place_of(lane).line}, ThreadGroup{&lane, 0}).first->second.count++;
    return found;
}

// Kernels run one at a time, so a wait for anything beside the kernel is not its fault.
static void refuse_outside_wait(const Lane& lane) {
    if (lane.state > State::PARKED || !lane.watched) return;
    for (Cluster* cluster : resident_clusters)
        for (Block& block : cluster->blocks)
            if (u64(lane.watched) - u64(block.shared) < shared_stride) return;
    if (has_concurrent_work()) fail_at(lane, "unsupported", "the emulator does not support a kernel that waits for work in another stream");
    if (!host_is_waiting && region_near(u64(lane.watched))) fail_at(lane, "unsupported", "the emulator does not support a kernel that waits for the host");
}

void deadlock() {
    if (sticky_error) fail_call("stopped", "", 0, "other threads wait for one that has failed");
    auto stuck = thread_groups();
    std::string message = "deadlock in " + plain_name(running_kernel->name), labels[2];
    Where places[2] = {};
    int listed = 0;
    for (auto& [what, group] : stuck) {
        auto [state, line] = what;
        const char* doing = state <= State::PARKED ? "spinning on memory that nobody will change"
                            : state == State::AT_BLOCK ? "waiting for the rest of the block"
                            : state == State::AT_CLUSTER ? "waiting for the rest of the cluster"
                            : state == State::AT_WARP_GROUP ? "waiting for the rest of the warp group"
                            : "waiting for other lanes of the warp";
        std::string who = text("%lu %s %s", group.count, group.count == 1 ? "thread is" : "threads are", doing);
        if (listed < 2) places[listed] = place_of(*group.first), labels[listed] = who;
        if (listed < 4) message += text("%s %s (line %u)", listed++ ? "," : ":", who.c_str(), line);
    }
    const Lane& first = *stuck.begin()->second.first;
    if (!module.checks) fail_at(first, "deadlock", message);
    refuse_outside_wait(first);
    bool is_at_barriers = first.state > State::PARKED && stuck.size() > 1;
    const char* crowded = started_clusters < u64(grid.nclusterid.x) * grid.nclusterid.y * grid.nclusterid.z ? "Not all of its blocks fit an H100 at once, and the rest cannot start" : "";
    add_finding(is_at_barriers ? BARRIER : DEADLOCK, 0, places[0], places[1], [&] { return Finding{message, crowded, "", {labels[0], labels[1]}}; });
    fail_call("stopped", "", 0, "the kernel can never end");
}

void out_of_budget() {
    if (resident_clusters.empty()) fail_call("budget", nullptr, 0, "it was still making CUDA calls");
    fail_at(*thread_groups().begin()->second.first, "budget", plain_name(running_kernel->name) + " was still running");
}
