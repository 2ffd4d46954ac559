// The container of a .pt2 file: its program as JSON, and its weights.
#ifndef ISOTRACE_FORMATS_PT2_ARCHIVE_H_
#define ISOTRACE_FORMATS_PT2_ARCHIVE_H_

#include <deque>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "isotrace/formats/io/stored_tensor.h"
#include "isotrace/formats/io/zip_file.h"
#include "isotrace/formats/pt2/schema.h"

namespace isotrace::pt2 {

// Where a parameter, a buffer or a constant is stored. Tied weights have equal places.
struct Place {
  bool Overlaps(const Place& other) const;
  friend bool operator==(const Place&, const Place&) = default;

  std::string entry;
  DType dtype = DType::kFloat32;
  formats::Layout layout;
};

class Archive {
 public:
  // Throws for a file of another kind or version, with advice.
  // `wanted` names one of several programs.
  explicit Archive(formats::MappedFile file, std::string_view wanted = "");

  // An ExportedProgram of the schema.
  const Json& program() const { return *program_; }

  // `name` is as in the state dict. A pickled weight is an error of the code kUnimplemented.
  // With `as_pairs`, a complex one is found as view_as_real would give it.
  Place Locate(std::string_view name, bool as_pairs) const;
  Tensor Read(std::string_view name, const Place& place);

 private:
  struct Payload {
    std::string_view folder;
    const Json* config;
  };

  std::string FindModel(std::string_view bytes, std::string_view wanted);
  const Json& Parse(const std::string& entry);

  formats::MappedFile file_;
  formats::ZipFile zip_;
  std::string root_;  // The folder that holds everything, with its slash.
  std::deque<formats::JsonDocument> documents_;
  const Json* program_ = nullptr;
  absl::flat_hash_map<std::string_view, Payload> payloads_;
  absl::flat_hash_map<std::string, formats::MappedFile> storages_;
};

}  // namespace isotrace::pt2

#endif  // ISOTRACE_FORMATS_PT2_ARCHIVE_H_
