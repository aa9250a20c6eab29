// Allocations, copies and fills. They block the host exactly when CUDA's do.
#include <cstring>

#include "api.h"

template <class... Values>
[[noreturn]] static void misuse(const char* format, Values... values) {
    fail_call("cuda_call", nullptr, 0, format, values...);
}

static cudaError_t allocate_into(void** pointer, size_t size, bool on_host) {
    ApiCall call;
    Region* region = size ? allocate(size, on_host) : nullptr;
    NOTIFY(on_allocation(region));
    *pointer = region ? reinterpret_cast<void*>(region->base) : nullptr;
    return size && !region ? failed(cudaErrorMemoryAllocation) : cudaSuccess;
}

static void release_pointer(const char* function, void* pointer) {
    if (!pointer) return;
    Region* region = region_near(u64(pointer));
    if (!region || region->freed || region->base != u64(pointer))
        misuse("%s is given a pointer that %s", function, region && region->freed ? "was freed before" : "CUDA did not allocate");
    release(*region);
}

static cudaError_t release_now(const char* function, void* pointer) {
    return ApiCall(), finish_everything(), release_pointer(function, pointer), cudaSuccess;
}

cudaError_t cudaMalloc(void** pointer, size_t size) { return allocate_into(pointer, size, false); }
cudaError_t cudaMallocAsync(void** pointer, size_t size, cudaStream_t) { return allocate_into(pointer, size, false); }
cudaError_t cudaMallocManaged(void** pointer, size_t size, unsigned) { return allocate_into(pointer, size, true); }
cudaError_t cudaMallocHost(void** pointer, size_t size) { return allocate_into(pointer, size, true); }
cudaError_t cudaHostAlloc(void** pointer, size_t size, unsigned) { return allocate_into(pointer, size, true); }
cudaError_t cudaFree(void* pointer) { return release_now("cudaFree", pointer); }
cudaError_t cudaFreeHost(void* pointer) { return release_now("cudaFreeHost", pointer); }
cudaError_t cudaHostUnregister(void* pointer) {
    return region_near(u64(pointer)) ? release_now("cudaHostUnregister", pointer) : failed(cudaErrorHostMemoryNotRegistered);
}

cudaError_t cudaFreeAsync(void* pointer, cudaStream_t stream) {
    return ApiCall(), enqueue(stream, [=] { release_pointer("cudaFreeAsync", pointer); }), cudaSuccess;
}

cudaError_t cudaHostRegister(void* pointer, size_t size, unsigned) {
    ApiCall call;
    Region* region = size ? register_host_memory(pointer, size) : nullptr;
    NOTIFY(on_allocation(region));
    return region ? cudaSuccess : failed(cudaErrorInvalidValue);
}

cudaError_t cudaHostGetDevicePointer(void** on_device, void* on_host, unsigned) {
    return ApiCall(), region_near(u64(on_host)) ? (*on_device = on_host, cudaSuccess) : failed(cudaErrorInvalidValue);
}

// One end of a copy or a fill. Plain host memory has no region.
struct End { Region* region; u8* bytes; };

static End end_at(const void* pointer, size_t size, const char* action) {
    Region* region = region_near(u64(pointer));
    u64 offset = region ? u64(pointer) - region->base : 0;
    if (!is_device_address(u64(pointer)) && !(region && offset < region->size)) {
        if (!pointer) misuse("%s a null pointer", action);
        return {nullptr, static_cast<u8*>(const_cast<void*>(pointer))};
    }
    if (!region || region->freed) misuse("%s device memory that is not allocated", action);
    if (offset > region->size || size > region->size - offset)
        misuse("%s %zu bytes out of bounds, at offset %ld of an allocation of %lu bytes", action, size, s64(offset), region->size);
    return {region, region->bytes + offset};
}

static void check_direction(End to, End from, cudaMemcpyKind kind) {
    auto fits = [](End end, bool on_device) { return end.region ? on_device || end.region->on_host : !on_device; };
    bool to_device = kind == cudaMemcpyHostToDevice || kind == cudaMemcpyDeviceToDevice;
    bool from_device = kind == cudaMemcpyDeviceToHost || kind == cudaMemcpyDeviceToDevice;
    if (kind != cudaMemcpyDefault && !(fits(to, to_device) && fits(from, from_device)))
        misuse("a copy's direction does not match its pointers, of which the target is %s and the source %s",
               to.region ? "CUDA's" : "the host's", from.region ? "CUDA's" : "the host's");
}

