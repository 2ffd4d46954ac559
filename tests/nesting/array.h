// The oracle's tensors: plain loops over jets, which share no code with the library's ops.
#ifndef ISOTRACE_TESTS_NESTING_ARRAY_H_
#define ISOTRACE_TESTS_NESTING_ARRAY_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "isotrace/ir/type.h"
#include "isotrace/tests/nesting/jet.h"

namespace isotrace::nesting::oracle {

// A position, or the sizes of an array.
using Index = absl::InlinedVector<int64_t, 6>;

// What this thread's arithmetic has met that bears on how closely rounded arithmetic can follow it.
struct Conditioning {
  static Conditioning& Current();
  // Notes a choice that would have gone the other way had `gap` had the other sign.
  void NoteChoice(double gap);

  double largest = 0;
  bool close_call = false;
};

class Array {
 public:
  // Asks for the elements in row-major order.
  Array(const Index& sizes, absl::FunctionRef<Jet(const Index&)> element);

  const Index& sizes() const { return data_->sizes; }
  int64_t size(int64_t dim) const { return sizes().at(dim); }
  const std::vector<Jet>& elements() const { return data_->elements; }
  // Broadcasts: `index` may be longer, and is ignored where the size is 1.
  const Jet& operator[](const Index& index) const;

 private:
  struct Data {
    Index sizes;
    std::vector<Jet> elements;
  };
  std::shared_ptr<const Data> data_;
};

Index IndexOf(const Shape& shape);
Index With(Index index, int64_t dim, int64_t value);
Index Without(Index index, int64_t dim);
Index Inserted(Index index, int64_t dim, int64_t value);

Array Map(const Array& x, absl::FunctionRef<Jet(const Jet&)> f);
Jet Total(const Array& x);

// As the library's, for dimensions that are not negative.
Array tanh(const Array& x);
Array sin(const Array& x);
Array operator+(const Array& a, const Array& b);
Array operator-(const Array& a, const Array& b);
Array operator*(const Array& a, const Array& b);
Array operator/(const Array& x, const SymInt& divisor);
Array sum(const Array& x, int64_t dim, bool keepdim);
Array amax(const Array& x, int64_t dim, bool keepdim);
Array softmax(const Array& x, int64_t dim);
Array cumsum(const Array& x, int64_t dim);
Array matmul(const Array& a, const Array& b);
Array transpose(const Array& x, int64_t dim0, int64_t dim1);
Array unsqueeze(const Array& x, int64_t dim);
Array reshape(const Array& x, const Shape& shape);
Array expand(const Array& x, const Shape& shape);
Array slice(const Array& x, int64_t dim, const SymInt& start, const std::optional<SymInt>& end,
            int64_t step);
Array narrow(const Array& x, int64_t dim, const SymInt& start, const SymInt& length);
Array cat(const std::vector<Array>& parts, int64_t dim);

}  // namespace isotrace::nesting::oracle

#endif  // ISOTRACE_TESTS_NESTING_ARRAY_H_
