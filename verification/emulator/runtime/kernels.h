// The vocabulary of translated kernels.
#pragma once

#include "arithmetic.h"
#include "device.h"

// `fuel` is how many accesses the thread may make before another gets its turn. It is 0 in
// lockstep, where a thread also stops at each branch target for the rest of its warp.
#define ACCESS(at) t->site = at; if (--fuel <= 0) return false; case at:;
#define RECONVERGE(at) if (fuel <= 0) { t->site = at; return false; } case at:;
#define WAIT(at, ...) t->site = at; __VA_ARGS__; return false; case at:;
#define CALL(at, ...) t->site = at; enter_function(t, __VA_ARGS__); return true; case at:;
#define BACK_EDGE(at, loop, state) t->site = at; if (back_edge(t, loop, state)) return false; case at:;
#define TRACE(at) if (__builtin_expect(t->trace != 0, 0) && trace_site(t, at)) return false;

#define READ_SHARED_WORD(site, given) ({                                                          \
    u32 address = given;                                                                          \
    CachedWord* word = (CachedWord*)((u8*)cached_words + 2 * (u64)address);                       \
    __builtin_expect(!(address & (~0u << SHARED_RANK_SHIFT | 3)) && (word->key == block_key || word->key == warp_key), 1) \
        ? (Value){word->bits, 0} : read_shared_word(t, site, address); })
#define MATRIX_FORM(...) ({ static const MatrixForm form = {__VA_ARGS__}; &form; })

#define SHARED(address) (SHARED_WINDOW | (u32)(address))
#define LOCAL(address) (LOCAL_WINDOW | (u32)(address))
#define STORE(target, value) \
    do { __typeof__(target) stored = value; if (target != stored) target = stored, changed(t); } while (0)

static inline void changed(Thread* t) { t->effects++, progress++; }

static inline u64 mix(u64 hash, u64 value) {
    hash = (hash ^ value) * 0x9e3779b97f4a7c15ull;
    return hash ^ hash >> 32;
}

// Brent's cycle detection. `state` hashes the registers that steer the loop's next iteration.
static inline bool back_edge(Thread* t, Loop* loop, u64 state) {
    state = mix(state, t->effects);
    if (loop->iterations && state == loop->state) return repeat_iteration(t, loop), true;
    if (t->idling_in == loop) t->idling_in = 0;
    loop->iterations++;
    if (!(loop->iterations & (loop->iterations - 1))) *loop = (Loop){state, progress, loop->iterations, t->syncs};
    return loop->iterations % 1024 == 0;  // Even a loop with no access must let others run.
}

static inline void leave_loop(Thread* t, Loop* loop) {
    loop->iterations = 0;
    if (t->idling_in == loop) t->idling_in = 0;
}

// A loop that watches the clock is not stuck.
static inline u64 read_clock(Thread* t) { return t->effects++, progress += !module.checks, instructions; }

// The undefined bits of a result, from those of its operands.
#define ALL_OF(undefined) ((undefined) ? COMPUTED : 0)
#define UPWARD_OF(undefined) (((u64)(undefined) | -(u64)(undefined)) & COMPUTED)
#define HALVES_OF(undefined) ((u16)ALL_OF((u16)(undefined)) | ALL_OF((u32)(undefined) >> 16) << 16)
#define CHECK_DEFINED(undefined, site, as_address) \
    if (__builtin_expect(undefined != 0, 0)) undefined = 0, undefined_use(t, site, as_address);
