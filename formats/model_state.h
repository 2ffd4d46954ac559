// What a model changes in place.
#ifndef ISOTRACE_FORMATS_MODEL_STATE_H_
#define ISOTRACE_FORMATS_MODEL_STATE_H_

#include <map>
#include <string>
#include <vector>

#include "isotrace/tracer/tensor.h"

namespace isotrace {

// Names are those of placeholders. A Program is pure, so it takes the buffers as one more argument,
// and returns a list of: the model's own result, the buffers' new values, and the changed inputs'
// new values. Each of the last two is a map, and is left out if it is empty.
struct ModelState {
  std::map<std::string, Tensor> buffers;  // As they were saved.
  std::vector<std::string> changed_inputs;
};

}  // namespace isotrace

#endif  // ISOTRACE_FORMATS_MODEL_STATE_H_
