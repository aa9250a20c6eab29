// Starts and ends the emulator around each call of a model. It is linked into every emulator that a
// candidate's process loads: one for each extension, and one for each kernel that Triton compiles.
#include <sys/mman.h>
#include <unistd.h>

#include <cstdarg>
#include <set>

#include "api.h"
#include "tensors.h"

constexpr u64 UNLIMITED = ~0ull >> 1;

static Call the_call = {.instruction_budget = UNLIMITED, .eager = true};  // PyTorch's own work does not wait either.
Call* current_call = &the_call;

static int results, library;

void add_report(const char* format, ...) {
    va_list arguments;
    va_start(arguments, format);
    dprintf(results, R"({"library": %d, "report": )", library), vdprintf(results, format, arguments), dprintf(results, "}\n");
}

// The host code sees a failed launch. A launch that is only sampled is given up in silence.
void fail_call(const char* kind, const char* file, uint32_t line, const char* format, ...) {
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    bool goes_on = values_are_unknown && the_call.emulating && strcmp(kind, "unsupported");
    abandon_grid(), report_findings();
    the_call.instruction_budget = UNLIMITED;
    if (goes_on) throw cudaErrorLaunchFailure;
    add_report(R"({"ending": "%s", "place": %s, "message": %s})", kind, as_json(Where{file && *file ? file : nullptr, line}).c_str(), as_json(message).c_str());
    throw cudaError_t(sticky_error = cudaErrorLaunchFailure);
}

// Its `id` is the version of the slot that it describes.
static Region tensors[TENSOR_SLOTS];

[[gnu::noinline]] static void refresh(Region& region, const TensorSlot& slot) {
    NOTIFY(on_release(region));
    if (region.written) munmap(region.written, region.size);
    void* unwritten = slot.is_unbacked ? mmap(nullptr, slot.size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0) : nullptr;
    region = {.id = slot.version, .base = slot.base, .size = slot.size, .bytes = reinterpret_cast<u8*>(slot.base), .written = static_cast<u8*>(unwritten),
              .on_host = true, .registered = true, .managed = true, .freed = !slot.is_live, .is_tensor = true};
}

static Region* find_tensor(u64 address) {
    u64 slot = slot_of(address);
    if (slot >= TENSOR_SLOTS || !kernelforge_tensors[slot].version) return nullptr;
    if (tensors[slot].id != kernelforge_tensors[slot].version) refresh(tensors[slot], kernelforge_tensors[slot]);
    return &tensors[slot];
}

// Runs only the blocks at the corners of each grid.
static struct CornerBlocks : Observer {
    using Observer::Observer;

    void on_launch(const Launch&, const std::vector<Region*>&) override {
        Triple size = grid.nclusterid;
        for (u64 z : {size.z - 1, 0u})
            for (u64 y : {size.y - 1, 0u})
                for (u64 x : {size.x - 1, 0u})
                    if (u64 index = (z * size.y + y) * size.x + x; !std::count(sampled_clusters.begin(), sampled_clusters.end(), index)) sampled_clusters.push_back(index);
    }
} corner_blocks("CornerBlocks");

// For calls in which not every block runs. Each launch has the whole budget, and with none it does nothing.
static struct UnknownValues : Observer {
    using Observer::Observer;
    u64 budget;
    std::set<u64> written_tensors;

    void on_begin(const char*) override { values_are_unknown = true; }

    bool allows_launch() override {
        the_call.instruction_budget = budget ?: UNLIMITED;
        return budget;
    }

    // The blocks that did not run would have written there too.
    bool on_access(const MemoryAccess& access) override {
        if (Region* region = access.target.region; region && region->is_tensor && !region->written && access.kind != READ) written_tensors.insert(region->base);
        return true;
    }

    void on_launch_end() override {
        for (u64 base : std::exchange(written_tensors, {})) mark_unbacked(base, true);
    }

    void on_copy(const Region* target, const Region* source, const void*, u64) override {
        if (source && source->written && !(target && target->written)) unsupported_call("a copy of values that were not computed");
    }
} unknown_values("UnknownValues");

// Which kernels run, and which of their lines access memory whatever the data.
static struct Coverage : Observer {
    using Observer::Observer;
    std::set<const Function*> kernels;
    std::vector<bool> sites;

    void on_begin(const char*) override { kernels.clear(), sites.clear(); }
    void on_launch(const Launch& launch, const std::vector<Region*>&) override { kernels.insert(launch.kernel); }

    bool on_access(const MemoryAccess& access) override {
        u32 site = own_site(access.lane);
        if (site >= sites.size()) sites.resize(site + 1);
        if (!depends_on_data(access.lane)) sites[site] = true;
        return true;
    }

    void on_end() override {
        std::set<std::string> places;
        for (u32 site = 0; site < sites.size(); site++)
            if (sites[site] && module.sites[site].file) places.insert(as_json(Where{module.sites[site].file, module.sites[site].line}));
        for (const std::string& place : places) add_report(R"({"covered": %s})", place.c_str());
        for (const Function* kernel : kernels) add_report(R"({"launched": %s})", as_json(plain_name(kernel->name)).c_str());
    }
} coverage("Coverage");

EXPORT void begin_model_call(int results_fd, int number, const char* observers, u64 seed, Schedule schedule, u64 budget, u8 unwritten_byte) {
    results = results_fd, library = number, poison = unwritten_byte;
    snprintf(the_call.observers, sizeof the_call.observers, "%s", observers);
    the_call.seed = seed, the_call.schedule = schedule, the_call.instruction_budget = (unknown_values.budget = budget) ?: UNLIMITED;
    sticky_error = 0, cudaGetLastError(), forget_findings(), sampled_clusters.clear();
    prepare_call(), begin_call();
}

EXPORT void end_model_call() {
    the_call.instruction_budget = UNLIMITED;
    end_call(), report_findings();
}

extern "C" void __cudaRegisterFunction(void** unit, const char* host_function, char*, const char* name);

// Triton's kernels have no host code that would register and launch them.
EXPORT int launch_by_name(const char* name, const u32* blocks, u32 threads, u32 shared, u32 cluster, bool cooperative, void** arguments) {
    static void* unit;
    __cudaRegisterFunction(&unit, reinterpret_cast<char*>(&unit), nullptr, name);
    cudaLaunchAttribute attributes[] = {{.id = cudaLaunchAttributeCooperative, .val = {.cooperative = cooperative}},
                                        {.id = cudaLaunchAttributeClusterDimension, .val = {.clusterDim = {cluster, 1, 1}}}};
    cudaLaunchConfig_t config = {{blocks[0] * cluster, blocks[1], blocks[2]}, threads, shared, nullptr, attributes, cluster > 1 ? 2u : 1u};
    return cudaFuncSetAttribute(&unit, cudaFuncAttributeMaxDynamicSharedMemorySize, shared) ?: cudaLaunchKernelExC(&config, &unit, arguments);
}

static const bool is_open = (tensor_near = find_tensor, open_runtime(nullptr), true);
