#pragma once

#include <c10/cuda/CUDAStream.h>

#include <optional>

namespace c10::cuda {
struct CUDAGuard {
    explicit CUDAGuard(DeviceIndex) {}
    explicit CUDAGuard(Device) {}
};

struct OptionalCUDAGuard {
    OptionalCUDAGuard() {}
    explicit OptionalCUDAGuard(std::optional<DeviceIndex>) {}
    explicit OptionalCUDAGuard(std::optional<Device>) {}
};

class CUDAStreamGuard {
    CUDAStream before = getCurrentCUDAStream();

public:
    explicit CUDAStreamGuard(CUDAStream stream) { setCurrentCUDAStream(stream); }
    ~CUDAStreamGuard() { setCurrentCUDAStream(before); }
};
}
