// The PTX operations that C has no operator for. Registers hold bits, also of floats.
#pragma once

#include <fenv.h>
#include <math.h>

#include "device.h"

typedef float f32;
typedef double f64;
typedef __int128 s128;
typedef unsigned __int128 u128;

// As functions, these two would take a sixth of the time to compile a large kernel.
#define as_f32(given) (union { u32 bits; f32 value; }){given}.value
#define bits_of_f32(given) (union { f32 value; u32 bits; }){given}.bits
static inline f64 as_f64(u64 bits) { return (union { u64 bits; f64 value; }){bits}.value; }
static inline u64 bits_of_f64(f64 value) { return (union { f64 value; u64 bits; }){value}.bits; }

#define FLUSHED(value, smallest) ({ __auto_type exact = value; fabs(exact) < smallest ? exact * 0 : exact; })
static inline f64 saturated(f64 value) { return value > 1 ? 1 : value > 0 ? value : 0; }
static inline s128 clamped(s128 value, s128 low, s128 high) {
    return value < low ? low : value > high ? high : value;
}
static inline u64 clamped_float(f64 value, s64 low, u64 high, u64 for_nan) {
    return value != value ? for_nan : value <= low ? low : value >= high ? high : value < 0 ? (s64)value : (u64)value;
}
static inline f64 rectified(f64 value) { return value <= 0 ? 0 : value; }
// Unlike C's, these order the two zeros.
static inline f64 float_min(f64 a, f64 b) { return a == b ? (signbit(a) ? a : b) : fmin(a, b); }
static inline f64 float_max(f64 a, f64 b) { return a == b ? (signbit(a) ? b : a) : fmax(a, b); }

// Volatile operands and result keep the compiler from moving the work to where the usual mode applies.
#define OPAQUE(value) ({ volatile __typeof__(value) opaque = value; opaque; })
#define ROUNDED(type, mode, expression) \
    ({ fesetround(mode); volatile type rounded = expression; fesetround(FE_TONEAREST); rounded; })

// An inexact double with an odd last bit rounds to a narrow format as the exact value would.
static inline f64 odd_toward(f64 value, f64 error) {
    if (!(error > 0 || error < 0) || bits_of_f64(value) & 1) return value;
    return as_f64(bits_of_f64(value) + ((error > 0) == (value > 0) ? 1 : -1));
}
static inline f64 odd_sum(f64 a, f64 b) {
    f64 sum = a + b, part = sum - a;
    return odd_toward(sum, (a - (sum - part)) + (b - part));
}
static inline f64 odd_integer(s128 value) { return odd_toward(value, value - (s128)(f64)value); }

static inline u64 low_bits(u32 count) { return count >= 64 ? ~0ull : (1ull << count) - 1; }
static inline u32 leading_zeros(u64 value, u32 width) {
    return value ? __builtin_clzll(value) - (64 - width) : width;
}

static inline u64 reversed(u64 value, u32 width) {
    u64 result = 0;
    for (u32 bit = 0; bit < width; bit++) result = result << 1 | (value >> bit & 1);
    return result;
}

// A signed `value` comes sign-extended.
static inline u32 highest_bit(u64 value, u32 width, bool is_signed, bool as_shift) {
    if (is_signed && (s64)value < 0) value = ~value;
    if (!value) return ~0u;
    return as_shift ? leading_zeros(value, width) : 63 - __builtin_clzll(value);
}

static inline u64 extracted(u64 value, u8 start, u8 length, u32 width, bool is_signed) {
    if (!length) return 0;
    u32 kept = start >= width ? 0 : start + length > width ? width - start : length;
    u64 field = kept ? value >> start & low_bits(kept) : 0;
    bool negative = is_signed && value >> (kept ? start + kept - 1 : width - 1) & 1;
    return negative ? field | ~low_bits(kept) : field;
}

static inline u64 inserted(u64 field, u64 into, u8 start, u8 length) {
    if (start >= 64) return into;
    u64 mask = low_bits(length) << start;
    return (into & ~mask) | (field << start & mask);
}

static inline u32 permuted(u32 low, u32 high, u32 selector) {
    u64 bytes = (u64)high << 32 | low;
    u32 result = 0;
    for (int i = 0; i < 4; i++, selector >>= 4) {
        s8 byte = bytes >> 8 * (selector & 7);
        result |= (u32)(u8)(selector & 8 ? byte >> 7 : byte) << 8 * i;
    }
    return result;
}

static inline u32 looked_up(u32 a, u32 b, u32 c, u8 table) {
    u32 result = 0;
    for (int row = 0; row < 8; row++)
        if (table >> row & 1) result |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
    return result;
}

static inline u32 nth_set_bit(u32 mask, u32 base, s32 offset) {
    if (!offset) return base < 32 && mask >> base & 1 ? base : ~0u;
    s32 step = offset > 0 ? 1 : -1;
    for (u32 bit = base; bit < 32; bit += step)
        if (mask >> bit & 1 && !(offset -= step)) return bit;
    return ~0u;
}

// dp4a and dp2a: `a` has `count` elements, and `b` has bytes.
static inline u32 dot_product(u32 a, u32 b, u32 count, bool a_is_signed, bool b_is_signed) {
    u32 sum = 0, width = 32 / count;
    for (u32 i = 0; i < count; i++) sum += extracted(a, i * width, width, 32, a_is_signed) * extracted(b, i * 8, 8, 32, b_is_signed);
    return sum;
}
