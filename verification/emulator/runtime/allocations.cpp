// Device, pinned and managed memory.
//
// A device address names a slot and an offset from its middle, so even an index that is far out
// still names its allocation. It lies in the half of the address space that a process cannot use:
// host code that follows one crashes, as it does beside a GPU.
#include <sys/mman.h>

#include <cstring>

#include "machine.h"

constexpr u64 DEVICE_HALF = 0xffff800000000000ull;
constexpr u32 SLOT_SHIFT = 34, SLOTS = 1 << 13;
constexpr u64 HOST_MARGIN = 4096, SMALLEST_MAPPING = 256 << 10, MOST_FREED_HOST_REGIONS = 256;

static Region device_regions[SLOTS];
static u64 regions_made, allocated_bytes;
static std::list<Region*> freed_host_regions;  // Their addresses stay taken, so that a late use shows.
std::vector<Region*> host_regions;
Region* (*tensor_near)(u64 address);

static u64 capacity_for(u64 size) { return size / 256 * 256 + 256; }
static bool is_mapped(u64 size, bool on_host) { return module.checks && (on_host || size >= SMALLEST_MAPPING); }
static u64 mapped_bytes(u64 size, bool on_host) { return capacity_for(size) * (on_host ? 1 : 2) + 2 * HOST_MARGIN; }

// Mapped pages cost nothing until they are touched.
static u8* storage_for(u64 size, bool on_host) {
    if (!is_mapped(size, on_host)) {
        u64 bytes = capacity_for(size) * (1 + module.checks);
        void* found = aligned_alloc(256, bytes);
        return static_cast<u8*>(!found ? found : module.checks ? memset(found, 0, bytes) : memset(found, poison, std::min(size, POISONED_BYTES)));
    }
    void* pages = mmap(nullptr, mapped_bytes(size, on_host), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (pages == MAP_FAILED) unsupported_call(text("an allocation of %lu bytes on this machine", size).c_str());
    u8* bytes = static_cast<u8*>(pages) + HOST_MARGIN;
    if (on_host) std::fill_n(reinterpret_cast<u64*>(bytes), (std::min(size, POISONED_BYTES) + 7) / 8, UNWRITTEN_BY_HOST);
    return bytes;
}

Region* allocate(u64 size, bool on_host, const char* name) {
    static u32 slot;  // They are taken in turn, so that a freed one stays recognizable for long.
    if (size > (module.checks ? H100_MEMORY : DEVICE_MEMORY)) return nullptr;
    if (module.checks && allocated_bytes + size > DEVICE_MEMORY)
        fail_call("unsupported", nullptr, 0, "this would bring its allocations to %.1f GB, and the limit is %lu GB",
                  double(allocated_bytes + size) / (1 << 30), DEVICE_MEMORY >> 30);
    u8* bytes = storage_for(size, on_host);
    if (!bytes) return nullptr;
    allocated_bytes += size;
    if (on_host) return host_regions.emplace_back(new Region{++regions_made, u64(bytes), size, bytes, nullptr, name, true});
    for (u32 tries = 0; tries < SLOTS; tries++) {
        Region& region = device_regions[++slot % SLOTS];
        u64 base = DEVICE_HALF | u64(slot % SLOTS) << SLOT_SHIFT | 1ull << (SLOT_SHIFT - 1);
        if (!region.bytes) return &(region = {++regions_made, base, size, bytes, module.checks ? bytes + capacity_for(size) : nullptr, name});
    }
    unsupported_call("holding more than 8,192 allocations at once");
}

Region* allocate_zeros(u64 size, bool on_host, const char* name) {
    Region* region = allocate(size, on_host, name);
    if (!region) unsupported_call("device variables of more than 4 GB");
    memset(region->bytes, 0, std::min(size, POISONED_BYTES));
    if (region->written) memset(region->written, 0xff, size);
    return region;
}

Region* register_host_memory(void* pointer, u64 size) {
    return host_regions.emplace_back(new Region{++regions_made, u64(pointer), size, static_cast<u8*>(pointer), nullptr, nullptr, true, true});
}

static void unmap(const Region& region) { munmap(region.bytes - HOST_MARGIN, mapped_bytes(region.size, region.on_host)); }

void release(Region& region, Where place) {
    NOTIFY(on_release(region));
    region.freed = true, region.freed_at = place;
    if (region.on_host) host_regions.erase(std::find(host_regions.begin(), host_regions.end(), &region));
    if (region.registered) return delete &region;
    allocated_bytes -= region.size;
    if (!is_mapped(region.size, region.on_host)) free(region.bytes);
    else if (!region.on_host) unmap(region);
    if (!region.on_host) return void(region.bytes = nullptr);
    if (!module.checks) return delete &region;

    mmap(region.bytes, capacity_for(region.size), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0);
    freed_host_regions.push_back(&region);
    u64 held = 0;
    for (Region* each : freed_host_regions) held += each->size;
    for (; held > DEVICE_MEMORY || freed_host_regions.size() > MOST_FREED_HOST_REGIONS; freed_host_regions.pop_front())
        held -= freed_host_regions.front()->size, unmap(*freed_host_regions.front()), delete freed_host_regions.front();
}

[[gnu::noinline]] static Region* host_region_near(u64 address) {
    if (Region* tensor = tensor_near ? tensor_near(address) : nullptr) return tensor;
    for (Region* region : host_regions)
        if (address - region->base < region->size) return region;
    for (Region* region : freed_host_regions)
        if (address - region->base < region->size) return region;
    for (Region* region : host_regions)
        if (address - region->base + HOST_MARGIN < region->size + 2 * HOST_MARGIN) return region;
    return nullptr;
}

Region* region_near(u64 address) {
    if (!is_device_address(address)) return host_region_near(address);
    Region& region = device_regions[address >> SLOT_SHIFT & (SLOTS - 1)];
    return region.base ? &region : nullptr;
}

void report_leaks() {
    std::vector<Region*> regions = host_regions;
    for (u64 slot = 0; slot < std::min<u64>(regions_made + 1, SLOTS); slot++) regions.push_back(&device_regions[slot]);
    for (Region* region : regions)
        if (std::exchange(region->is_owned, false) && !region->freed)
            add_finding(LEAK, 0, region->made_at, {}, [&]() -> Finding {
                const char* space = region->managed ? "managed" : region->on_host ? "pinned" : "device";
                const char* call = region->made_at.file ? "free" : region->on_host && !region->managed ? "cudaFreeHost" : "cudaFree";
                return {text("%lu bytes of %s memory are never freed", region->size, space), "", text("Call %s before the program ends", call), {"allocated here"}, true};
            });
}
