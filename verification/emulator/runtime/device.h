// What translated kernels, which are C, share with the runtime, which is C++.
//
// A device function is resumable: its registers live in its frame, and it returns to the
// scheduler before a memory access with `Thread.site` saying where to go on.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
typedef int8_t s8;
typedef int16_t s16;
typedef int32_t s32;
typedef int64_t s64;

typedef struct Thread Thread;
typedef struct { u32 x, y, z; } Triple;
typedef struct { u32 offset, size; } Span;

// As PTX's memory model has them, with its defaults filled in. A weak access has no scope.
typedef enum { WEAK, VOLATILE, MMIO, RELAXED, ACQUIRE, RELEASE, ACQ_REL, SC } Ordering;
typedef enum { NO_SCOPE, CTA, CLUSTER, GPU, SYS } Scope;
// By rows, eight lanes make one pass whatever their addresses. In bulk, a copy engine or a tensor core does the work.
typedef enum { BY_LANE, BY_ROWS, IN_BULK } AccessForm;

// An instruction, or another place where a thread can stop.
typedef struct Site {
    const char* file;  // None if it is not in the library's own source.
    u32 line;
    Ordering ordering;
    Scope scope;
    const char* opcode;  // Only of loads, stores, atomics, fences and barriers.
    bool is_used;        // Some instruction reads its result,
    bool decides;        // and a branch depends on it.
    bool is_in_library;  // Its line is only the one that called it.
    AccessForm form;
    u32 next_word;       // The site that loads the next shared word, which ptxas may merge with this.
    // Only at the start of a basic block. costs.py says what these are.
    u32 instructions, cycles, waits;
    const char* mix;
} Site;

typedef struct { u32 offset, size; const char* name; } SharedVariable;

typedef struct {
    const char* name;
    bool (*resume)(Thread*, int fuel);  // True after a call or a return: it has not yielded.
    u32 entry, frame_bytes;
    Span local, result;                 // `local` is within the frame, the others within `local`.
    const Span* parameters;
    u32 parameter_count;
    // Only for kernels.
    const SharedVariable* shared;       // By slot. Slot 0 is the dynamic part.
    u32 shared_slots, shared_bytes, registers, most_threads;
    Triple cluster;
} Function;

typedef struct {
    const char* name;
    u64 size;
    bool managed;
    u64 address;
    u8* bytes;
} Variable;

typedef struct {
    const Function* functions;
    u32 function_count;
    Variable* variables;
    u32 variable_count, architecture;
    bool checks;           // It tracks unwritten values, and goes on after a fault.
    bool has_flat_shared;  // Shared addresses are a GPU's own, as matrix descriptors need.
    void (*initialize_variables)(void);
    const Site* sites;
} Module;

typedef struct Frame {
    const Function* function;
    struct Frame* caller;
    u8* result;
    u32 return_site, local_base;
} Frame;

// What a thread remembers of a loop, to notice that it spins.
typedef struct { u64 state, progress; u32 iterations, syncs; } Loop;

typedef struct { Triple ctaid, clusterid, cluster_ctaid; u32 cluster_ctarank, smid; } Position;

typedef struct {
    Triple ntid, nctaid, nclusterid, cluster_nctaid;
    u32 cluster_nctarank, is_explicit_cluster, dynamic_smem_size, nsmid;
    u64 workspace;  // Of the grid barrier.
    const u8* parameters;
    const SharedVariable* shared;
} Grid;

struct Thread {
    Frame* frame;
    u32 site;
    u32 effects;         // Goes up whenever the thread changes anything outside its registers.
    const u64* watched;  // The word that it read last,
    u64 seen;            // and what that held.
    Loop* idling_in;
    u32 syncs;        // How many barriers and warp operations it has taken part in.
    u32 laneid, warpid;
    Triple tid;
    const Position* position;
    u64 result;          // From the last barrier or warp operation.
    u32 undefined;       // The undefined bits of what it gave that operation, and then of its result.
    bool result_flag;
    struct LaneTrace* trace;  // Only while its block is being profiled.
};

extern const Module module;
extern Grid grid;
extern u64 instructions;
extern u64 progress;  // Goes up whenever anything changes that another thread could be waiting for.

// Generic addresses. Those of global memory are in memory.cpp.
#define SHARED_WINDOW 0x5100000000000000ull
#define LOCAL_WINDOW 0x5200000000000000ull
#define PARAMETER_WINDOW 0x5300000000000000ull
#define FUNCTION_WINDOW 0x5400000000000000ull
#define WINDOW_OF(address) ((address) & ~0xffffffffull)
// A shared address holds a block's rank plus one (or 0 for its own), a variable's slot, and an
// offset that starts well inside the slot. So an overrun never lands in another variable.
#define SHARED_RANK_SHIFT 27
#define SHARED_SLOT_SHIFT 19
#define SHARED_MARGIN 0x20000u
#define SHARED_ADDRESS(slot) ((u32)(slot) << SHARED_SLOT_SHIFT | SHARED_MARGIN)
// The driver keeps the start of each block's shared memory, and cooperative groups use it.
#define RESERVED_SHARED_BYTES 1024u
#define RESERVED_SHARED_SLOT 255
#define FLAT_SHARED_ADDRESS(slot) (RESERVED_SHARED_BYTES + grid.shared[slot].offset)

// Where a module checks, each value has a mask of its undefined bits. A byte that nobody wrote has
// all of them, and a byte that was computed from one has this pattern.
#define COMPUTED 0xa5a5a5a5a5a5a5a5ull

static inline bool is_computed(u64 undefined) {
    u64 others = undefined ^ COMPUTED;
    return (others - 0x0101010101010101ull) & ~others & 0x8080808080808080ull;
}

