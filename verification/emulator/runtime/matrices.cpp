// The matrix instructions of a warp. Products are summed in double precision and rounded once, so
// their last bits may differ from a tensor core's.
#include "matrices.h"

#include <cstring>

const MatrixForm& form_of(const Lane& lane) { return *reinterpret_cast<const MatrixForm*>(u64(lane.request.bounds) << 32 | lane.request.lane); }

void matrix_collective(Thread* thread, const MatrixForm* form, Value* operands) {
    warp_collective(thread, MATRIX, ~0u, s64(operands), u64(form), u64(form) >> 32);
}

void gather(Factor& factor, u32 first_row, const Warp& warp, Fragment fragment, u32 first) {
    std::fill_n(factor.is_undefined + first_row, fragment.rows, false);
    for (u32 index = 0; index < fragment.elements(); index++) {
        auto [row, column, word, shift] = fragment.at(0, index);
        u32 run = fragment.at(1, index).column - column;
        for (u32 lane = 0; lane < 32; lane++) {
            Value given = operands_of(warp.lanes[lane])[first + word];
            factor.values[first_row + row + lane / 4][column + lane % 4 * run] = widened(given.bits >> shift, fragment.format);
            factor.is_undefined[first_row + row + lane / 4] |= given.undefined >> shift & fragment.mask();
        }
    }
}

void accumulate(const Warp& warp, const MatrixForm& form, const Factor& a, u32 first_row, const Factor& b, Fragment sums, u32 first, u32 first_result, double scale, bool adds) {
    Fragment results = {'c', sums.rows, sums.columns, form.d};
    Value found[32][128];
    u32 words = results.at(0, results.elements() - 1).word + 1;
    for (u32 index = 0; index < sums.elements(); index++) {
        Fragment::Element from = sums.at(0, index), to = results.at(0, index);
        for (u32 lane = 0; lane < 32; lane++) {
            u32 down = lane / 4, across = lane % 4 * 2;
            if (sums.is_transposed()) std::swap(down, across);
            u32 row = first_row + from.row + down, column = from.column + across;
            double even = 0, odd = 0;
            for (u32 k = 0; k < form.k; k += 2) even += a.values[row][k] * b.values[column][k], odd += a.values[row][k + 1] * b.values[column][k + 1];
            Value before = adds ? operands_of(warp.lanes[lane])[first + from.word] : Value{}, &result = found[lane][to.word];
            bool is_undefined = a.is_undefined[row] || b.is_undefined[column] || before.undefined >> from.shift & sums.mask();
            if (!to.shift) result = {};
            result.bits |= encoded(scale * (even + odd) + widened(before.bits >> from.shift, sums.format), form.d, form.saturates) << to.shift;
            result.undefined |= (is_undefined ? COMPUTED & results.mask() : 0) << to.shift;
        }
    }
    for (u32 lane = 0; lane < 32; lane++) std::copy_n(found[lane], words, operands_of(warp.lanes[lane]) + first_result);
}

static void multiply(const Warp& warp, const MatrixForm& form) {
    static Factor a, b;
    gather(a, 0, warp, {'a', form.m, form.k, form.a}, 0);
    gather(b, 0, warp, {'b', form.n, form.k, form.b}, form.registers[0]);
    accumulate(warp, form, a, 0, b, {'c', form.m, form.n, form.c}, form.registers[0] + form.registers[1], 0, 1, true);
}

// Up to four matrices of 8 by 8 halves, of which each row belongs to one lane's address.
struct Rows {
    u16 values[32][8], undefined[32][8];

    std::pair<u16&, u16&> at(u32 matrix, u32 lane, u32 half, bool transposes) {
        u32 across = lane % 4 * 2 + half, row = 8 * matrix + (transposes ? across : lane / 4), column = transposes ? lane / 4 : across;
        return {values[row][column], undefined[row][column]};
    }

    void take(const Warp& warp, u32 first, u32 count, bool transposes) {
        for (u32 each = 0; each < 64 * count; each++) {
            Value given = operands_of(warp.lanes[each / 2 % 32])[first + each / 64];
            at(each / 64, each / 2 % 32, each % 2, transposes) = std::pair<u16, u16>(given.bits >> each % 2 * 16, given.undefined >> each % 2 * 16);
        }
    }

