// The start and end of a call, and the kernels and variables that nvcc's start-up code registers.
#include <cstring>
#include <map>

#include "api.h"

static std::map<const void*, Kernel> kernels;
static std::map<const void*, Variable*> symbols;

void open_runtime(void*) {
    for (u32 index = 0; index < module.variable_count; index++) {
        Variable& variable = module.variables[index];
        Region* region = allocate_zeros(variable.size, variable.managed, variable.name);
        region->managed = variable.managed;
        variable.address = region->base, variable.bytes = region->bytes;
    }
    module.initialize_variables();
}

static u64 instructions_before;

void prepare_call() {
    reported_multiprocessors = MULTIPROCESSORS, values_are_unknown = ignores_findings = is_profiling = false;
    attach_observers();
    access_observers = Observer::attached, instructions_before = instructions;
}

void begin_call() { seed_random(current_call->seed); }

void end_call() {
    ApiCall call(__func__);
    synchronize_device();
    add_report(R"({"thread_instructions": %lu})", instructions - instructions_before);
    NOTIFY(on_end());
}

Kernel& kernel_for(const void* host_function) {
    if (kernels.count(host_function)) return kernels[host_function];
    misuse(cudaErrorInvalidDeviceFunction, "what it names is not a kernel", "launch");
}

Variable& variable_for(const void* symbol) {
    if (symbols.count(symbol)) return *symbols[symbol];
    misuse(cudaErrorInvalidSymbol, "this CUDA call is given a symbol that is no __device__ or __constant__ variable");
}

// Where two source files define one name, the later one's has its number added.
template <class Named>
static Named* named(Named* first, u32 count, void** unit, const char* name) {
    for (std::string wanted : {text("%s$unit%lu", name, u64(*unit)), std::string(name)})
        for (Named* each = first; each < first + count; each++)
            if (each->name == wanted) return each;
    return nullptr;
}

// The source files register in the order in which they were linked.
EXPORT void** __cudaRegisterFatBinary(void*) {
    static u64 units;
    return new void*(reinterpret_cast<void*>(units++));
}
EXPORT void __cudaRegisterFatBinaryEnd(void**) {}
EXPORT void __cudaUnregisterFatBinary(void**) {}
EXPORT char __cudaInitModule(void**) { return 1; }

// Under separate compilation, each source file calls this under a name of its own.
extern "C" void register_linked_unit(void (*register_all)(void**)) { register_all(__cudaRegisterFatBinary(nullptr)); }

EXPORT void __cudaRegisterFunction(void** unit, const char* host_function, char*, const char* name) {
    if (auto function = named(module.functions, module.function_count, unit, name)) kernels[host_function] = {function, SHARED_PER_BLOCK - function->shared_bytes};
}

EXPORT void __cudaRegisterVar(void** unit, char* symbol, char*, const char* name) {
    if (Variable* variable = named(module.variables, module.variable_count, unit, name)) symbols[symbol] = variable;
}

EXPORT void __cudaRegisterManagedVar(void** unit, void** pointer, char*, const char* name) {
    if (Variable* variable = named(module.variables, module.variable_count, unit, name)) symbols[*pointer = variable->bytes] = variable;
}

EXPORT cudaError_t __cudaGetKernel(const void** handle, const void* host_function) {
    *handle = host_function;
    return cudaSuccess;
}
