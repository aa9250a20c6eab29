// wgmma. Its sums are there at once, but shared memory counts as being read until the wait.
#include <cstring>

#include "matrices.h"

enum GroupOperand { A_DESCRIPTOR, B_DESCRIPTOR, ADDS, A_SCALE, B_SCALE, A_TRANSPOSED, B_TRANSPOSED, SUMS };

// Reads `rows` of a factor, 16 bytes at a time, in the canonical layouts of the PTX manual.
static void read_factor(AsyncOperation& reads, Factor& factor, u32 first_row, u32 rows, u32 depth, Format format, u64 descriptor, bool is_transposed) {
    auto field = [&](u32 shift) { return u32(descriptor >> shift & 0x3fff) << 4; };
    u32 start = field(0), leading = field(16), stride = field(32), base = descriptor >> 49 & 7;
    u32 mode = descriptor >> 62, span = mode ? 256 >> mode : 16, size = bits_in(format) / 8, run = 16 / size;
    std::fill_n(factor.is_undefined + first_row, rows, false);
    for (u32 row = first_row; row < first_row + rows; row += is_transposed ? run : 1)
        for (u32 k = 0; k < depth; k += is_transposed ? 1 : run) {
            u32 address = start + (!is_transposed ? row % 8 * span + row / 8 * stride + (mode ? k * size : k / run * leading)
                                   : row * size % span + k % 8 * span + row * size / span * (mode ? leading : stride) + k / 8 * (mode ? stride : leading));
            address ^= (((address >> 7) - base) & (span / 16 - 1)) << 4;
            add_piece(reads, NOWHERE, SHARED_WINDOW | address, 16, 16, 16);
            const Target& source = reads.pieces.back().from;
            for (u32 each = 0; each < run; each++) {
                u32 bits = 0, written = ~0u, own_row = row + (is_transposed ? each : 0);
                if (source.start) memcpy(&bits, source.view().bytes + each * size, size);
                if (source.written) memcpy(&written, source.view().written + each * size, size);
                factor.values[own_row][k + (is_transposed ? 0 : each)] = widened(bits, format);
                factor.is_undefined[own_row] |= bool(~written);
            }
        }
}

static void multiply_as_group(Warp* warps, const MatrixForm& form) {
    static Factor a, b;
    const Value* given = operands_of(warps[0].lanes[0]);
    for (u32 index = 0; index < 4; index++) {
        AsyncOperation reads = {&warps[index].lanes[0], warps[index].lanes[0].site, MULTIPLY_GROUPS};
        const Value* own = operands_of(*reads.lane);
        if (!index) read_factor(reads, b, 0, form.n, form.k, form.b, given[B_DESCRIPTOR].bits, given[B_TRANSPOSED].bits);
        if (form.registers[0]) gather(a, 16 * index, warps[index], {'a', 16, form.k, form.a}, SUMS + form.registers[2]);
        else read_factor(reads, a, 16 * index, 16, form.k, form.a, own[A_DESCRIPTOR].bits, given[A_TRANSPOSED].bits);
        start(std::move(reads), 0);
        accumulate(warps[index], form, a, 16 * index, b, {'c', 16, form.n, form.d}, SUMS, SUMS, s32(given[A_SCALE].bits * given[B_SCALE].bits), own[ADDS].bits);
    }
}

// Kernels let any one thread tell the producer that a tile is free, so each learns of all the reads.
static void wait_as_group(Warp* warps) {
    Lane& leader = warps[0].lanes[0];
    for (u32 index = 0; index < 4; index++) complete_groups(warps[index].lanes[0], MULTIPLY_GROUPS, operands_of(leader)[0].bits, leader);
    NOTIFY(on_barrier_init(warps));
    NOTIFY(on_arrival(leader, warps, true));
    NOTIFY(on_phase_end(warps));
    for (u32 index = 0; index < 128; index++) NOTIFY(on_passing((&leader)[index], warps));
}

void arrive_at_warp_group(Warp& warp) {
    Block& block = *warp.lanes[0].block;
    u32 first = warp.lanes[0].warpid / 4 * 4;
    if (32 * first + 128 > block.lanes.size()) fatal_fault(warp.lanes[0], BARRIER, "runs wgmma in a warp group of fewer than 128 threads");
    EACH_LANE(index, ~0u) warp.lanes[index].state = State::AT_WARP_GROUP;
    Warp* warps = &block.warps[first];
    const MatrixForm& form = form_of(warp.lanes[0]);
    auto is_there = [&](const Warp& each) { return each.lanes[0].state == State::AT_WARP_GROUP && &form_of(each.lanes[0]) == &form; };
    if (!std::all_of(warps, warps + 4, is_there)) return;
    form.operation == GROUP_WAIT ? wait_as_group(warps) : multiply_as_group(warps, form);
    for (u32 index = 0; index < 128; index++) wake(warps[0].lanes[index]);
}
