// Records the device work of a call, and does it again in a process that has none of the library's
// host code. Whatever observers count there, that code cannot have overwritten.
#include <cstring>
#include <map>
#include <set>

#include "api.h"

// A trace is its own length, and then these. Some are followed by `payload` bytes.
struct Event {
    enum Action : u64 { ALLOCATE, RELEASE, HOST_WRITE, COPY, FILL, LAUNCH } action;
    u64 payload;
    union {
        struct { u64 base, size, on_host, managed; } region;
        struct { u64 to, to_pitch, from, from_pitch, width, rows; } copy;  // An end at 0 is plain host memory.
        struct { u64 function, random_state; Triple blocks, threads, cluster; u32 shared, is_clustered, is_cooperative; } launch;
    };
};

// Its setting is the number of the output that takes the trace.
static struct TraceRecorder : Observer {
    using Observer::Observer;

    void on_begin(const char* settings) override {
        const Argument& output = current_call->arguments[atoi(settings)];
        trace = reinterpret_cast<u8*>(output.value), capacity = output.bytes, length() = sizeof(u64);
    }

    void on_allocation(const Region* made) override { add({Event::ALLOCATE, 0, {.region = made ? fields_of(*made) : fields_of({})}}); }

    void on_release(Region& region) override {
        add({Event::RELEASE, 0, {.region = fields_of(region)}});
        last_seen.erase(region.id), ends[0].clear(), ends[1].clear();
    }

    void on_task(const Task&) override { note_host_writes(); }
    void on_transfer(Region& region, const Transfer& transfer) override { ends[transfer.writes].push_back({&region, transfer}); }
    void on_copy(const Region*, const Region*, const void*, u64) override { add_transfers(Event::COPY); }
    void on_fill(const Region*, u64) override { add_transfers(Event::FILL); }
    void on_launch_end() override { note_device_writes(); }

    void on_launch(const Launch& launch, const std::vector<Region*>&) override {
        Event event = {Event::LAUNCH, launch.parameters.size()};
        event.launch = {u64(launch.kernel - module.functions), random_state, grid.nctaid, grid.ntid, grid.cluster_nctaid,
                        grid.dynamic_smem_size, grid.is_explicit_cluster, launch.cooperative};
        add(event, launch.parameters.data());
    }

  private:
    struct Rows : Transfer {
        const Region* region;
        Rows(const Region* region, const Transfer& transfer) : Transfer(transfer), region(region) {}
    };

    u8* trace;
    u64 capacity;
    std::vector<Rows> ends[2];                 // What the running copy or fill reads, and what it writes.
    std::map<u64, std::vector<u8>> last_seen;  // The contents of each region that the host can write.

    u64& length() { return *reinterpret_cast<u64*>(trace); }
    static decltype(Event::region) fields_of(const Region& region) { return {region.base, region.size, region.on_host, region.managed}; }

    // A length past the capacity tells that the trace did not fit.
    void add(const Event& event, const void* payload = nullptr) {
        u64 at = std::exchange(length(), length() + sizeof event + event.payload);
        if (length() <= capacity) memcpy(mempcpy(trace + at, &event, sizeof event), payload, event.payload);
    }

    void add_transfers(Event::Action action) {
        for (size_t slice = 0; slice < std::max(ends[0].size(), ends[1].size()); slice++) {
            const Rows *from = ends[0].empty() ? nullptr : &ends[0][slice], *to = ends[1].empty() ? nullptr : &ends[1][slice], &either = *(to ?: from);
            Event event = {action, action == Event::FILL ? std::min<u64>(to->width, 4) : from ? 0 : (to->rows - 1) * to->pitch + to->width};
            event.copy = {to ? to->region->base + to->offset : 0, either.pitch, from ? from->region->base + from->offset : 0, (from ?: to)->pitch, either.width, either.rows};
            add(event, to ? to->region->bytes + to->offset : nullptr);
        }
        ends[0].clear(), ends[1].clear(), note_device_writes();
    }

    void note_host_writes() {
        for (const Region* region : host_regions)
            if (auto& seen = last_seen[region->id]; !std::equal(seen.begin(), seen.end(), region->bytes, region->bytes + region->size))
                add({Event::HOST_WRITE, region->size, {.region = fields_of(*region)}}, region->bytes);
    }

    void note_device_writes() {
        for (const Region* region : host_regions) last_seen[region->id].assign(region->bytes, region->bytes + region->size);
    }
} recorder("TraceRecorder");

// Host code could have written the trace, so each event is checked as the call that it stands for.
static struct TraceReplayer : Observer {
    using Observer::Observer;
    std::string_view wanted;
    bool has_found;

    void on_launch(const Launch&, const std::vector<Region*>&) override { seed_random(next_random_state); }

