// Ops that give numbers, and assertions.
#include "isotrace/formats/aten/binding.h"
#include "isotrace/tracer/ops.h"

namespace isotrace::aten {
namespace {

// Strides exist only in the archive.
Result Recorded(const Call& c) {
  c.Ignore({"self", "dim"});
  if (!c.recorded().is_number()) Refuse("a result that the archive lacks", "use the sizes");
  return Tensor::Number(c.recorded().number());
}

Result Constrain(const Call& c, const std::optional<SymInt>& min) {
  const SymInt size = c.size("size");
  if (min) Check(size >= *min);
  if (c.has("max")) Check(size <= c.size("max"));
  return {};
}

const Family kSizes = {
    {"sym_size.int size.int",
     [](const Call& c) -> Result { return c.tensor("self").size(c.integer("dim")); }},
    {"sym_numel numel", [](const Call& c) -> Result { return c.tensor("self").numel(); }},
    {"sym_stride.int sym_storage_offset sym_is_contiguous", Recorded},
    // The reader reads a tensor as a number wherever the archive records one.
    {"item _local_scalar_dense is_nonzero",
     [](const Call& c) -> Result { return c.tensor("self"); }},

    // The reader has checked the type already.
    {"_assert_tensor_metadata",
     [](const Call& c) -> Result {
       c.Ignore({"a", "size", "stride", "dtype"});
       return {};
     }},
    {"_assert_async _assert_async.msg",
     [](const Call& c) -> Result {
       c.Ignore({"assert_msg"});
       Check(item(to(c.tensor("self"), DType::kBool), {0, 1}) == 1);
       return {};
     }},
    {"sym_constrain_range", [](const Call& c) { return Constrain(c, c.optional_size("min")); }},
    {"sym_constrain_range_for_size", [](const Call& c) { return Constrain(c, c.size("min", 0)); }},
};

}  // namespace
}  // namespace isotrace::aten
