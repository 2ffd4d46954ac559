#include "isotrace/bindings/python/native/values.h"

#include <dlfcn.h>

#include <cstring>
#include <functional>
#include <memory>
#include <string>
#include <utility>

#include "dlpack/dlpack.h"
#include "isotrace/formats/dlpack.h"
#include "isotrace/ir/error.h"
#include "isotrace/tracer/level.h"
#include "nanobind/stl/string.h"

namespace isotrace::python {
namespace {

// What is needed of NumPy or PyTorch, looked up once and never released.
struct Library {
  nb::handle array_type, from_dlpack, to_dlpack;
};

const Library& NumPy() {
  // No static initialiser: an import may release the GIL, and another thread then wait for it here.
  static Library numpy;
  if (!numpy.array_type) {
    const nb::module_ module = nb::module_::import_("numpy");
    numpy.from_dlpack = nb::object(module.attr("from_dlpack")).release();
    numpy.array_type = nb::object(module.attr("ndarray")).release();
  }
  return numpy;
}

// Null unless the program has imported it.
const Library* Torch() {
  static Library torch;
  if (!torch.array_type) {
    const nb::handle module = PyDict_GetItemString(PyImport_GetModuleDict(), "torch");
    if (!module || !nb::hasattr(module, "Tensor")) return nullptr;
    torch.from_dlpack = nb::object(module.attr("_C").attr("_from_dlpack")).release();
    torch.to_dlpack = nb::object(module.attr("_C").attr("_to_dlpack")).release();
    torch.array_type = nb::object(module.attr("Tensor")).release();
  }
  return &torch;
}

bool IsInstance(nb::handle object, nb::handle type) {
  return PyType_IsSubtype(Py_TYPE(object.ptr()), reinterpret_cast<PyTypeObject*>(type.ptr())) != 0;
}

template <typename Managed>
struct Names;
template <>
struct Names<DLManagedTensor> {
  static constexpr const char *kFresh = "dltensor", *kUsed = "used_dltensor";
};
template <>
struct Names<DLManagedTensorVersioned> {
  static constexpr const char *kFresh = "dltensor_versioned", *kUsed = "used_dltensor_versioned";
};

template <typename Managed>
Tensor Consume(nb::handle capsule) {
  auto* const managed =
      static_cast<Managed*>(PyCapsule_GetPointer(capsule.ptr(), Names<Managed>::kFresh));
  if (managed == nullptr) throw nb::python_error();
  const Tensor tensor = ValueOrThrow(FromDLPack(managed));
  PyCapsule_SetName(capsule.ptr(), Names<Managed>::kUsed);
  return tensor;
}

Tensor FromCapsule(nb::handle capsule) {
  return PyCapsule_IsValid(capsule.ptr(), Names<DLManagedTensor>::kFresh) != 0
             ? Consume<DLManagedTensor>(capsule)
             : Consume<DLManagedTensorVersioned>(capsule);
}

template <typename Managed>
nb::object ToCapsule(Managed* managed) {
  return nb::steal(PyCapsule_New(managed, Names<Managed>::kFresh, [](PyObject* capsule) {
    if (PyCapsule_IsValid(capsule, Names<Managed>::kFresh) == 0) return;
    auto* const unused =
        static_cast<Managed*>(PyCapsule_GetPointer(capsule, Names<Managed>::kFresh));
    unused->deleter(unused);
  }));
}

// What numpy.from_dlpack needs around a capsule.
struct Offer {
  nb::object capsule;
};

Tensor FromNumPy(nb::handle array) {
  try {
    return FromCapsule(array.attr("__dlpack__")());
  } catch (const nb::python_error& error) {
    // It is read-only, or has a layout or a dtype that DLPack lacks.
    if (!error.matches(PyExc_BufferError)) throw;
    return FromCapsule(Interop("capsule")(array));
  }
}

Tensor FromTorch(const Library& torch, nb::handle tensor) {
  // DLPack would drop these marks.
  if (nb::cast<bool>(tensor.attr("is_neg")()) || nb::cast<bool>(tensor.attr("is_conj")())) {
    return FromCapsule(torch.to_dlpack(tensor.attr("resolve_conj")().attr("resolve_neg")()));
  }
  return FromCapsule(torch.to_dlpack(tensor));
}

Tensor CopyOf(const Tensor& tensor) {
  Tensor copy = Tensor::Uninitialized(tensor.type());
  if (const size_t bytes = ByteCount(tensor.type()))
    std::memcpy(copy.mutable_data(), tensor.data(), bytes);
  return copy;
}

bool NumPyHas(DType dtype) {
  return dtype != DType::kBFloat16 && (dtype < DType::kFloat8E4M3FN || dtype > DType::kComplex32);
}

[[noreturn]] void FailAsNot(const char* wanted, nb::handle object) {
  throw nb::type_error(
      absl::StrCat("expected ", wanted, ", not ", nb::inst_name(object).c_str()).c_str());
}

template <typename Operation>
void BindArithmetic(nb::class_<SymInt>& type, const std::string& name, Operation operation) {
  for (const bool reflected : {false, true}) {
    type.def(absl::StrCat(reflected ? "__r" : "__", name, "__").c_str(),
             [=](const SymInt& self, nb::handle other) -> nb::object {
               const std::optional<Scalar> number = ReadNumber(other);
               if (!number || IsFloating(number->dtype())) return nb::borrow(Py_NotImplemented);
               return ToPython(reflected ? Scalar(operation(number->integer(), self))
                                         : Scalar(operation(self, number->integer())));
             });
  }
}

template <typename Operation>
void BindComparison(nb::class_<SymInt>& type, const char* name, Operation operation) {
  type.def(name, [=](const SymInt& self, nb::handle other) -> nb::object {
    const std::optional<Scalar> number = ReadNumber(other);
    if (!number) return nb::borrow(Py_NotImplemented);
    return nb::bool_(IsFloating(number->dtype())
                         ? operation(static_cast<double>(self.value()), number->ToDouble())
                         : static_cast<bool>(operation(self, number->integer())));
  });
}

void BindSymInt(nb::module_& module) {
  nb::class_<SymInt> type(module, "SymInt", "A size that a symbolic trace leaves open.");
  type.def("__index__", &SymInt::value)
      .def("__bool__", [](const SymInt& self) -> bool { return self != 0; })
      .def("__neg__", [](const SymInt& self) { return -self; })
      .def("__repr__", [](const SymInt& self) { return self.ToString(); });
  BindArithmetic(type, "add", std::plus());
  BindArithmetic(type, "sub", std::minus());
  BindArithmetic(type, "mul", std::multiplies());
  BindArithmetic(type, "floordiv", std::divides());
  BindArithmetic(type, "mod", std::modulus());
  BindComparison(type, "__eq__", std::equal_to());
  BindComparison(type, "__ne__", std::not_equal_to());
  BindComparison(type, "__lt__", std::less());
  BindComparison(type, "__le__", std::less_equal());
  BindComparison(type, "__gt__", std::greater());
  BindComparison(type, "__ge__", std::greater_equal());
  type.attr("__hash__") = nb::none();
}

}  // namespace

std::optional<Array> ReadArray(nb::handle object, Memory memory) {
  if (nb::isinstance<Tensor>(object)) return Array{nb::cast<const Tensor&>(object), Family::kOurs};
  Array array;
  if (IsInstance(object, NumPy().array_type)) {
    array = {FromNumPy(object), Family::kNumPy};
  } else if (const Library* torch = Torch();
             torch != nullptr && IsInstance(object, torch->array_type)) {
    array = {FromTorch(*torch, object), Family::kTorch};
  } else if (!PyType_Check(object.ptr()) && nb::hasattr(object, "__dlpack__")) {
    array = {FromCapsule(Interop("capsule")(object)), Family::kNumPy};
  } else {
    return std::nullopt;
  }
  if (memory == Memory::kCopy && !array.tensor.IsSoleOwner()) array.tensor = CopyOf(array.tensor);
  return array;
}

std::optional<Scalar> ReadNumber(nb::handle object) {
  if (PyBool_Check(object.ptr())) return object.is(Py_True);
  if (PyFloat_Check(object.ptr())) return PyFloat_AsDouble(object.ptr());
  if (PyLong_Check(object.ptr())) {
    const int64_t value = PyLong_AsLongLong(object.ptr());
    if (PyErr_Occurred() != nullptr) throw nb::python_error();
    return value;
  }
  if (nb::isinstance<SymInt>(object)) return nb::cast<const SymInt&>(object);
  static nb::handle scalar_type;
  if (!scalar_type)
    scalar_type = nb::object(nb::module_::import_("numpy").attr("generic")).release();
  if (!IsInstance(object, scalar_type)) return std::nullopt;
  const nb::object plain = object.attr("item")();
  return IsInstance(plain, scalar_type) ? std::nullopt : ReadNumber(plain);
}

Tensor ToOperand(nb::handle object) {
  if (nb::isinstance<Tensor>(object)) return nb::cast<const Tensor&>(object);
  if (const std::optional<Scalar> number = ReadNumber(object)) return Tensor::Number(*number);
  if (const std::optional<Array> array = ReadArray(object, Memory::kCopy)) return array->tensor;
  if (!PyList_Check(object.ptr()) && !PyTuple_Check(object.ptr()) && !PyComplex_Check(object.ptr()))
    FailAsNot("a tensor or a number", object);
  return ToOperand(Interop("from_lists")(object));
}

SymInt ToSize(nb::handle object) {
  const std::optional<Scalar> number = ReadNumber(object);
  if (!number || IsFloating(number->dtype())) FailAsNot("an integer", object);
  return number->integer();
}

DType ToDType(nb::handle object) {
  return nb::cast<DType>(nb::isinstance<DType>(object) ? nb::borrow(object)
                                                       : Interop("dtype")(object));
}

nb::object ToPython(const Scalar& number) {
  if (IsFloating(number.dtype())) return nb::float_(number.ToDouble());
  if (!number.is_constant()) return nb::cast(number.integer(), nb::rv_policy::copy);
  if (number.dtype() == DType::kBool) return nb::bool_(number.integer().value() != 0);
  return nb::int_(number.integer().value());
}

nb::object ToPython(const Shape& shape) {
  nb::list sizes;
  for (const SymInt& size : shape) sizes.append(ToPython(Scalar(size)));
  return nb::tuple(sizes);
}

nb::object ToPython(Tensor tensor, Family family) {
  if (!tensor.defined()) return nb::none();
  if (tensor.type().is_number()) return ToPython(tensor.type().number());
  if (family == Family::kOurs || !tensor.has_data() || IsLiveHandle(tensor) ||
      (family == Family::kNumPy && !NumPyHas(tensor.dtype()))) {
    return nb::cast(std::move(tensor));
  }
  if (!tensor.IsSoleOwner()) tensor = CopyOf(tensor.handle() != nullptr ? Revive(tensor) : tensor);
  if (family == Family::kTorch)
    return Torch()->from_dlpack(ToCapsule(ValueOrThrow(ToUnversionedDLPack(tensor))));
  DLManagedTensorVersioned* const managed = ValueOrThrow(ToDLPack(tensor));
  managed->flags = 0;
  return NumPy().from_dlpack(Offer{ToCapsule(managed)});
}

void QuietTorch() {
  using Pause = int (*)(int);
  static std::optional<Pause> pause;
  if (!pause) {
    // Found through PyTorch's own module, so that it is the OpenMP that PyTorch uses.
    const auto path = nb::cast<std::string>(nb::module_::import_("torch._C").attr("__file__"));
    void* const library = dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
    pause = library == nullptr ? nullptr
                               : reinterpret_cast<Pause>(dlsym(library, "omp_pause_resource_all"));
  }
  constexpr int kSoftPause = 1;
  if (*pause != nullptr) (*pause)(kSoftPause);
}

void BindValues(nb::module_& module) {
  nb::enum_<DType> dtypes(module, "DType", "The type of a tensor's elements.");
  // In the order of DType, with the names of NumPy and PyTorch.
  int value = 0;
  for (const char* name : {"bool",
                           "uint8",
                           "int8",
                           "int16",
                           "int32",
                           "int64",
                           "float16",
                           "bfloat16",
                           "float32",
                           "float64",
                           "float8_e4m3fn",
                           "float8_e5m2",
                           "float8_e4m3fnuz",
                           "float8_e5m2fnuz",
                           "float8_e8m0fnu",
                           "complex32",
                           "complex64",
                           "complex128",
                           "uint16",
                           "uint32",
                           "uint64"}) {
    dtypes.value(name, static_cast<DType>(value++));
  }
  BindSymInt(module);
  nb::class_<Offer>(module, "_Offer").def("__dlpack__", [](const Offer& self, const nb::kwargs&) {
    return self.capsule;
  });

  nb::class_<Tensor>(module, "Tensor",
                     "An immutable, dense array. Each op function is a method too.")
      .def_prop_ro("dtype", &Tensor::dtype)
      .def_prop_ro("shape", [](const Tensor& self) { return ToPython(self.shape()); })
      .def_prop_ro("ndim", &Tensor::dim)
      .def("__repr__", &Tensor::ToString)
      .def("_capsule", [](const Tensor& self, bool versioned) {
        // A receiver that cannot be told that it is read-only gets a copy.
        return versioned ? ToCapsule(ValueOrThrow(ToDLPack(self)))
                         : ToCapsule(ValueOrThrow(
                               ToUnversionedDLPack(CopyOf(Consume<DLManagedTensorVersioned>(
                                   ToCapsule(ValueOrThrow(ToDLPack(self))))))));
      });
  module.def("as_tensor", [](nb::handle object, bool share) {
    const std::optional<Array> array = ReadArray(object, share ? Memory::kShare : Memory::kCopy);
    if (!array) FailAsNot("an array", object);
    return array->tensor;
  });
  module.def("fake", [](nb::iterable sizes, nb::handle dtype) {
    Shape shape;
    for (const nb::handle size : sizes) shape.push_back(ToSize(size));
    return Tensor::Fake(ToDType(dtype), std::move(shape));
  });
}

}  // namespace isotrace::python
