// Prints each operation whose result on the device differs from that of NVIDIA's own host code.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include <cstdio>
#include <random>

using u64 = unsigned long long;
constexpr int CASES = 4096;

// NaNs differ only in their payloads.
__host__ __device__ u64 bits(__half x) { return __hisnan(x) ? 1 << 16 : __half_as_ushort(x); }
__host__ __device__ u64 bits(__nv_bfloat16 x) { return __hisnan(x) ? 1 << 16 : __bfloat16_as_ushort(x); }
__host__ __device__ u64 bits(__half2 x) { return bits(x.x) << 32 | bits(x.y); }
__host__ __device__ u64 bits(__nv_bfloat162 x) { return bits(x.x) << 32 | bits(x.y); }
__host__ __device__ u64 bits(float x) { u64 found = 0; return memcpy(&found, &x, 4), x == x ? found : ~0ull; }
__host__ __device__ u64 bits(long long x) { return x; }
__host__ __device__ u64 bits(int x) { return x; }

#define NARROW(X, T, name, a, b)                                                                       \
    X(a + b) X(a - b) X(a * b) X(-a) X(__habs(a)) X(__hmax(a, b)) X(__habs(__hmin_nan(a, b))) X(int(a < b)) X(int(__hgeu(a, b))) \
    X(float(a)) X(__##name##2int_rz(a)) X(__##name##2ll_rz(a)) X(__float2##name##_rn(f)) X(__float2##name##_rz(f)) \
    X(__float2##name##_rd(f)) X(__float2##name##_ru(f)) X(__double2##name(f * 1.0000001)) X(__int2##name##_rn(word)) \
    X(__ll2##name##_rn(word * 77777777777ll)) X(T(a, b) + T(b, b)) X(T(a, b) * T(a, a)) X(__hlt2(T(a, b), T(b, a)))
#define EIGHT_BITS(X, T, format) \
    X(__half(T(f))) X(__half(T(h))) X(__half2(__nv_cvt_fp8x2_to_halfraw2(word, format))) \
    X(__half2(__nv_cvt_fp8x2_to_halfraw2(__nv_cvt_float2_to_fp8x2({f, -3 * f}, __NV_SATFINITE, format), format)))
#define ALL(X)                                                                                         \
    NARROW(X, __half2, half, h, other_h) NARROW(X, __nv_bfloat162, bfloat16, b16, other_b16)           \
    EIGHT_BITS(X, __nv_fp8_e4m3, __NV_E4M3) EIGHT_BITS(X, __nv_fp8_e5m2, __NV_E5M2)                    \
    X(__floats2half2_rn(f, 2 * f)) X(__floats2bfloat162_rn(f, 3 * f)) X(__hadd_sat(h, other_h))        \
    X(int(__vimax3_s16x2(word, word >> 7, word * 3))) X(int(__viaddmin_u16x2(word, word >> 3, word * 5)))
#define COUNT(...) +1
#define NAME(...) #__VA_ARGS__,
#define COMPUTE(...) *results++ = bits(__VA_ARGS__);
constexpr int OPERATIONS = ALL(COUNT);

__host__ __device__ void compute(int word, u64* results) {
    __half h = __ushort_as_half(word), other_h = __ushort_as_half(word >> 16);
    __nv_bfloat16 b16 = __ushort_as_bfloat16(word), other_b16 = __ushort_as_bfloat16(word >> 16);
    float f;
    memcpy(&f, &word, 4);
    if (word & 0x10000) f = float(h) * (word & 0x20000 ? 1.00048828125f : 1.0625f);  // Ties, and the narrow ranges.
    ALL(COMPUTE)
}

__global__ void compute_all(const int* words, u64* results) {
    int index = blockIdx.x * 64 + threadIdx.x;
    compute(words[index], results + index * OPERATIONS);
}

#define PTX(text, ...) ({ u64 result; asm volatile("{ .reg .b32 r; .reg .b16 h; " text " }" : "=l"(result) : __VA_ARGS__); result; })
#define WORD(text, ...) PTX(text "; cvt.u64.u32 %0, r;", __VA_ARGS__)
#define EXPECT(found, wanted) if (u64 value = found; value != (wanted)) printf("%s gives %llx\n", #found, value);

// The expected values follow from the text of the PTX manual.
__global__ void by_the_manual(float nan, int zero) {
    EXPECT(WORD("cvt.rzi.s32.f32 r, %1", "f"(nan)), 0)
    EXPECT(WORD("cvt.rzi.s32.f64 r, %1", "d"(double(nan))), 0x80000000)
    EXPECT(PTX("cvt.rzi.u64.f32 %0, %1;", "f"(nan)), 1ull << 63)
    EXPECT(WORD("cvt.rna.tf32.f32 r, %1", "r"(0x3f801000 + zero)), 0x3f802000)
    EXPECT(WORD("cvt.rn.tf32.f32 r, %1", "r"(0x3f801000 + zero)), 0x3f800000)
    EXPECT(WORD("cvt.rn.satfinite.f16x2.f32 r, %1, %2", "f"(1e9f + zero), "f"(-1.f)), 0x7bffbc00)
    EXPECT(WORD("fma.rn.bf16x2 r, %1, %2, %3", "r"(0x3fc03fc0 + zero), "r"(0x3f833f83), "r"(0x00018001)), 0x3fc53fc4)
    EXPECT(WORD("fma.rn.relu.f16x2 r, %1, %1, %2", "r"(0x3c004000 + zero), "r"(0xc000c000)), 0x00004000)
    EXPECT(WORD("min.xorsign.abs.f32 r, %1, %2", "r"(0xc0000000 + zero), "r"(0x3f800000)), 0xbf800000)
    EXPECT(WORD("prmt.b32.b4e r, %1, %2, 1", "r"(0x33221100 + zero), "r"(0x77665544)), 0x66770011)
    EXPECT(WORD("dp2a.hi.s32.s32 r, %1, %2, 5", "r"(0xffff0002 + zero), "r"(0x03fe0000)), 0xfffffffe)
    EXPECT(WORD("dp4a.u32.s32 r, %1, %2, 0", "r"(0xff000001 + zero), "r"(0xff000007)), 0xffffff08)
    EXPECT(WORD("cvt.pack.sat.u8.s32.b32 r, %1, -4, 0x1234", "r"(300 + zero)), 0x1234ff00)
    EXPECT(WORD("mad.hi.sat.s32 r, %1, %1, %1", "r"(0x7fffffff + zero)), 0x7fffffff)
    EXPECT(WORD("sub.cc.u32 r, %1, 2; subc.u32 r, 9, 3", "r"(1 + zero)), 5)
}

int main() {
    const char* names[] = {ALL(NAME)};
    const int special[] = {0, 0x8000, 1, 0x7c00, 0xfc00, 0x7e00, 0x7bff, 0x3c00, 0x7f80, 0xff80, 0x7fc0, 0x7f7f, 0x5f00, 0x0400};
    int* words;
    u64 *found, wanted[OPERATIONS];
    cudaMallocManaged(&words, CASES * sizeof(int)), cudaMallocManaged(&found, CASES * sizeof wanted);
    std::mt19937 chance;
    for (int i = 0; i < CASES; i++) words[i] = i < 196 ? special[i / 14] << 16 | special[i % 14] : chance();
    compute_all<<<CASES / 64, 64>>>(words, found);
    by_the_manual<<<1, 1>>>(NAN, 0);
    cudaDeviceSynchronize();
    for (int i = 0, shown = 0; i < CASES; i++) {
        compute(words[i], wanted);
        for (int j = 0; j < OPERATIONS; j++)
            if (wanted[j] != found[i * OPERATIONS + j] && shown++ < 20) printf("%s of %x gives %llx, not %llx\n", names[j], words[i], found[i * OPERATIONS + j], wanted[j]);
    }
    cudaFree(words), cudaFree(found);
    printf("%d operations\n", OPERATIONS);
}
