#include <ostream>

#include "isotrace/ir/node.h"
#include "isotrace/tracer/modes.h"

namespace isotrace {

Tensors OpLogger::Handle(const OpCall& call) {
  Tensors results = Dispatch(call);
  if (const Origin origin = CurrentOrigin(); origin.scope) out_ << *origin.scope << ": ";
  out_ << call.ToString() << " ->";
  for (size_t i = 0; i < results.size(); ++i) out_ << (i == 0 ? " " : ", ") << results[i].type();
  out_ << '\n';
  return results;
}

}  // namespace isotrace
