// The narrow number formats, to and from double, which holds each of their values exactly.
#include <cstring>

#include "matrices.h"

struct FloatFormat { int exponent_bits, fraction_bits; u32 largest, padding; };

static FloatFormat layout_of(Format format) {
    switch (format) {
        case TF32: return {8, 10, 0x3fbff, 13};
        case F16: return {5, 10, 0x7bff};
        case BF16: return {8, 7, 0x7f7f};
        case E4M3: return {4, 3, 0x7e};  // It has no infinity, and one NaN.
        default: return {5, 2, 0x7b};
    }
}

template <class To, class From>
static To same_bits(From value) {
    To found;
    return memcpy(&found, &value, sizeof found), found;
}

double widened(u64 bits, Format format) {
    switch (format) {
        case F64: return same_bits<double>(bits);
        case F32: return same_bits<float>(u32(bits));
        case TF32: return same_bits<float>(u32(bits) & 0xffffe000);
        case BF16: return same_bits<float>(u32(bits << 16));
        case S32: return s32(bits);
        case S8: return s8(bits);
        case U8: return u8(bits);
        case S4: return s8(bits << 4) >> 4;
        case U4: return bits & 15;
        default: break;
    }
    auto [exponent_bits, fraction_bits, largest, padding] = layout_of(format);
    u32 width = exponent_bits + fraction_bits, magnitude = bits & ((1u << width) - 1);
    int bias = (1 << (exponent_bits - 1)) - 1;
    double value = magnitude >> fraction_bits ? same_bits<double>((u64(magnitude) << (52 - fraction_bits)) + (u64(1023 - bias) << 52))
                                              : magnitude * same_bits<double>(u64(1024 - bias - fraction_bits) << 52);
    if (magnitude > largest) value = magnitude == largest + 1 && format != E4M3 ? __builtin_inf() : __builtin_nan("");
    return bits >> width & 1 ? -value : value;
}

u32 narrowed(double value, Format format, Rounding rounding, bool stays_finite) {
    auto [exponent_bits, fraction_bits, largest, padding] = layout_of(format);
    u32 sign_bit = 1u << (exponent_bits + fraction_bits);
    if (value != value) return (sign_bit - 1) << padding;
    u64 bits = same_bits<u64>(value), significand = (bits & ~0ull >> 12) | u64(bool(bits << 1 >> 53)) << 52;
    bool is_negative = bits >> 63, grows = rounding == (is_negative ? RM : RP), is_nearest = rounding == RN || rounding == RNA;
    int exponent = int(bits << 1 >> 53) - 1023, lowest = 2 - (1 << (exponent_bits - 1));
    int shift = std::min(52 - fraction_bits + std::max(lowest - exponent, 0), 63);
    u64 whole = significand >> shift, rest = significand - (whole << shift), half = 1ull << (shift - 1);
    whole += is_nearest ? rest > half || (rest == half && (rounding == RNA || whole & 1)) : grows && rest;
    u64 magnitude = (u64(std::max(exponent - lowest, 0)) << fraction_bits) + whole;
    if (magnitude > largest) magnitude = largest + (!stays_finite && (is_nearest || grows || exponent == 1024));
    return (magnitude | (is_negative ? sign_bit : 0)) << padding;
}

u64 encoded(double value, Format format, bool saturates) {
    if (format == F64) return same_bits<u64>(value);
    if (format == F32) return same_bits<u32>(float(value));
    if (format == S32) return u32(s64(saturates ? std::clamp<double>(value, INT32_MIN, INT32_MAX) : value));
    return narrowed(value, format, RN, false);
}
