#include "isotrace/formats/safetensors.h"

#include <filesystem>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "isotrace/formats/file.h"
#include "isotrace/formats/json.h"
#include "isotrace/formats/safetensors_file.h"
#include "isotrace/formats/safetensors_header.h"
#include "isotrace/formats/text.h"
#include "isotrace/ir/error.h"

namespace isotrace {
namespace {

using formats::DescribeTensor;
using formats::Quoted;
using formats::ToEntry;
using Entry = formats::SafetensorsIndex::Entry;

Safetensors LoadFile(const std::string& path) {
  const formats::MappedFile file = formats::MapFile(path);
  formats::SafetensorsIndex index = formats::ParseSafetensors(file.bytes);
  return {formats::ReadEntries(index, file), std::move(index.metadata)};
}

Safetensors LoadShard(const std::string& index_path, std::string_view name) {
  // An index that came with a download must not reach other files.
  if (absl::StrContains(name, '/') || absl::StrContains(name, '\0')) {
    Fail("the shard ", Quoted(name), " must lie beside the index");
  }
  const std::string path = std::filesystem::path(index_path).replace_filename(name);
  return ValueOrThrow(
      formats::CatchForFile(absl::StrCat("shard ", Quoted(name)), [&] { return LoadFile(path); }));
}

Safetensors LoadShards(const std::string& path) {
  const formats::JsonDocument index(formats::MapFile(path).bytes, "the index");
  std::map<std::string_view, Safetensors> shards;
  Safetensors content;
  for (const formats::Json& entry : index.root()["weight_map"].fields()) {
    const auto [shard, is_new] = shards.try_emplace(entry.string());
    if (is_new) {
      shard->second = LoadShard(path, entry.string());
      content.metadata.merge(shard->second.metadata);
    }
    const auto found = shard->second.tensors.find(std::string(entry.key()));
    if (found == shard->second.tensors.end()) {
      Fail(DescribeTensor(entry.key()), " is not in its shard ", Quoted(entry.string()));
    }
    if (!content.tensors.insert(*found).second)
      Fail(DescribeTensor(entry.key()), " is listed twice");
  }
  return content;
}

// The header of a file, for which this puts the entries in order.
std::string Arrange(formats::SafetensorsIndex& index) {
  formats::SortForAlignment(index);
  return formats::SafetensorsHeader(index);
}

}  // namespace

absl::StatusOr<Safetensors> LoadSafetensors(const std::string& path) {
  return formats::CatchForFile(
      path, [&] { return path.ends_with(".json") ? LoadShards(path) : LoadFile(path); });
}

absl::Status SaveSafetensors(const std::string& path, const Safetensors& content) {
  return formats::CatchForFile(path, [&] {
    formats::SafetensorsIndex index = {.metadata = content.metadata};
    for (const auto& [name, tensor] : content.tensors)
      index.entries.push_back(ToEntry(name, tensor));
    const std::string header = Arrange(index);
    formats::WriteEntries(path, header, index);
  });
}

absl::Status SaveShardedSafetensors(const std::string& path, const Safetensors& content,
                                    size_t max_shard_bytes) {
  return formats::CatchForFile(path, [&] {
    constexpr std::string_view kSuffix = ".safetensors.index.json";
    std::string_view stem = path;
    if (!absl::ConsumeSuffix(&stem, kSuffix)) Fail("the name of an index must end in ", kSuffix);

    std::vector<formats::SafetensorsIndex> shards;
    size_t total = 0, in_shard = 0;
    for (const auto& [name, tensor] : content.tensors) {
      Entry entry = ToEntry(name, tensor);
      if (shards.empty() || in_shard + entry.data.size() > max_shard_bytes) {
        shards.push_back({.metadata = content.metadata});
        in_shard = 0;
      }
      in_shard += entry.data.size();
      total += entry.data.size();
      shards.back().entries.push_back(std::move(entry));
    }

    // Whatever is wrong with the content shows before any file is touched.
    std::vector<std::filesystem::path> paths;
    std::vector<std::string> headers;
    std::map<std::string, std::string> places;
    for (formats::SafetensorsIndex& shard : shards) {
      paths.emplace_back(absl::StrCat(stem, "-", absl::Dec(paths.size() + 1, absl::kZeroPad5),
                                      "-of-", absl::Dec(shards.size(), absl::kZeroPad5),
                                      ".safetensors"));
      headers.push_back(Arrange(shard));
      for (const Entry& entry : shard.entries) places[entry.name] = paths.back().filename();
    }
    const std::string index = formats::ShardIndexText(places, total);
    for (size_t i = 0; i < shards.size(); ++i)
      formats::WriteEntries(paths[i], headers[i], shards[i]);
    formats::WriteAtomically(path, {index});
  });
}

}  // namespace isotrace