typedef struct { u64 bits, undefined; } Value;
// Memory keeps the inverse of that mask, so that fresh pages are unwritten.
typedef struct { u8 *bytes, *written; } View;
typedef struct { void* bytes; u64 undefined; } Update;

// A shared word that is in bounds and written, and whose next reads would tell the race detector
// nothing new. That holds for a block or a warp with this key, until the word is written again.
typedef struct { u32 key, bits; } CachedWord;
extern __attribute__((visibility("hidden"))) CachedWord cached_words[];  // By address.
extern __attribute__((visibility("hidden"))) u32 block_key, warp_key;    // Those of the running thread.

typedef enum { F64, F32, TF32, F16, BF16, E4M3, E5M2, S32, S8, U8, S4, U4 } Format;
typedef enum { RN, RZ, RM, RP, RNA } Rounding;

typedef enum {
    MULTIPLY, LOAD_FRAGMENT, STORE_FRAGMENT, LOAD_ROWS, STORE_ROWS, TRANSPOSE, GROUP_MULTIPLY, GROUP_WAIT,
} MatrixOperation;

// A matrix instruction. matrices.py says in which order each has its operands.
typedef struct {
    MatrixOperation operation;
    u32 m, n, k;
    Format a, b, c, d;
    u32 registers[3];  // How many hold A, B and C.
    char fragment;     // Which of those a load or store moves.
    bool transposes, saturates;
} MatrixForm;

typedef enum { COPY_GROUPS, BULK_GROUPS, MULTIPLY_GROUPS } GroupKind;

typedef enum { READ, WRITE, ATOMIC } AccessKind;
typedef enum {
    WARP_SYNC, SHUFFLE_UP, SHUFFLE_DOWN, SHUFFLE_BFLY, SHUFFLE_IDX, VOTE_ALL, VOTE_ANY, VOTE_UNI,
    VOTE_BALLOT, MATCH_ANY, MATCH_ALL, REDUX_ADD, REDUX_MIN, REDUX_MAX, REDUX_AND, REDUX_OR,
    REDUX_XOR, ELECT, MATRIX,
} WarpOperation;

// Checks an access, tells the observers, and gives the bytes.
void* checked_access(Thread*, u64 address, u32 bytes, AccessKind);
__attribute__((cold)) bool trace_site(Thread*, u32 site);  // True if it has ended the thread.
void fence(Thread*, u32 site);
u32 shared_in_block(Thread*, u32 address, u32 rank);

// Where a module checks, these take the place of `checked_access`. `undefined` may be null.
#define EACH_ACCESS_SIZE(X) X(1) X(2) X(4) X(8) X(16) X(32)
#define DECLARE_ACCESSES(size)                                                                    \
    View read_##size(Thread*, u32 site, u64 address);                                             \
    View read_shared_##size(Thread*, u32 site, u32 address);                                      \
    void write_##size(Thread*, u32 site, u64 address, const void* values, const void* undefined);
EACH_ACCESS_SIZE(DECLARE_ACCESSES)
Value read_shared_word(Thread*, u32 site, u32 address);
Update checked_update(Thread*, u32 site, u64 address, u32 bytes, u64 undefined, bool exchanges);
__attribute__((cold)) void undefined_use(Thread*, u32 site, bool as_address);

double widened(u64 bits, Format);
u32 narrowed(double value, Format, Rounding, bool stays_finite);

// After each of these, the thread must return to the scheduler.
void warp_collective(Thread*, WarpOperation, u32 mask, s64 value, u32 lane, u32 bounds);
void wait_for_active_mask(Thread*);
void arrive_at_barrier(Thread*, u32 barrier, u32 threads, bool vote, bool waits);
void wait_for_cluster(Thread*);
void repeat_iteration(Thread*, Loop*);
void back_off(Thread*, bool is_waiting);
void matrix_collective(Thread*, const MatrixForm*, Value* operands);

void arrive_at_cluster(Thread*);
void move_fragment(Thread*, const MatrixForm*, Value* operands);

void mbarrier_init(Thread*, u64 address, u32 count);
u64 mbarrier_update(Thread*, u64 address, u32 arrivals, s32 expected_bytes, bool drops);
bool mbarrier_passed(Thread*, u64 address, u32 parity);

// With no `mbarrier`, a bulk copy joins a group. `blocks` is a multicast's mask, or 0.
void copy_async(Thread*, u64 to, u64 from, u32 bytes, u32 source_bytes);
void copy_bulk(Thread*, u64 to, u64 from, u32 bytes, u64 mbarrier, u32 blocks);
void copy_tensor(Thread*, u64 shared, u64 map, const s32* corner, u32 rank, u64 mbarrier, u32 blocks);
void arrive_after_copies(Thread*, u64 mbarrier, bool is_expected);
void commit_group(Thread*, GroupKind);
void wait_for_groups(Thread*, GroupKind, u32 left);

void enter_function(Thread*, u64 address, u8* const* arguments, u32 count, u8* result);
void leave_function(Thread*);
void end_thread(Thread*);

s32 device_vprintf(Thread*, u64 format, u64 arguments);
u64 device_malloc(Thread*, u64 bytes);
void device_free(Thread*, u64 address);
// If these two return, the thread has ended.
void device_assertion(Thread*, u64 text);
void device_trap(Thread*);
void register_linked_unit(void (*register_all)(void**));
__attribute__((noreturn)) void unsupported_instruction(Thread*, const char* name);
__attribute__((noreturn)) void unsupported_call(const char* name);

#ifdef __cplusplus
}
#endif
