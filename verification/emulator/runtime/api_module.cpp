// The start and end of a call, and the kernels and variables that nvcc's start-up code registers.
#include <cstring>
#include <map>

#include "api.h"

static std::map<const void*, Kernel> kernels;
static std::map<const void*, Variable*> symbols;

void open_runtime(void*) {
    for (u32 index = 0; index < module.variable_count; index++) {
        Variable& variable = module.variables[index];
        Region* region = allocate(variable.size, variable.managed, "a device variable");
        if (!region) unsupported_call("device variables of more than 4 GB");
        memset(region->bytes, 0, std::min<u64>(variable.size, POISONED_BYTES));
        variable.address = region->base, variable.bytes = region->bytes;
    }
    module.initialize_variables();
}

static u64 instructions_before;

void prepare_call() {
    attach_observers();
    access_observers = Observer::attached, instructions_before = instructions;
}

void begin_call() { seed_random(current_call->seed); }

void end_call() {
    ApiCall call;
    finish_everything();
    add_report(R"({"thread_instructions": %lu})", instructions - instructions_before);
    NOTIFY(on_end());
}

Kernel* kernel_for(const void* host_function) {
    auto found = kernels.find(host_function);
    return found == kernels.end() ? nullptr : &found->second;
}

Variable& variable_for(const void* symbol) {
    if (symbols.count(symbol)) return *symbols[symbol];
    fail_call("cuda_call", nullptr, 0, "this CUDA call is given a symbol that is no __device__ or __constant__ variable");
}

static Variable* variable_named(const char* name) {
    for (u32 index = 0; index < module.variable_count; index++)
        if (!strcmp(module.variables[index].name, name)) return &module.variables[index];
    return nullptr;
}

EXPORT void** __cudaRegisterFatBinary(void*) {
    static void* handle;
    return &handle;
}
EXPORT void __cudaRegisterFatBinaryEnd(void**) {}
EXPORT void __cudaUnregisterFatBinary(void**) {}
EXPORT char __cudaInitModule(void**) { return 1; }

EXPORT void __cudaRegisterFunction(void**, const char* host_function, char*, const char* name) {
    for (u32 index = 0; index < module.function_count; index++) {
        const Function& function = module.functions[index];
        if (!strcmp(function.name, name)) kernels[host_function] = {&function, SHARED_PER_BLOCK - function.shared_bytes};
    }
}

EXPORT void __cudaRegisterVar(void**, char* symbol, char*, const char* name) {
    if (Variable* variable = variable_named(name)) symbols[symbol] = variable;
}

EXPORT void __cudaRegisterManagedVar(void**, void** pointer, char*, const char* name) {
    if (Variable* variable = variable_named(name)) symbols[*pointer = variable->bytes] = variable;
}

EXPORT cudaError_t __cudaGetKernel(const void** handle, const void* host_function) {
    *handle = host_function;
    return cudaSuccess;
}
