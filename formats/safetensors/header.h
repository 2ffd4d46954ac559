// The header of a safetensors file: its length in 8 bytes, then JSON that locates each tensor.
#ifndef ISOTRACE_FORMATS_SAFETENSORS_HEADER_H_
#define ISOTRACE_FORMATS_SAFETENSORS_HEADER_H_

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "isotrace/ir/dtype.h"

namespace isotrace::formats {

struct SafetensorsIndex {
  struct Entry {
    std::string name;
    DType dtype;
    std::vector<int64_t> sizes;
    std::string_view data;
  };

  // In the order of their data.
  std::vector<Entry> entries;
  std::map<std::string, std::string> metadata;
  // For each tensor of a dtype that we lack, and so with no entry, the file's name for that dtype.
  std::map<std::string, std::string> unsupported;
};

// The JSON of a whole file. Throws if it is cut off or too long, or if the file is something else
// than `expected`, such as "a safetensors file".
std::string_view SafetensorsHeaderText(std::string_view file, std::string_view expected);

// Finds the tensors in a whole file. Throws unless they have the sizes of their shapes and tile
// the bytes after the header exactly. A dtype that we lack is an error too, unless it may `skip`.
SafetensorsIndex ParseSafetensors(std::string_view file, bool skip = false);

// The bytes that go before the entries' data. Their number is a multiple of 64.
std::string SafetensorsHeader(const SafetensorsIndex& index);

// The text of a sharded checkpoint's index. `shards` gives each tensor's file.
std::string ShardIndexText(const std::map<std::string, std::string>& shards, size_t total_bytes);

}  // namespace isotrace::formats

#endif  // ISOTRACE_FORMATS_SAFETENSORS_HEADER_H_
