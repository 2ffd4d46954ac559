// What the tests of saved programs share.
#ifndef ISOTRACE_TESTS_FORMATS_SAVED_PROGRAMS_H_
#define ISOTRACE_TESTS_FORMATS_SAVED_PROGRAMS_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "isotrace/formats/saved_program.h"
#include "isotrace/tests/formats/exported.h"
#include "isotrace/tests/support/tensors.h"

namespace isotrace {

// Each tensor's type and bytes, for exact comparison.
inline std::vector<std::string> Bits(const std::vector<Tensor>& tensors) {
  std::vector<std::string> all;
  for (const Tensor& tensor : tensors) {
    all.push_back(tensor.type().ToString());
    all.back().append(static_cast<const char*>(tensor.data()), ByteCount(tensor.type()));
  }
  return all;
}

// Bytes that differ for each dtype and place. The file of version 1 has them, so they must stay.
inline Tensor Patterned(DType dtype, const Shape& shape) {
  const Tensor tensor = Tensor::Uninitialized(Type(dtype, shape));
  auto* const bytes = static_cast<uint8_t*>(tensor.mutable_data());
  for (size_t i = 0; i < ByteCount(tensor.type()); ++i) {
    bytes[i] = dtype == DType::kBool ? i % 2 : 255 - static_cast<size_t>(dtype) - 7 * i;
  }
  return tensor;
}

// A tensor of every dtype in each shape.
inline std::vector<Tensor> EveryDType(const std::vector<Shape>& shapes) {
  std::vector<Tensor> tensors;
  for (int dtype = 0; dtype <= static_cast<int>(DType::kFloat64); ++dtype) {
    for (const Shape& shape : shapes)
      tensors.push_back(Patterned(static_cast<DType>(dtype), shape));
  }
  return tensors;
}

inline Program Scaling(const Tensor& weight) {
  return Traced({.mode = TraceMode::kFake}, [&](const Tensor& x) { return x * weight; }, weight);
}

inline std::string SavedBytes(const Program& program, const ModelState& state = {}) {
  const std::string path = exported::TempPath("saved");
  ThrowIfError(Save(path, program, state));
  return exported::ReadFile(path);
}

inline absl::StatusOr<Program> LoadBytes(std::string_view bytes, ModelState* state = nullptr,
                                         const LoadOptions& options = {}) {
  return Load(exported::WriteFile("program", bytes), state, options);
}

}  // namespace isotrace

#endif  // ISOTRACE_TESTS_FORMATS_SAVED_PROGRAMS_H_
