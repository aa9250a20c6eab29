// Allocating and freeing.
#include "api.h"

enum Space { DEVICE, MANAGED, PINNED };

static void* allocate_for_host_code(size_t size, Space space) {
    Region* region = size ? allocate(size, space != DEVICE) : nullptr;
    NOTIFY(on_allocation(region));
    if (region) region->managed = space == MANAGED, region->made_at = {nullptr, 0, host_stack()}, region->is_owned = true;
    if (region || !size) return region ? reinterpret_cast<void*>(region->base) : nullptr;
    failed_allocation = {ApiCall::name, size, {nullptr, 0, host_stack()}};
    fail(cudaErrorMemoryAllocation, text("it asks for %zu bytes, more than an H100 has", size));
}

void* allocate_for_graph(size_t size) {
    void* pointer = allocate_for_host_code(size, DEVICE);
    if (Region* region = region_near(u64(pointer))) region->of_graph = true, region->is_owned = false;
    return pointer;
}

static void* allocate_in_stream(size_t size, cudaStream_t stream) {
    return stream_for(stream).capture.graph ? allocate_for_graph(size) : allocate_for_host_code(size, DEVICE);
}

static Region& region_to_free(void* pointer) {
    Region* region = region_near(u64(pointer));
    const char* call = current_task ? current_task->call : ApiCall::name;
    if (region && region->freed)
        misuse(cudaErrorInvalidValue, text("%s is given a pointer that was freed before", call) + (module.checks ? ", at " + mention(region->freed_at) : ""));
    if (!region || region->base != u64(pointer)) misuse(cudaErrorInvalidValue, text("%s is given a pointer that CUDA did not allocate", call));
    return *region;
}

static void free_now(void* pointer, bool as_pinned) {
    synchronize_device();
    if (!pointer) return;
    Region& region = region_to_free(pointer);
    bool is_pinned = region.on_host && !region.managed;
    if (module.checks && is_pinned != as_pinned) fail(cudaErrorInvalidValue, is_pinned ? "pinned memory needs cudaFreeHost" : "device and managed memory need cudaFree");
    if (!region.of_graph) release(region, {nullptr, 0, host_stack()});
}

static void free_in_stream(void* pointer) {
    Region* region = pointer ? &region_to_free(pointer) : nullptr;
    if (!region || region->of_graph) return;
    NOTIFY(on_transfer(*region, {0, region->size, 1, region->size, true}));
    release(*region, {nullptr, 0, current_task->stack});
}

static void allocate_rows(void** pointer, size_t* pitch, size_t width, size_t rows) {
    *pointer = nullptr, *pitch = (width + 511) / 512 * 512;
    *pointer = allocate_for_host_code(*pitch * rows, DEVICE);
}

static void register_memory(void* pointer, size_t size) {
    Region* region = size ? register_host_memory(pointer, size) : nullptr;
    NOTIFY(on_allocation(region));
    require(region, cudaErrorInvalidValue, "the size is 0");
    region->made_at = {nullptr, 0, host_stack()};
}

static cudaPointerAttributes attributes_of(const void* pointer) {
    Region* region = region_near(u64(pointer));
    void* same = const_cast<void*>(pointer);
    if (!region || region->freed || u64(pointer) - region->base >= region->size) return {cudaMemoryTypeUnregistered, cudaInvalidDeviceId, nullptr, same};
    return {region->managed ? cudaMemoryTypeManaged : region->on_host ? cudaMemoryTypeHost : cudaMemoryTypeDevice, 0, same, region->on_host ? same : nullptr};
}

#define ALLOCATE(how) API(*pointer = nullptr; *pointer = how)
cudaError_t cudaMalloc(void** pointer, size_t size) ALLOCATE(allocate_for_host_code(size, DEVICE))
cudaError_t cudaMallocManaged(void** pointer, size_t size, unsigned) ALLOCATE(allocate_for_host_code(size, MANAGED))
cudaError_t cudaMallocHost(void** pointer, size_t size) ALLOCATE(allocate_for_host_code(size, PINNED))
cudaError_t cudaHostAlloc(void** pointer, size_t size, unsigned) ALLOCATE(allocate_for_host_code(size, PINNED))
cudaError_t cudaMallocAsync(void** pointer, size_t size, cudaStream_t stream) ALLOCATE(allocate_in_stream(size, stream))
cudaError_t cudaMallocFromPoolAsync(void** pointer, size_t size, cudaMemPool_t, cudaStream_t stream) ALLOCATE(allocate_in_stream(size, stream))
cudaError_t cudaMallocPitch(void** pointer, size_t* pitch, size_t width, size_t height) API(allocate_rows(pointer, pitch, width, height))
cudaError_t cudaMalloc3D(cudaPitchedPtr* made, cudaExtent size)
    API(*made = {nullptr, 0, size.width, size.height}; allocate_rows(&made->ptr, &made->pitch, size.width, size.height * size.depth))
cudaError_t cudaFree(void* pointer) API(free_now(pointer, false))
cudaError_t cudaFreeHost(void* pointer) API(free_now(pointer, true))
cudaError_t cudaFreeAsync(void* pointer, cudaStream_t stream) API(enqueue(stream, {[=] { free_in_stream(pointer); }, cudaGraphNodeTypeMemFree}))
cudaError_t cudaHostRegister(void* pointer, size_t size, unsigned) API(register_memory(pointer, size))
cudaError_t cudaHostUnregister(void* pointer)
    API(require(region_near(u64(pointer)), cudaErrorHostMemoryNotRegistered, "the memory is not registered"); free_now(pointer, true))
cudaError_t cudaHostGetDevicePointer(void** on_device, void* on_host, unsigned)
    API(require(region_near(u64(on_host)), cudaErrorInvalidValue, "the memory is not pinned"); *on_device = on_host)
cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* found, const void* pointer) API(*found = attributes_of(pointer))
cudaError_t cudaMemGetInfo(size_t* available, size_t* total) API(*available = DEVICE_MEMORY / 2, *total = DEVICE_MEMORY)
cudaError_t cudaGetSymbolAddress(void** pointer, const void* symbol) API(*pointer = reinterpret_cast<void*>(variable_for(symbol).address))
cudaError_t cudaGetSymbolSize(size_t* size, const void* symbol) API(*size = variable_for(symbol).size)
