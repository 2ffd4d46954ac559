// Works out small tensors while a model is read. ONNX computes shapes with ordinary ops, so this is
// what turns them into symbolic sizes. The ops are recorded too, and are dead code unless data
// needs them.
#ifndef ISOTRACE_FORMATS_ONNX_KNOWN_H_
#define ISOTRACE_FORMATS_ONNX_KNOWN_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "isotrace/tracer/mode_stack.h"

namespace isotrace::onnx {

// A double, or a size over a constant. The second is how half of a size survives a cast to float.
struct Element {
  bool is_constant() const { return real || numerator.is_constant(); }
  // Of a constant.
  double ToDouble() const {
    return real ? *real : static_cast<double>(numerator.value()) / static_cast<double>(denominator);
  }

  SymInt numerator;
  int64_t denominator = 1;
  std::optional<double> real;
};

// In row-major order, with nothing for one that only a run knows.
using Elements = std::vector<std::optional<Element>>;

class Known final : public DispatchMode {
 public:
  bool Keeps(const Op& /*composite*/) const override { return true; }
  Tensors Handle(const OpCall& call) override;

  // Says that `handle` stands for the constant `data`.
  void Note(const Tensor& handle, const Tensor& data);

  // Each gives nothing unless every element is known, and for the last two constant.
  std::optional<Shape> FindSizes(const Tensor& x) const;
  std::optional<Dims> FindIntegers(const Tensor& x) const;
  std::optional<std::vector<double>> FindReals(const Tensor& x) const;
  // `x` as a plain number, if it has one element, that is known, and no weight could change it.
  std::optional<Scalar> FindNumber(const Tensor& x) const;

  // The elements of a tensor of integers. One that is not known is read from the data in each run,
  // and checked against `range`.
  Shape Sizes(const Tensor& x, Range range = {});
  Elements ElementsOf(const Tensor& x) const;
  // Whether two tensors of one unknown integer each are i and i + 1.
  bool AreNeighbours(const Tensor& first, const Tensor& second) const;

 private:
  struct Entry {
    Tensor tensor;  // It keeps the key from coming to mean another.
    Elements elements;
    bool from_weights = false;  // It depends on a float that may be trained or replaced.
  };

  // A tensor of one unknown integer, as another plus a constant.
  struct Shift {
    Tensor tensor, base;
    int64_t amount = 0;
  };

  Shift ShiftOf(const Tensor& x) const;
  void NoteShift(const OpCall& call, const Tensor& result);
  bool HasAny(const Tensor& x) const;
  bool IsFromWeights(const Tensor& x) const;

  absl::flat_hash_map<const Type*, Entry> entries_;
  absl::flat_hash_map<const Type*, Shift> shifts_;
};

}  // namespace isotrace::onnx

#endif  // ISOTRACE_FORMATS_ONNX_KNOWN_H_
