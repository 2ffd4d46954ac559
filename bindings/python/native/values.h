// Tensors, sizes and attributes between Python and the library.
#ifndef ISOTRACE_BINDINGS_PYTHON_NATIVE_VALUES_H_
#define ISOTRACE_BINDINGS_PYTHON_NATIVE_VALUES_H_

#include <cstdint>
#include <optional>

#include "isotrace/bindings/python/native/module.h"
#include "isotrace/ir/attr.h"
#include "isotrace/tracer/tensor.h"

namespace isotrace::python {

// Whose type an array has.
enum class Family : uint8_t { kOurs, kNumPy, kTorch };

// Tensors never change, but others' arrays may. So only a use that ends with the call can share.
enum class Memory : uint8_t { kShare, kCopy };

struct Array {
  Tensor tensor;
  Family family;
};

// Nothing for an object that is no array.
std::optional<Array> ReadArray(nb::handle object, Memory memory);
// Nothing for an object that is no bool, int, float or SymInt.
std::optional<Scalar> ReadNumber(nb::handle object);

// These throw a TypeError. An operand is an array, a number or nested lists of numbers.
Tensor ToOperand(nb::handle object);
SymInt ToSize(nb::handle object);
DType ToDType(nb::handle object);

// A constant becomes a Python number.
nb::object ToPython(const Scalar& number);
nb::object ToPython(const Shape& shape);
// Another family's array is writable. It takes over the memory if nobody else holds that, and is
// otherwise a copy. A value that is being traced stays ours, as does a dtype that NumPy lacks.
nb::object ToPython(Tensor tensor, Family family = Family::kOurs);

// Has PyTorch's OpenMP threads sleep. They would spin on our cores long after their last loop.
void QuietTorch();

}  // namespace isotrace::python

#endif  // ISOTRACE_BINDINGS_PYTHON_NATIVE_VALUES_H_
