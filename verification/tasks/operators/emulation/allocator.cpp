// Takes the place of PyTorch's allocator for the CPU, so that each tensor has bounds of its own.
#include <c10/core/CPUAllocator.h>
#include <sys/mman.h>

#include <algorithm>
#include <mutex>

#include "machine.h"
#include "tensors.h"

#define EXPORT extern "C" __attribute__((visibility("default")))

TensorSlot kernelforge_tensors[TENSOR_SLOTS];

static std::mutex mutex;
static u64 next_slot;
static bool allocates_unbacked;

// Slots differ in where a tensor begins, or an index that wraps around would land in another.
static u64 base_in(u64 slot) { return FIRST_TENSOR_ADDRESS + (slot << TENSOR_SLOT_SHIFT) + (1ull << 31) - (slot % 509 << 20); }
static u64 mapped_bytes(u64 size) { return size + sizeof(u64); }

static void describe(u64 base, u64 size, bool is_live) {
    for (u64 slot = slot_of(base); slot <= slot_of(base + size); slot++)
        kernelforge_tensors[slot] = {kernelforge_tensors[slot].version + 1, base, size, is_live, allocates_unbacked};
}

static u64 free_base_for(u64 size) {
    for (u64 tries = 0; tries < TENSOR_SLOTS; tries++) {
        u64 first = next_slot++ % TENSOR_SLOTS, last = slot_of(base_in(first) + size);
        auto is_live = [](const TensorSlot& each) { return each.is_live; };
        if (last < TENSOR_SLOTS && std::none_of(kernelforge_tensors + first, kernelforge_tensors + last + 1, is_live)) return base_in(first);
    }
    TORCH_CHECK(false, "the emulator does not support more than 16,384 tensors at once");
}

static void release_tensor(void* pointer) {
    if (!pointer) return;
    std::lock_guard lock(mutex);
    u64 size = kernelforge_tensors[slot_of(u64(pointer))].size;
    munmap(pointer, mapped_bytes(size)), describe(u64(pointer), size, false);
}

struct TensorAllocator final : c10::Allocator {
    c10::DataPtr allocate(size_t size) override {
        std::lock_guard lock(mutex);
        void* pages = size ? reinterpret_cast<void*>(free_base_for(size)) : nullptr;
        int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE;
        TORCH_CHECK(!size || mmap(pages, mapped_bytes(size), PROT_READ | PROT_WRITE, flags, -1, 0) == pages,
                    "the emulator does not support a tensor of ", size, " bytes on this machine");
        if (size) describe(u64(pages), size, true);
        if (!allocates_unbacked) std::fill_n(static_cast<u64*>(pages), (size + 7) / 8, UNWRITTEN_BY_HOST);
        return {pages, pages, release_tensor, c10::Device(c10::kCPU)};
    }

    c10::DeleterFnPtr raw_deleter() const override { return release_tensor; }
    void copy_data(void* to, const void* from, size_t size) const override { default_copy_data(to, from, size); }
};

EXPORT void install_allocator() { c10::SetCPUAllocator(new TensorAllocator, 255); }

// Within a call no address is used twice, so a late use shows. The next call gets the same ones, as
// from PyTorch's caching allocator, so a result that is kept by its input's address goes stale.
EXPORT void reuse_addresses() { next_slot = 0; }
EXPORT void allocate_unbacked(bool wanted) { allocates_unbacked = wanted; }
EXPORT void set_unbacked(u64 address, bool is_unbacked) { mark_unbacked(address, is_unbacked); }
EXPORT bool is_allocated(u64 address) { return slot_of(address) < TENSOR_SLOTS; }
EXPORT bool is_unbacked(u64 address) { return is_allocated(address) && kernelforge_tensors[slot_of(address)].is_unbacked; }
