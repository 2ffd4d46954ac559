#include "isotrace/ir/error.h"
#include "isotrace/ir/graph/shape_rules.h"
#include "isotrace/ir/primitives.h"

namespace isotrace::prim {
namespace {

// The first operand, as a batch of matrices.
struct Matrices {
  explicit Matrices(const Signature& call) : dtype(call.inputs[0].dtype()) {
    const Type& a = call.inputs[0];
    if (RealDType(dtype) != DType::kFloat32 && RealDType(dtype) != DType::kFloat64)
      Fail("it needs f32, f64, c64 or c128");
    if (a.rank() < 2) Fail("it needs at least 2 dimensions");
    batch = Shape(a.shape().begin(), a.shape().end() - 2);
    rows = a.size(-2);
    columns = a.size(-1);
    least = sym_min(rows, columns);
  }

  static Matrices Square(const Signature& call) {
    Matrices a(call);
    if (!Expect(a.rows == a.columns)) Fail("the matrices must be square");
    return a;
  }

  // A result with these sizes for each matrix.
  Type Each(DType of, const Shape& sizes) const {
    Shape shape = batch;
    shape.insert(shape.end(), sizes.begin(), sizes.end());
    return {of, std::move(shape)};
  }
  Type Each(const Shape& sizes) const { return Each(dtype, sizes); }
  Type Info() const { return Each(DType::kInt32, {}); }

  DType dtype;
  Shape batch;
  SymInt rows, columns, least;
};

Types CholeskyRule(const Signature& call) {
  return {call.inputs[0], Matrices::Square(call).Info()};
}

Types LuRule(const Signature& call) {
  const Matrices a(call);
  return {call.inputs[0], a.Each(DType::kInt32, {a.least}), a.Info()};
}

Types TriangularSolveRule(const Signature& call) {
  const Matrices a = Matrices::Square(call);
  const Type& b = call.inputs[1];
  ExpectSameDType(call.inputs[0], b);
  if (b.rank() < 2) Fail("the right-hand sides need at least 2 dimensions");
  ExpectEqual(b.shape(), a.Each({a.rows, b.size(-1)}).shape(),
              "the shapes of the right-hand sides and of what fits the matrices");
  return {b};
}

Types SolveRule(const Signature& call) {
  return {TriangularSolveRule(call)[0], Matrices(call).Info()};
}

Types QrRule(const Signature& call) {
  const Matrices a(call);
  const SymInt& inner = call.attr("complete").boolean() ? a.rows : a.least;
  return {a.Each({a.rows, inner}), a.Each({inner, a.columns})};
}

Types GeqrfRule(const Signature& call) {
  const Matrices a(call);
  return {call.inputs[0], a.Each({a.least})};
}

Types EighRule(const Signature& call) {
  const Matrices a = Matrices::Square(call);
  Types types = {a.Each(RealDType(a.dtype), {a.rows})};
  if (call.attr("vectors").boolean()) types.push_back(call.inputs[0]);
  return types;
}

Types EigRule(const Signature& call) {
  const Matrices a = Matrices::Square(call);
  Types types = {a.Each(ComplexDType(a.dtype), {a.rows})};
  if (call.attr("vectors").boolean())
    types.push_back(a.Each(ComplexDType(a.dtype), {a.rows, a.rows}));
  return types;
}

Types SvdRule(const Signature& call) {
  const Matrices a(call);
  const bool full = call.attr("full").boolean();
  Types types = {a.Each(RealDType(a.dtype), {a.least})};
  if (!call.attr("vectors").boolean()) return types;
  types.push_back(a.Each({a.rows, full ? a.rows : a.least}));
  types.push_back(a.Each({full ? a.columns : a.least, a.columns}));
  return types;
}

// A pivot, or an order, may change with the least change in an element.
constexpr OpTraits kTraits = {.continuity = Continuity::kJumps, .never_emulated = true};

}  // namespace

ISOTRACE_EARLY const Op cholesky("iso::cholesky(Tensor self) -> Tensor[]", CholeskyRule, kTraits);
ISOTRACE_EARLY const Op lu("iso::lu(Tensor self) -> Tensor[]", LuRule, kTraits);
ISOTRACE_EARLY const Op solve("iso::solve(Tensor self, Tensor other) -> Tensor[]", SolveRule,
                              kTraits);
ISOTRACE_EARLY const Op
    triangular_solve("iso::triangular_solve(Tensor self, Tensor other, *, bool upper, bool unit)",
                     TriangularSolveRule, kTraits);
ISOTRACE_EARLY const Op qr("iso::qr(Tensor self, *, bool complete) -> Tensor[]", QrRule, kTraits);
ISOTRACE_EARLY const Op geqrf("iso::geqrf(Tensor self) -> Tensor[]", GeqrfRule, kTraits);
ISOTRACE_EARLY const Op eigh("iso::eigh(Tensor self, *, bool vectors) -> Tensor[]", EighRule,
                             kTraits);
ISOTRACE_EARLY const Op eig("iso::eig(Tensor self, *, bool vectors) -> Tensor[]", EigRule, kTraits);
ISOTRACE_EARLY const Op svd("iso::svd(Tensor self, *, bool vectors, bool full) -> Tensor[]",
                            SvdRule, kTraits);

}  // namespace isotrace::prim
