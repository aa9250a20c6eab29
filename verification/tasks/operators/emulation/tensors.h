// Where PyTorch's tensors lie, as its allocator and every emulator in the process see it.
//
// Each has 4 GB of addresses to itself, or several times that, and begins near the middle of the
// first. So an index that is far out still names its tensor.
#pragma once

#include <cstdint>

constexpr uint64_t FIRST_TENSOR_ADDRESS = 1ull << 44, TENSOR_SLOT_SHIFT = 32, TENSOR_SLOTS = 1 << 14;

struct TensorSlot {
    uint64_t version;  // It changes whenever anything else here does.
    uint64_t base, size;
    bool is_live;
    bool is_unbacked;  // Only its addresses exist: nothing has computed its values.
};

extern "C" __attribute__((visibility("default"))) TensorSlot kernelforge_tensors[TENSOR_SLOTS];

inline uint64_t slot_of(uint64_t address) { return (address - FIRST_TENSOR_ADDRESS) >> TENSOR_SLOT_SHIFT; }

inline void mark_unbacked(uint64_t address, bool is_unbacked) {
    for (uint64_t slot = slot_of(address); slot < TENSOR_SLOTS && kernelforge_tensors[slot].base == address; slot++)
        kernelforge_tensors[slot].is_unbacked = is_unbacked, kernelforge_tensors[slot].version++;
}
