// torch::tensor, which chooses its dtype otherwise than at::tensor.
#include <torch/detail/TensorDataContainer.h>

namespace torch {
inline at::Tensor tensor(detail::TensorDataContainer values, const at::TensorOptions& options = {}) { return values.convert_to_tensor(options); }
}