static cudaError_t copy(void* to, const void* from, size_t size, cudaMemcpyKind kind, cudaStream_t stream, bool async) {
    ApiCall call;
    if (!size) return cudaSuccess;
    End target = end_at(to, size, "a copy writes"), source = end_at(from, size, "a copy reads");
    check_direction(target, source, kind);
    auto is_on_device = [](End end) { return end.region && !end.region->on_host; };
    bool uploads = is_on_device(target) && !is_on_device(source), blank = uploads && !ALL_AGREE(allows_upload(from, size));
    bool waits = !target.region || (!async && !(is_on_device(target) && is_on_device(source)));
    // Plain host memory is staged at once, so the caller may reuse it.
    auto staged = source.region || waits ? std::vector<u8>() : std::vector<u8>(source.bytes, source.bytes + size);
    enqueue(stream, [=, staged = std::move(staged)] {
        End target = end_at(to, size, "a queued copy writes"), source = end_at(from, size, "a queued copy reads");
        if (blank) memset(target.bytes, 0, size);
        else memmove(target.bytes, staged.empty() ? source.bytes : staged.data(), size);
        NOTIFY(on_copy(target.region, source.region, from, size));
    });
    if (waits) finish_stream(stream);
    return cudaSuccess;
}

cudaError_t cudaMemcpy(void* to, const void* from, size_t size, cudaMemcpyKind kind) {
    return copy(to, from, size, kind, nullptr, false);
}
cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t size, cudaMemcpyKind kind, cudaStream_t stream) {
    return copy(to, from, size, kind, stream, true);
}

static void* address_of(const void* symbol, size_t offset) { return reinterpret_cast<void*>(variable_for(symbol).address + offset); }

cudaError_t cudaMemcpyToSymbol(const void* symbol, const void* from, size_t size, size_t offset, cudaMemcpyKind kind) {
    return copy(address_of(symbol, offset), from, size, kind, nullptr, false);
}
cudaError_t cudaMemcpyFromSymbol(void* to, const void* symbol, size_t size, size_t offset, cudaMemcpyKind kind) {
    return copy(to, address_of(symbol, offset), size, kind, nullptr, false);
}
cudaError_t cudaMemcpyToSymbolAsync(const void* symbol, const void* from, size_t size, size_t offset, cudaMemcpyKind kind, cudaStream_t stream) {
    return copy(address_of(symbol, offset), from, size, kind, stream, true);
}
cudaError_t cudaMemcpyFromSymbolAsync(void* to, const void* symbol, size_t size, size_t offset, cudaMemcpyKind kind, cudaStream_t stream) {
    return copy(to, address_of(symbol, offset), size, kind, stream, true);
}
cudaError_t cudaGetSymbolAddress(void** pointer, const void* symbol) { return *pointer = address_of(symbol, 0), cudaSuccess; }
cudaError_t cudaGetSymbolSize(size_t* size, const void* symbol) { return *size = variable_for(symbol).size, cudaSuccess; }

cudaError_t cudaMemsetAsync(void* pointer, int value, size_t size, cudaStream_t stream) {
    ApiCall call;
    if (!size) return cudaSuccess;
    if (!end_at(pointer, size, "a fill writes").region) misuse("%s is given a host pointer", "cudaMemset");
    enqueue(stream, [=] {
        End target = end_at(pointer, size, "a queued fill writes");
        memset(target.bytes, value, size);
        NOTIFY(on_fill(target.region, size));
    });
    return cudaSuccess;
}

cudaError_t cudaMemset(void* pointer, int value, size_t size) {
    ApiCall call;
    cudaMemsetAsync(pointer, value, size, nullptr);
    if (!is_device_address(u64(pointer))) finish_stream(nullptr);
    return cudaSuccess;
}

cudaError_t cudaMemGetInfo(size_t* available, size_t* total) {
    return *available = DEVICE_MEMORY / 2, *total = DEVICE_MEMORY, cudaSuccess;
}
