// Binds functions whose only arguments of PyTorch's own types are tensors and sizes.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

namespace py = pybind11;

// libtorch_python has these two functions for each.
#define DECLARE_CASTER(Type, name, ...)                                         \
    template <>                                                                 \
    struct __attribute__((visibility("default"))) pybind11::detail::type_caster<Type> { \
        PYBIND11_TYPE_CASTER(Type, const_name(name));                           \
        bool load(handle, bool);                                                \
        static handle cast(__VA_ARGS__, return_value_policy, handle);           \
        std::vector<int64_t> sizes;                                             \
    };
DECLARE_CASTER(at::Tensor, "torch.Tensor", const at::Tensor&)
DECLARE_CASTER(at::IntArrayRef, "tuple[int, ...]", at::IntArrayRef)
#undef DECLARE_CASTER

namespace torch {
template <class Function>
Function* wrap_pybind_function(Function& function) { return &function; }
}
