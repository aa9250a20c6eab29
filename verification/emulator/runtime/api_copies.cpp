// Copies and fills, in one to three dimensions. They block the host exactly when CUDA's do.
#include <cstring>
#include <optional>

#include "api.h"

// One end of a copy or a fill.
struct Box {
    const void* pointer;
    u64 pitch, slice_pitch;

    u64 span(cudaExtent size) const { return (size.depth - 1) * slice_pitch + (size.height - 1) * pitch + size.width; }
    u64 offset_of(u64 row, cudaExtent size) const { return row / size.height * slice_pitch + row % size.height * pitch; }
};

// Plain host memory has no region.
struct End { Region* region; u8 *bytes, *written; };

static End end_at(const Box& box, cudaExtent extent, const char* action) {
    u64 address = u64(box.pointer), size = box.span(extent);
    Region* region = region_near(address);
    u64 offset = region ? address - region->base : 0;
    if (box.pitch < extent.width) misuse(cudaErrorInvalidPitchValue, text("%s rows of %zu bytes, with a pitch of only %lu", action, extent.width, box.pitch));
    if (!is_device_address(address) && !(region && offset < region->size && !(region->freed && region->registered))) {
        std::string cause = failed_allocation_hint();
        if (!address) misuse(cudaErrorInvalidValue, text("%s a null pointer", action) + (cause.empty() ? "" : ". " + cause));
        return {nullptr, reinterpret_cast<u8*>(address)};
    }
    if (!region || region->freed)
        misuse(cudaErrorInvalidValue, text("%s device memory that is not allocated", action) + (region && module.checks ? "; it was freed at " + mention(region->freed_at) : ""));
    if (offset > region->size || size > region->size - offset)
        misuse(cudaErrorInvalidValue, text("%s %lu bytes out of bounds, at offset %ld of %s, so it ends %ld bytes past its end", action, size, s64(offset),
                                           name_of({nullptr, nullptr, nullptr, 0, region->size, nullptr, region}).c_str(), s64(offset + size - region->size)));
    return {region, region->bytes + offset, region->written ? region->written + offset : nullptr};
}

static bool is_on_device(End end) { return end.region && !end.region->on_host; }

static void check_direction(End to, End from, cudaMemcpyKind kind) {
    auto fits = [](End end, bool on_device) { return end.region ? on_device || end.region->on_host : !on_device; };
    bool to_device = kind == cudaMemcpyHostToDevice || kind == cudaMemcpyDeviceToDevice;
    bool from_device = kind == cudaMemcpyDeviceToHost || kind == cudaMemcpyDeviceToDevice;
    if (kind != cudaMemcpyDefault && !(fits(to, to_device) && fits(from, from_device)))
        misuse(cudaErrorInvalidValue, text("a copy's direction does not match its pointers, of which the target is %s and the source %s",
                                           to.region ? "CUDA's" : "the host's", from.region ? "CUDA's" : "the host's"));
}

static void tell_transfer(End end, const Box& box, cudaExtent size, bool writes) {
    for (u64 slice = 0; end.region && slice < size.depth; slice++)
        NOTIFY(on_transfer(*end.region, {end.bytes - end.region->bytes + slice * box.slice_pitch, size.width, size.height, box.pitch, writes}));
}

struct Copy {
    Box to, from;
    cudaExtent size;
    std::vector<u8> staged;
    std::optional<bool> is_blank;  // In a graph, the observers are asked at each launch.

    bool asks_for_blank(End target, End source) const { return is_on_device(target) && !is_on_device(source) && !ALL_AGREE(allows_upload(from.pointer, from.span(size))); }

    void operator()() const {
        End target = end_at(to, size, "a queued copy writes"), source = end_at(from, size, "a queued copy reads");
        bool blank = is_blank ? *is_blank : asks_for_blank(target, source);
        tell_transfer(source, from, size, false), tell_transfer(target, to, size, true);
        for (u64 row = 0; row < size.height * size.depth; row++) {
            u64 there = to.offset_of(row, size), here = from.offset_of(row, size);
            if (blank) memset(target.bytes + there, 0, size.width);
            else memmove(target.bytes + there, (staged.empty() ? source.bytes : staged.data()) + here, size.width);
            if (target.written && source.written) memmove(target.written + there, source.written + here, size.width);
            else if (target.written) memset(target.written + there, 0xff, size.width);
        }
        NOTIFY(on_copy(target.region, source.region, from.pointer, size.width * size.height * size.depth));
    }
};

static bool is_empty(cudaExtent size) { return !size.width || !size.height || !size.depth; }

static void copy(Copy planned, cudaMemcpyKind kind, cudaStream_t stream, bool async) {
    if (is_empty(planned.size)) return;
    End target = end_at(planned.to, planned.size, "a copy writes"), source = end_at(planned.from, planned.size, "a copy reads");
    check_direction(target, source, kind);
    if (stream_for(stream).capture.graph) return void(enqueue(stream, {planned, cudaGraphNodeTypeMemcpy}));
    planned.is_blank = planned.asks_for_blank(target, source);
    bool waits = !target.region || (!async && !(is_on_device(target) && is_on_device(source)));
    // Plain host memory is staged at once, so the caller may reuse it.
    if (!source.region && !waits) planned.staged.assign(source.bytes, source.bytes + planned.from.span(planned.size));
    enqueue(stream, {std::move(planned)});
    if (waits) synchronize_stream(stream);
}