    void give(const Warp& warp, u32 count, bool transposes) {
        for (u32 each = 0; each < 32 * count; each++) {
            auto low = at(each / 32, each % 32, 0, transposes), high = at(each / 32, each % 32, 1, transposes);
            operands_of(warp.lanes[each % 32])[each / 32] = {low.first | u32(high.first) << 16, low.second | u32(high.second) << 16};
        }
    }
};

static void move_rows(Warp& warp, const MatrixForm& form) {
    Rows rows;
    u32 count = form.registers[0];
    if (form.operation == TRANSPOSE) return rows.take(warp, 0, 1, false), rows.give(warp, 1, true);
    if (form.operation == STORE_ROWS) rows.take(warp, 1, count, form.transposes);
    for (u32 row = 0; row < 8 * count; row++) {
        Lane& lane = warp.lanes[row];
        if (form.operation == STORE_ROWS) {
            write_bytes(lane, operands_of(lane)[0].bits, 16, rows.values[row], rows.undefined[row]);
            continue;
        }
        View view = read_bytes(lane, operands_of(lane)[0].bits, 16);
        memcpy(rows.values[row], view.bytes, 16), memcpy(rows.undefined[row], view.written, 16);
        for (u16& each : rows.undefined[row]) each = ~each;
    }
    if (form.operation == STORE_ROWS) return;
    rows.give(warp, count, form.transposes);
    NOTIFY(on_warp_operation(warp, ~0u, false));  // No lane goes on before all rows are read.
}

void run_matrix_operation(Warp& warp, u32 lanes) {
    Lane& leader = warp.lanes[__builtin_ctz(lanes)];
    if (~lanes) fatal_fault(leader, BARRIER, text("runs a matrix instruction with only the lanes 0x%08x, and it needs all 32", lanes));
    const MatrixForm& form = form_of(leader);
    for (u32 lane = 1; lane < 32; lane++)
        if (&form_of(warp.lanes[lane]) != &form) fatal_fault(warp.lanes[lane], BARRIER, "runs another matrix instruction than lane 0 of its warp");
    if (form.operation == GROUP_MULTIPLY || form.operation == GROUP_WAIT) return arrive_at_warp_group(warp);
    form.operation == MULTIPLY ? multiply(warp, form) : move_rows(warp, form);
    EACH_LANE(index, lanes) wake(warp.lanes[index]);
}

void move_fragment(Thread* thread, const MatrixForm* form, Value* operands) {
    Lane& lane = lane_of(thread);
    char role = form->fragment;
    Fragment fragment = {role, role == 'b' ? form->n : form->m, role == 'c' ? form->n : form->k, form->a};
    bool stores = form->operation == STORE_FRAGMENT, is_along_rows = form->transposes == (role == 'b');
    u64 address = operands[0].bits, stride = operands[1].bits ?: is_along_rows ? fragment.columns : fragment.rows;
    u32 size = bits_in(form->a) / 8, bytes = is_along_rows != fragment.is_transposed() ? std::max(size, 4u) : size;  // A word's elements are neighbours.
    if (!stores) std::fill_n(operands, form->registers[0], Value{});
    for (u32 index = 0; index < fragment.elements(); index += bytes / size) {
        auto [row, column, word, shift] = fragment.at(lane.laneid, index);
        u64 at = address + size * (is_along_rows ? row * stride + column : column * stride + row);
        Value part = stores ? Value{operands[2 + word].bits >> shift, operands[2 + word].undefined >> shift} : Value{0, ~0ull};
        if (stores) {
            write_bytes(lane, at, bytes, &part.bits, &part.undefined);
            continue;
        }
        View view = read_bytes(lane, at, bytes);
        memcpy(&part.bits, view.bytes, bytes), memcpy(&part.undefined, view.written, bytes);
        operands[word].bits |= part.bits << shift, operands[word].undefined |= ~part.undefined << shift;
    }
    // A fragment of halves has more registers than it needs, and they repeat.
    u32 words = fragment.at(0, fragment.elements() - 1).word + 1;
    for (u32 word = words; word < form->registers[0] && !stores; word++) operands[word] = operands[word % words];
}
