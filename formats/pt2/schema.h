// The small values of the export schema, read from its JSON.
#ifndef ISOTRACE_FORMATS_PT2_SCHEMA_H_
#define ISOTRACE_FORMATS_PT2_SCHEMA_H_

#include <optional>
#include <string>
#include <string_view>

#include "isotrace/formats/io/json.h"
#include "isotrace/ir/dtype.h"

namespace isotrace::pt2 {

using formats::Json;

// Nothing for a ScalarType that isotrace lacks.
std::optional<DType> FindDType(const Json& scalar_type);
// Names a type that isotrace lacks, as in "the dtype number 36".
std::string DescribeDType(const Json& scalar_type);

// What is unsupported about a TensorMeta, with advice, or "".
std::string ProblemWithTensor(const Json& meta);

// Infinities and NaN are strings.
double ReadFloat(const Json& value);

// The path of the module that a node belongs to, as in "encoder.layer.0", or "".
std::string_view ModulePath(const Json& node);

}  // namespace isotrace::pt2

#endif  // ISOTRACE_FORMATS_PT2_SCHEMA_H_