static Copy rows(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width, size_t height) { return {{to, to_pitch}, {from, from_pitch}, {width, height, 1}}; }
static Copy line(void* to, const void* from, size_t size) { return rows(to, size, from, size, size, 1); }

static Box box_at(cudaPitchedPtr base, cudaPos at, cudaExtent size) {
    u64 pitch = size.height == 1 && size.depth == 1 ? std::max(base.pitch, size.width) : base.pitch;
    return {static_cast<u8*>(base.ptr) + at.x + (at.y + at.z * base.ysize) * pitch, pitch, pitch * base.ysize};
}

static Copy volume_of(const cudaMemcpy3DParms& given) { return {box_at(given.dstPtr, given.dstPos, given.extent), box_at(given.srcPtr, given.srcPos, given.extent), given.extent}; }

Operation copy_of(const cudaMemcpy3DParms& given) {
    Copy planned = volume_of(given);
    require(!is_empty(planned.size), cudaErrorInvalidValue, "the copy is empty");
    check_direction(end_at(planned.to, planned.size, "a copy writes"), end_at(planned.from, planned.size, "a copy reads"), given.kind);
    return {planned, cudaGraphNodeTypeMemcpy};
}

static void* address_of(const void* symbol, size_t offset) { return reinterpret_cast<void*>(variable_for(symbol).address + offset); }

// Each function has a twin that takes a stream.
#define WITH_ASYNC(name, run, arguments, ...)                                                   \
    cudaError_t name(__VA_ARGS__) API(run(EXPANDED arguments, nullptr, false))                  \
    cudaError_t name##Async(__VA_ARGS__, cudaStream_t stream) API(run(EXPANDED arguments, stream, true))
#define EXPANDED(...) __VA_ARGS__

WITH_ASYNC(cudaMemcpy, copy, (line(to, from, size), kind), void* to, const void* from, size_t size, cudaMemcpyKind kind)
WITH_ASYNC(cudaMemcpyPeer, copy, (line(to, from, size), cudaMemcpyDeviceToDevice), void* to, int, const void* from, int, size_t size)
WITH_ASYNC(cudaMemcpyToSymbol, copy, (line(address_of(symbol, offset), from, size), kind), const void* symbol, const void* from, size_t size, size_t offset, cudaMemcpyKind kind)
WITH_ASYNC(cudaMemcpyFromSymbol, copy, (line(to, address_of(symbol, offset), size), kind), void* to, const void* symbol, size_t size, size_t offset, cudaMemcpyKind kind)
WITH_ASYNC(cudaMemcpy2D, copy, (rows(to, to_pitch, from, from_pitch, width, height), kind), void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width, size_t height, cudaMemcpyKind kind)
WITH_ASYNC(cudaMemcpy3D, copy, (volume_of(*given), given->kind), const cudaMemcpy3DParms* given)

static Operation fill_of(Box box, cudaExtent size, u32 value, u32 element_bytes) {
    if (!end_at(box, size, "a fill writes").region) misuse(cudaErrorInvalidValue, "cudaMemset is given a host pointer");
    return {[=] {
        End target = end_at(box, size, "a queued fill writes");
        tell_transfer(target, box, size, true);
        for (u64 row = 0; row < size.height * size.depth; row++) {
            u64 offset = box.offset_of(row, size);
            if (element_bytes == 1) memset(target.bytes + offset, value, size.width);
            else for (u64 at = 0; at < size.width; at += element_bytes) memcpy(target.bytes + offset + at, &value, element_bytes);
            if (target.written) memset(target.written + offset, 0xff, size.width);
        }
        NOTIFY(on_fill(target.region, size.width * size.height * size.depth));
    }, cudaGraphNodeTypeMemset};
}

Operation fill_of(const cudaMemsetParams& given) {
    cudaExtent size = {given.width * given.elementSize, given.height, 1};
    require(!is_empty(size) && given.elementSize <= 4, cudaErrorInvalidValue, "the fill is empty, or its elements are wider than 4 bytes");
    return fill_of(box_at({given.dst, given.pitch}, {}, size), size, given.value, given.elementSize);
}

static void fill_box(cudaPitchedPtr base, cudaExtent size, int value, cudaStream_t stream, bool async) {
    if (is_empty(size)) return;
    enqueue(stream, fill_of(box_at(base, {}, size), size, value, 1));
    if (!async && !is_device_address(u64(base.ptr))) synchronize_stream(stream);
}

WITH_ASYNC(cudaMemset, fill_box, ({pointer}, {size, 1, 1}, value), void* pointer, int value, size_t size)
WITH_ASYNC(cudaMemset2D, fill_box, ({pointer, pitch}, {width, height, 1}, value), void* pointer, size_t pitch, int value, size_t width, size_t height)
WITH_ASYNC(cudaMemset3D, fill_box, (base, size, value), cudaPitchedPtr base, int value, cudaExtent size)
