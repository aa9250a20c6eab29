// Matrices, and how a warp's registers hold them.
#pragma once

#include "machine.h"

inline u32 bits_in(Format format) {
    constexpr u32 widths[] = {64, 32, 32, 16, 16, 8, 8, 32, 8, 8, 4, 4};
    return widths[format];
}

// The bits of a sum, in its accumulator's format.
u64 encoded(double value, Format, bool saturates);

// A factor, with K along its rows' length. So B is kept transposed.
struct Factor {
    static constexpr u32 MOST_ROWS = 256, LONGEST_ROW = 64;
    double values[MOST_ROWS][LONGEST_ROW];
    bool is_undefined[MOST_ROWS];
};

// A matrix is cut into tiles of 8 rows. Four lanes share each row, and each has a run of elements
// in it. That one rule gives the layouts of mma and wgmma, and those that an H100 has for wmma.
struct Fragment {
    char role;
    u32 rows, columns;
    Format format;

    struct Element { u32 row, column, word, shift; };
    bool is_transposed() const { return role == 'c' && rows == 8 && columns == 32; }
    Element at(u32 lane, u32 index) const {
        if (is_transposed()) {
            Element found = Fragment{role, columns, rows, format}.at(lane, index);
            return std::swap(found.row, found.column), found;
        }
        u32 bits = bits_in(format), per_word = std::max(32 / bits, 1u), run = role == 'c' ? 2 : per_word;
        u32 down = rows / 8, across = columns / (4 * run), tile = index / run % (down * across);
        u32 row = role == 'b' ? tile / across : tile % down, column = role == 'b' ? tile % across : tile / down;
        return {8 * row + lane / 4, (4 * column + lane % 4) * run + index % run, index / per_word, index % per_word * bits};
    }
    u32 elements() const { return rows * columns / 32; }
    u64 mask() const { return ~0ull >> (64 - bits_in(format)); }
};

inline Value* operands_of(const Lane& lane) { return reinterpret_cast<Value*>(lane.request.value); }
const MatrixForm& form_of(const Lane&);

// Both take a warp's operands from `first` on, and the factor's rows from `first_row` on.
void gather(Factor&, u32 first_row, const Warp&, Fragment, u32 first);
void accumulate(const Warp&, const MatrixForm&, const Factor& a, u32 first_row, const Factor& b, Fragment sums, u32 first, u32 first_result, double scale, bool adds);
