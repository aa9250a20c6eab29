// NVIDIA's libnvidia-ml, as far as the sampler asks it. The real pynvml calls this.
// GPU 1 is in MIG mode, GPU 2 shares the host's memory, and the others are H100s.
#include <stdio.h>

enum { OK = 0, UNINITIALIZED = 1, NOT_SUPPORTED = 3, NO_PERMISSION = 4, DRIVER_NOT_LOADED = 9, GPU_IS_LOST = 15 };
typedef unsigned long long u64;

int gpu_count = 8, lost_gpu = -1, has_driver = 1;
static int opened;

#define GPU(name, parameters, body)                                      \
    int nvmlDevice##name parameters {                                    \
        if (!opened) return UNINITIALIZED;                               \
        if (!has_driver) return DRIVER_NOT_LOADED;                       \
        if (--gpu == lost_gpu) return GPU_IS_LOST;                       \
        body;                                                            \
        return OK;                                                       \
    }

int nvmlInitWithFlags(unsigned flags) { return has_driver ? (opened++, OK) : DRIVER_NOT_LOADED; }
int nvmlShutdown(void) { return opened--, OK; }
const char* nvmlErrorString(int error) { return "fake"; }
int nvmlSystemGetDriverVersion(char* text, unsigned size) { return snprintf(text, size, "580.1"), OK; }
int nvmlDeviceGetCount_v2(unsigned* count) { return *count = gpu_count, OK; }
int nvmlDeviceGetHandleByIndex_v2(unsigned index, long* handle) { return index == lost_gpu ? GPU_IS_LOST : (*handle = index + 1, OK); }

GPU(GetUUID, (long gpu, char* text, unsigned size), snprintf(text, size, "GPU-%ld", gpu))
GPU(GetName, (long gpu, char* text, unsigned size), snprintf(text, size, "Fake H100"))
GPU(GetArchitecture, (long gpu, unsigned* out), *out = 9)
GPU(GetCudaComputeCapability, (long gpu, int* major, int* minor), *major = 9; *minor = 0)
GPU(GetNumGpuCores, (long gpu, unsigned* out), *out = 16896)
GPU(GetMaxClockInfo, (long gpu, int clock, unsigned* out), *out = 2619)
GPU(GetMemoryBusWidth, (long gpu, unsigned* out), if (gpu == 2) return NOT_SUPPORTED; *out = 5120)
GPU(GetMigMode, (long gpu, unsigned* now, unsigned* pending), *now = *pending = gpu == 1)
GPU(GetUtilizationRates, (long gpu, unsigned* out), if (gpu == 1) return NOT_SUPPORTED; out[0] = 10 * gpu; out[1] = 5)
GPU(GetMemoryInfo, (long gpu, u64* out), if (gpu == 1) return NO_PERMISSION; if (gpu == 2) return NOT_SUPPORTED;
    out[0] = 80ull << 30; out[1] = 78ull << 30; out[2] = 2ull << 30)
GPU(GetPowerUsage, (long gpu, unsigned* out), *out = 300000)
GPU(GetTemperature, (long gpu, int sensor, unsigned* out), *out = 60 + gpu)
GPU(GetClockInfo, (long gpu, int clock, unsigned* out), *out = clock == 1 ? 1980 : 2619)
GPU(GetPcieThroughput, (long gpu, int way, unsigned* out), *out = 1000 * way)
// As an older driver has it, without the newer name.
GPU(GetCurrentClocksThrottleReasons, (long gpu, u64* out), *out = gpu == 7 ? 0x44 : 0)
// As the real one does, it first asks for room. Process 1 is on GPU 0.
enum { INSUFFICIENT_SIZE = 7 };
GPU(GetComputeRunningProcesses_v3, (long gpu, unsigned* count, unsigned* pids), if (gpu) return (*count = 0, OK);
    if (!*count) return (*count = 1, INSUFFICIENT_SIZE); *count = 1; pids[0] = 1)
