// Ops whose results share memory with their argument.
#include "isotrace/formats/aten/binding.h"
#include "isotrace/tracer/ops.h"

namespace isotrace::aten {
namespace {

const Family kViews = {
    {"view _unsafe_view",
     [](const Call& c) -> Result { return view(c.tensor("self"), c.shape("size")); },
     Aliasing::kView},
};

}  // namespace
}  // namespace isotrace::aten
