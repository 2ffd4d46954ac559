#include "isotrace/formats/pt2.h"

#include <utility>

#include "isotrace/formats/io/file.h"
#include "isotrace/formats/pt2/program_reader.h"

namespace isotrace {

absl::StatusOr<Program> LoadPt2(const std::string& path, ModelState* state) {
  return LoadPt2With({}, path, state);
}

absl::StatusOr<Program> LoadPt2With(const Pt2Options& options, const std::string& path,
                                    ModelState* state) {
  return formats::CatchForFile(path, [&] {
    pt2::Archive archive(formats::MapFile(path), options.program);
    pt2::LoadedProgram loaded = pt2::ReadProgram(archive, options);
    if (state != nullptr) *state = {std::move(loaded.buffers), std::move(loaded.changed_inputs)};
    return loaded.program;
  });
}

}  // namespace isotrace
