// Prints a tensor's elements in nested braces, a row to a line.
#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "isotrace/tracer/tensor.h"

namespace isotrace {
namespace {

// Beyond this many elements, only the ends of each dimension are shown.
constexpr int64_t kMostInFull = 200;
constexpr int64_t kAtEachEnd = 3;
// The ends alone can be too many at a high rank.
constexpr size_t kMostShown = 2000;

std::string ElementText(const Tensor& tensor, int64_t index) {
  if (IsComplex(tensor.dtype())) {
    const Tensor parts = tensor.WithType({RealDType(tensor.dtype()), {tensor.numel() * 2}});
    const std::string imaginary = ElementText(parts, 2 * index + 1);
    return absl::StrCat(ElementText(parts, 2 * index), imaginary.starts_with('-') ? "" : "+",
                        imaginary, "i");
  }
  const Scalar value = tensor.ElementAt(index);
  if (tensor.dtype() == DType::kUInt64)
    return absl::StrCat(static_cast<uint64_t>(value.integer().value()));
  return IsFloating(value.dtype()) ? absl::StrCat(value.ToDouble()) : value.ToString();
}

class TensorPrinter {
 public:
  explicit TensorPrinter(const Tensor& tensor)
      : tensor_(tensor), abridged_(tensor.numel().value() > kMostInFull) {}

  std::string Print() && {
    AddBlock(0, 0);
    size_t width = 0;
    for (const Cell& cell : cells_) width = std::max(width, cell.value.size());
    std::string text;
    for (const auto& [before, value] : cells_) {
      absl::StrAppend(&text, before, std::string(tensor_.dim() > 1 ? width - value.size() : 0, ' '),
                      value);
    }
    return text + punctuation_;
  }

 private:
  struct Cell {
    std::string before, value;
  };

  // `block` counts the blocks of dimension `dim` and up, in row-major order.
  void AddBlock(int64_t dim, int64_t block) {
    if (dim == tensor_.dim()) {
      cells_.push_back({std::exchange(punctuation_, ""), ElementText(tensor_, block)});
      return;
    }
    const int64_t size = tensor_.size(dim).value(), inner = tensor_.dim() - dim - 1;
    const std::string separator =
        inner == 0 ? ", " : absl::StrCat(inner == 1 ? ",\n" : ",\n\n", std::string(dim + 1, ' '));
    punctuation_ += '{';
    for (int64_t i = 0; i < size; ++i) {
      if (i > 0) punctuation_ += separator;
      if (cells_.size() >= kMostShown) {
        punctuation_ += "...";
        break;
      }
      if (abridged_ && i == kAtEachEnd && size > 2 * kAtEachEnd) {
        absl::StrAppend(&punctuation_, "...", separator);
        i = size - kAtEachEnd;
      }
      AddBlock(dim + 1, block * size + i);
    }
    punctuation_ += '}';
  }

  const Tensor& tensor_;
  bool abridged_;
  std::vector<Cell> cells_;
  std::string punctuation_;  // Since the last cell.
};

}  // namespace

std::string Tensor::ToString() const {
  if (!type().is_tensor() || !has_data()) return type().ToString();
  if (Peek().numel().Is(0)) return absl::StrCat(type(), " {}");
  return absl::StrCat(type(), dim() > 1 ? "\n" : " ", TensorPrinter(Peek()).Print());
}

}  // namespace isotrace
