#include "isotrace/tests/nesting/array.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <utility>

namespace isotrace::nesting::oracle {
namespace {

Array Zip(const Array& a, const Array& b, absl::FunctionRef<Jet(const Jet&, const Jet&)> f) {
  const bool a_is_longer = a.sizes().size() >= b.sizes().size();
  Index sizes = (a_is_longer ? a : b).sizes();
  const Index& shorter = (a_is_longer ? b : a).sizes();
  std::transform(shorter.rbegin(), shorter.rend(), sizes.rbegin(), sizes.rbegin(),
                 [](int64_t x, int64_t y) { return x == 1 ? y : x; });
  return {sizes, [&](const Index& i) { return f(a[i], b[i]); }};
}

// The sum of the first `count` elements of the line along `dim` through `index`.
Jet SumAlong(const Array& x, Index index, int64_t dim, int64_t count) {
  Jet total;
  for (index[dim] = 0; index[dim] < count; ++index[dim]) total = total + x[index];
  return total;
}

Jet MaxAlong(const Array& x, const Index& index, int64_t dim) {
  std::vector<Jet> line(x.size(dim));
  for (int64_t i = 0; i < x.size(dim); ++i) line[i] = x[With(index, dim, i)];
  const Jet best = std::ranges::max(line, {}, &Jet::value);
  for (const Jet& other : line) {
    if (other.parts != best.parts) Conditioning::Current().NoteChoice(best.value() - other.value());
  }
  return best;
}

Array Reshaped(const Array& x, const Index& sizes) {
  size_t next = 0;
  return {sizes, [&](const Index& /*index*/) { return x.elements().at(next++); }};
}

Array ReduceLines(const Array& x, int64_t dim, bool keepdim,
                  absl::FunctionRef<Jet(const Index&)> line) {
  const Array kept(With(x.sizes(), dim, 1), line);
  return keepdim ? kept : Reshaped(kept, Without(x.sizes(), dim));
}

}  // namespace

Conditioning& Conditioning::Current() {
  thread_local Conditioning current;
  return current;
}

void Conditioning::NoteChoice(double gap) { close_call |= std::abs(gap) < 1e-4 * (1 + largest); }

Array::Array(const Index& sizes, absl::FunctionRef<Jet(const Index&)> element) {
  auto data = std::make_shared<Data>(sizes);
  data->elements.resize(std::reduce(sizes.begin(), sizes.end(), int64_t{1}, std::multiplies()));
  Index index(sizes.size());
  double largest = 0;
  for (Jet& each : data->elements) {
    each = element(index);
    for (const double part : each.parts) largest = std::max(largest, std::abs(part));
    for (size_t dim = sizes.size(); dim-- > 0 && ++index[dim] == sizes[dim];) index[dim] = 0;
  }
  Conditioning::Current().largest = std::max(Conditioning::Current().largest, largest);
  data_ = std::move(data);
}

const Jet& Array::operator[](const Index& index) const {
  const int64_t* position = index.end() - sizes().size();
  int64_t offset = 0;
  for (const int64_t size : sizes()) {
    offset = offset * size + (size == 1 ? 0 : *position);
    ++position;
  }
  return elements().at(offset);
}

Index IndexOf(const Shape& shape) {
  Index index;
  for (const SymInt& size : shape) index.push_back(size.value());
  return index;
}

Index With(Index index, int64_t dim, int64_t value) {
  index.at(dim) = value;
  return index;
}

Index Without(Index index, int64_t dim) {
  index.erase(index.begin() + dim);
  return index;
}

Index Inserted(Index index, int64_t dim, int64_t value) {
  index.insert(index.begin() + dim, value);
  return index;
}

Array Map(const Array& x, absl::FunctionRef<Jet(const Jet&)> f) {
  return {x.sizes(), [&](const Index& i) { return f(x[i]); }};
}

Jet Total(const Array& x) {
  return std::accumulate(x.elements().begin(), x.elements().end(), Jet());
}

Array tanh(const Array& x) {
  return Map(x, [](const Jet& a) {
    const double t = std::tanh(a.value()), slope = 1 - t * t;
    return a.Through({t, slope, -2 * t * slope, (6 * t * t - 2) * slope});
  });
}

Array sin(const Array& x) {
  return Map(x, [](const Jet& a) {
    const double s = std::sin(a.value()), c = std::cos(a.value());
    return a.Through({s, c, -s, -c});
  });
}

Array operator+(const Array& a, const Array& b) { return Zip(a, b, std::plus<Jet>()); }
Array operator-(const Array& a, const Array& b) { return Zip(a, b, std::minus<Jet>()); }
Array operator*(const Array& a, const Array& b) { return Zip(a, b, std::multiplies<Jet>()); }

Array operator/(const Array& x, const SymInt& divisor) {
  return Map(x, [&](const Jet& a) { return a * (1 / static_cast<double>(divisor.value())); });
}

Array sum(const Array& x, int64_t dim, bool keepdim) {
  return ReduceLines(x, dim, keepdim,
                     [&](const Index& i) { return SumAlong(x, i, dim, x.size(dim)); });
}

Array amax(const Array& x, int64_t dim, bool keepdim) {
  return ReduceLines(x, dim, keepdim, [&](const Index& i) { return MaxAlong(x, i, dim); });
}

Array softmax(const Array& x, int64_t dim) {
  const Array shifts = ReduceLines(x, dim, true, [&](Index i) {
    double most = x[i].value();
    while (++i[dim] < x.size(dim)) most = std::max(most, x[i].value());
    return Jet{{most}};
  });
  const Array powers = Map(x - shifts, [](const Jet& a) {
    const double e = std::exp(a.value());
    return a.Through({e, e, e, e});
  });
  return powers * Map(sum(powers, dim, true), [](const Jet& a) {
           const double r = 1 / a.value();
           return a.Through({r, -r * r, 2 * r * r * r, -6 * r * r * r * r});
         });
}

Array cumsum(const Array& x, int64_t dim) {
  return {x.sizes(), [&](const Index& i) { return SumAlong(x, i, dim, i[dim] + 1); }};
}

Array matmul(const Array& a, const Array& b) {
  const Array terms = unsqueeze(a, std::ssize(a.sizes())) * unsqueeze(b, std::ssize(b.sizes()) - 2);
  return sum(terms, std::ssize(terms.sizes()) - 2, false);
}

Array transpose(const Array& x, int64_t dim0, int64_t dim1) {
  const auto swapped = [&](const Index& i) { return With(With(i, dim0, i[dim1]), dim1, i[dim0]); };
  return {swapped(x.sizes()), [&](const Index& i) { return x[swapped(i)]; }};
}

Array unsqueeze(const Array& x, int64_t dim) { return Reshaped(x, Inserted(x.sizes(), dim, 1)); }

Array reshape(const Array& x, const Shape& shape) {
  const Index sizes = IndexOf(shape);
  return Reshaped(x, sizes == Index{-1} ? Index{std::ssize(x.elements())} : sizes);
}

Array expand(const Array& x, const Shape& shape) {
  return {IndexOf(shape), [&](const Index& i) { return x[i]; }};
}

Array slice(const Array& x, int64_t dim, const SymInt& start, const std::optional<SymInt>& end,
            int64_t step) {
  const int64_t size = x.size(dim);
  const auto place = [&](int64_t bound) {
    return std::clamp<int64_t>(bound < 0 ? bound + size : bound, 0, size);
  };
  Index taken;
  for (int64_t i = place(start.value()); i < place(end.value_or(size).value()); i += step)
    taken.push_back(i);
  return {With(x.sizes(), dim, std::ssize(taken)),
          [&](const Index& i) { return x[With(i, dim, taken[i[dim]])]; }};
}

Array narrow(const Array& x, int64_t dim, const SymInt& start, const SymInt& length) {
  return slice(x, dim, start, start + length, 1);
}

Array cat(const std::vector<Array>& parts, int64_t dim) {
  int64_t length = 0;
  for (const Array& part : parts) length += part.size(dim);
  return {With(parts[0].sizes(), dim, length), [&](Index i) {
            auto part = parts.begin();
            for (; i[dim] >= part->size(dim); ++part) i[dim] -= part->size(dim);
            return (*part)[i];
          }};
}

}  // namespace isotrace::nesting::oracle
