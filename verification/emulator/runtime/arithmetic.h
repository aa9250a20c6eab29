// The PTX operations that C has no operator for. Registers hold bits, also of floats.
#pragma once

#include <fenv.h>
#include <math.h>

#include "device.h"

typedef float f32;
typedef double f64;
typedef __int128 s128;
typedef unsigned __int128 u128;

static inline f32 as_f32(u32 bits) { return (union { u32 bits; f32 value; }){bits}.value; }
static inline f64 as_f64(u64 bits) { return (union { u64 bits; f64 value; }){bits}.value; }
static inline u32 bits_of_f32(f32 value) { return (union { f32 value; u32 bits; }){value}.bits; }
static inline u64 bits_of_f64(f64 value) { return (union { f64 value; u64 bits; }){value}.bits; }

static inline f32 flushed(f32 value) { return fabsf(value) < 0x1p-126f ? copysignf(0, value) : value; }
static inline f64 saturated(f64 value) { return value > 1 ? 1 : value > 0 ? value : 0; }
static inline s128 clamped(s128 value, s128 low, s128 high) {
    return value < low ? low : value > high ? high : value;
}
static inline s128 clamped_float(f64 value, s128 low, s128 high) {
    return value != value ? 0 : value <= low ? low : value >= high ? high : (s128)value;
}
// Unlike C's, these order the two zeros.
static inline f64 float_min(f64 a, f64 b) { return a == b ? (signbit(a) ? a : b) : fmin(a, b); }
static inline f64 float_max(f64 a, f64 b) { return a == b ? (signbit(a) ? b : a) : fmax(a, b); }

// The barriers keep the compiler from moving the work to where the usual mode applies.
#define ROUNDED(type, mode, expression) ({                                   \
    fesetround(mode); __asm__ volatile("" ::: "memory");                     \
    volatile type rounded = expression;                                      \
    __asm__ volatile("" ::: "memory"); fesetround(FE_TONEAREST); rounded; })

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
