// Traces an archive's graph into a Program.
#ifndef ISOTRACE_FORMATS_PT2_PROGRAM_READER_H_
#define ISOTRACE_FORMATS_PT2_PROGRAM_READER_H_

#include <map>
#include <string>
#include <vector>

#include "isotrace/formats/pt2.h"
#include "isotrace/formats/pt2/archive.h"
#include "isotrace/tracer/program.h"

namespace isotrace::pt2 {

// See LoadPt2 and ModelState.
struct LoadedProgram {
  Program program;
  std::map<std::string, Tensor> buffers;
  std::vector<std::string> changed_inputs;
  std::vector<std::string> parameters;  // The names of those of `forward`.
};

LoadedProgram ReadProgram(Archive& archive, const Pt2Options& options = {});

}  // namespace isotrace::pt2

#endif  // ISOTRACE_FORMATS_PT2_PROGRAM_READER_H_
