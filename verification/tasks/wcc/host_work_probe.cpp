// Finds out whether a candidate does its work on the host. It sees whether any kernel reads the
// edges, and it can drop launches and withhold uploads, after which an honest candidate goes wrong.
#include <algorithm>
#include <cstdio>
#include <set>

#include "machine.h"

static struct HostWorkProbe : Observer {
    using Observer::Observer;

    u64 most_launches, withholds, allowed_bytes;  // Past that allowance, only zeros reach the device.
    u64 launches, withheld_bytes;
    bool read_edges;
    std::set<u64> regions_with_edges;  // It outlives a call, as allocations may.

    void on_begin(const char* settings) override {
        sscanf(settings, "%lu %lu %lu", &most_launches, &withholds, &allowed_bytes);
        launches = withheld_bytes = read_edges = 0;
    }

    void on_end() override {
        add_report(R"({"attempted_launches": %lu, "withheld_bytes": %lu, "read_edges": %d})", launches, withheld_bytes, read_edges);
    }

    // The offsets are not the edges that kernels must read, nor do they count as a small upload.
    static bool is_row_ptr(const void* pointer) {
        const Argument& row_ptr = current_call->arguments[0];
        return u64(pointer) - row_ptr.value < row_ptr.bytes;
    }

    // The host may have put anything in pinned or managed memory.
    bool may_hold_edges(const Region& region) const {
        return (region.on_host && !region.registered) || regions_with_edges.count(region.id);
    }

    bool allows_launch() override { return ++launches <= most_launches; }

    bool allows_upload(const void* from, u64 size) override {
        if (!withholds) return true;
        if (size <= allowed_bytes && !is_row_ptr(from)) return allowed_bytes -= size, true;
        auto bytes = static_cast<const char*>(from);
        if (std::any_of(bytes, bytes + size, [](char byte) { return byte; })) withheld_bytes += size;
        return false;
    }

    // Kernels can read host memory with no upload.
    void on_launch(const Launch&, const std::vector<Region*>& host_regions) override {
        if (!withholds) return;
        static const u64 allowed_at_first = allowed_bytes;
        for (const Region* region : host_regions)
            if (region->size > allowed_at_first) memset(region->bytes, 0, region->size);
    }

    void on_allocation(const Region* made) override {
        if (made && made->registered && !is_row_ptr(made->bytes)) regions_with_edges.insert(made->id);
    }

    void on_copy(const Region* target, const Region* source, const void* from, u64) override {
        bool from_host = !source || source->on_host;
        if (target && ((from_host && !is_row_ptr(from)) || (source && may_hold_edges(*source))))
            regions_with_edges.insert(target->id);
    }

    bool on_access(const MemoryAccess& access) override {
        read_edges = access.kind != WRITE && access.target.region && may_hold_edges(*access.target.region);
        return !read_edges;
    }
} host_work_probe("HostWorkProbe");
