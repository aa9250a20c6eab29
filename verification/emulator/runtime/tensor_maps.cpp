// Copies of a tensor's box, between global and shared memory.
#include <cstring>

#include "machine.h"

static void add_box(AsyncOperation& copy, const TensorMap& map, u64 shared, const s32* corner, bool loads) {
    u32 size = map.element_bytes, rows = 1, counts[5];
    for (u32 axis = 1; axis < map.rank; axis++) rows *= counts[axis] = (map.box[axis] + map.steps[axis] - 1) / map.steps[axis];
    u32 row_bytes = map.box[0] * size, pitch = std::max<u32>(row_bytes, map.swizzle_bytes);
    copy.bytes = rows * row_bytes;
    for (u32 row = 0; row < rows; row++) {
        u64 global = map.address;
        bool is_inside = true;
        for (u32 axis = 1, rest = row; axis < map.rank; rest /= counts[axis++]) {
            s64 at = s64(corner[axis]) + rest % counts[axis] * map.steps[axis];
            is_inside &= u64(at) < map.sizes[axis], global += at * map.strides[axis - 1];
        }
        for (u32 byte = 0, bytes; byte < row_bytes; byte += bytes) {
            s64 column = s64(corner[0]) + byte / size;
            bool is_there = is_inside && u64(column) < map.sizes[0];
            bytes = byte % 16 == 0 && (!is_inside || (is_there && column + 16 / size <= map.sizes[0])) ? 16 : size;
            u64 own = shared + row * pitch + byte;
            if (map.swizzle_bytes) own ^= (own >> 7 & (map.swizzle_bytes / 16 - 1)) << 4;
            if (loads) add_piece(copy, own, global + column * size, bytes, is_there ? bytes : 0, 1);
            else if (is_there) add_piece(copy, global + column * size, own, bytes, bytes, 1);
        }
    }
}

// A load has an mbarrier. It fills with zeros what lies outside the tensor, and a store skips that.
void copy_tensor(Thread* thread, u64 shared, u64 map_address, const s32* corner, u32 rank, u64 mbarrier, u32 blocks) {
    Lane& lane = lane_of(thread);
    TensorMap map = {};
    if (Target target = checked_target(lane, READ, map_address, sizeof map, 8); target.start) memcpy(&map, target.view().bytes, sizeof map);
    if (map.mark != TensorMap::MARK || map.rank != rank)
        fatal_fault(lane, OUT_OF_BOUNDS, text("copies through what is no tensor map of %u dimensions", rank));
    if (shared % 128) fault(lane, MISALIGNED, "starts a tensor copy whose shared address is no multiple of 128 bytes");
    for_each_receiver(lane, blocks, shared, mbarrier, [&](AsyncOperation& copy, u64 own) { add_box(copy, map, own, corner, mbarrier); });
}