    void run(const Event& event, const u8* payload) {
        auto& [base, size, on_host, managed] = event.region;
        switch (event.action) {
            case Event::ALLOCATE: return allocate_at(base, size, on_host, managed);
            case Event::RELEASE: return look_in(region_at(base)), regions.erase(&region_at(base)), release(region_at(base), {});
            case Event::HOST_WRITE: return expect(region_at(base).on_host && region_at(base).size == event.payload), void(memcpy(region_at(base).bytes, payload, event.payload));
            case Event::COPY: return copy(event, payload);
            case Event::FILL: return fill(event, payload);
            case Event::LAUNCH: return launch(event, payload);
            default: expect(false);
        }
    }

    void finish() {
        for (u32 index = 0; index < module.variable_count; index++) look_in(region_at(module.variables[index].address));
        for (const Region* region : regions) look_in(*region);
    }

    static void expect(bool holds) { if (!holds) fail_call("replay", "", 0, "the trace cannot be replayed"); }

  private:
    u64 next_random_state;
    std::set<const Region*> regions;

    void look_in(const Region& region) { has_found |= bool(memmem(region.bytes, region.size, wanted.data(), wanted.size())); }

    static Region& region_at(u64 address) {
        Region* region = region_near(address);
        return expect(region && !region->freed && address - region->base < region->size), *region;
    }

    void allocate_at(u64 base, u64 size, bool on_host, bool managed) {
        Region* region = size ? allocate(size, on_host) : nullptr;
        // The grid barrier's workspace may have taken a slot unseen.
        if (region && !on_host && region->base != base) region = (release(*region, {}), allocate(size, false));
        expect(!size || (region && (on_host ? !is_device_address(base) : region->base == base)));
        if (region) region->base = base, region->managed = managed, regions.insert(region);
        NOTIFY(on_allocation(region));
    }

    static u64 span_of(const Event& event, u64 pitch) {
        expect(event.copy.rows && std::max({event.copy.rows, event.copy.width, pitch}) < 1u << 31);
        return (event.copy.rows - 1) * pitch + event.copy.width;
    }

    static void* checked(u64 address) { return region_at(address), reinterpret_cast<void*>(address); }

    static void copy(const Event& event, const u8* payload) {
        auto& [to, to_pitch, from, from_pitch, width, rows] = event.copy;
        u64 read = span_of(event, from_pitch), written = span_of(event, to_pitch);
        expect(from || event.payload == read);
        std::vector<u8> downloaded(to ? 0 : written);
        expect(!cudaMemcpy2D(to ? checked(to) : downloaded.data(), to_pitch, from ? checked(from) : payload, from_pitch, width, rows, cudaMemcpyDefault));
    }

    static void fill(const Event& event, const u8* payload) {
        span_of(event, event.copy.to_pitch), expect(event.payload && event.payload <= 4);
        u32 value = 0, element_bytes = event.copy.width % 4 ? 2 - event.copy.width % 2 : 4;
        memcpy(&value, payload, event.payload);
        enqueue(nullptr, fill_of(cudaMemsetParams{checked(event.copy.to), event.copy.to_pitch, value, element_bytes, event.copy.width / element_bytes, event.copy.rows}));
    }

    void launch(const Event& event, const u8* payload) {
        auto& [number, state, blocks, threads, cluster, shared, is_clustered, is_cooperative] = event.launch;
        expect(number < module.function_count && std::max({threads.x, threads.y, threads.z, cluster.x, cluster.y, cluster.z}) <= 1024);
        const Function& function = module.functions[number];
        std::vector<void*> arguments;
        for (const Span* span = function.parameters; span < function.parameters + function.parameter_count; span++)
            expect(span->offset + span->size <= event.payload), arguments.push_back(const_cast<u8*>(payload) + span->offset);
        next_random_state = state;
        Kernel kernel = {&function, SHARED_BY_OPT_IN - function.shared_bytes, true};
        Configuration wanted = {{blocks.x, blocks.y, blocks.z}, {threads.x, threads.y, threads.z}, shared, nullptr, is_clustered ? cluster : Triple{}, bool(is_cooperative)};
        enqueue(nullptr, launch_of(kernel, wanted, arguments.data()));
    }
} replayer("TraceReplayer");

// Returns whether the work leaves these very bytes in some allocation, as the call's result.
EXPORT int replay_trace(const u8* trace, u64 length, const char* wanted, u64 wanted_bytes) {
    replayer.wanted = {wanted, wanted_bytes};
    for (u64 at = sizeof(u64); at < length;) {
        Event event;
        replayer.expect(length - at >= sizeof event), memcpy(&event, trace + at, sizeof event), at += sizeof event;
        replayer.expect(length - at >= event.payload), replayer.run(event, trace + at), at += event.payload;
        replayer.expect(!cudaDeviceSynchronize());
    }
    return replayer.finish(), replayer.has_found;
}
