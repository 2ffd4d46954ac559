#include "isotrace/formats/safetensors.h"

#include <filesystem>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "isotrace/formats/io/file.h"
#include "isotrace/formats/io/json.h"
#include "isotrace/formats/io/text.h"
#include "isotrace/formats/safetensors/file.h"
#include "isotrace/formats/safetensors/header.h"
#include "isotrace/ir/error.h"

namespace isotrace {
namespace {

using formats::DescribeTensor;
using formats::Quoted;
using formats::ToEntry;
using Entry = formats::SafetensorsIndex::Entry;

struct Loaded : Safetensors {
  std::map<std::string, std::string> unsupported;
};

Loaded LoadFile(const std::string& path, bool skip) {
  const formats::MappedFile file = formats::MapFile(path);
  formats::SafetensorsIndex index = formats::ParseSafetensors(file.bytes, skip);
  return {{formats::ReadEntries(index, file), std::move(index.metadata)},
          std::move(index.unsupported)};
}

Loaded LoadShard(const std::string& index_path, std::string_view name, bool skip) {
  // An index that came with a download must not reach other files.
  if (absl::StrContains(name, '/') || absl::StrContains(name, '\0')) {
    Fail("the shard ", Quoted(name), " must lie beside the index");
  }
  const std::string path = std::filesystem::path(index_path).replace_filename(name);
  return ValueOrThrow(formats::CatchForFile(absl::StrCat("shard ", Quoted(name)),
                                            [&] { return LoadFile(path, skip); }));
}

Loaded LoadShards(const std::string& path, bool skip) {
  const formats::JsonDocument index(formats::MapFile(path).bytes, "the index");
  std::map<std::string_view, Loaded> shards;
  Loaded content;
  for (const formats::Json& entry : index.root()["weight_map"].fields()) {
    const auto [place, is_new] = shards.try_emplace(entry.string());
    Loaded& shard = place->second;
    if (is_new) {
      shard = LoadShard(path, entry.string(), skip);
      content.metadata.merge(shard.metadata);
    }
    const std::string name(entry.key());
    if (content.tensors.contains(name) || content.unsupported.contains(name))
      Fail(DescribeTensor(name), " is listed twice");
    if (!content.tensors.insert(shard.tensors.extract(name)).inserted &&
        !content.unsupported.insert(shard.unsupported.extract(name)).inserted) {
      Fail(DescribeTensor(name), " is not in its shard ", Quoted(entry.string()));
    }
  }
  return content;
}

Loaded Load(const std::string& path, bool skip) {
  return absl::EndsWithIgnoreCase(path, ".json") ? LoadShards(path, skip) : LoadFile(path, skip);
}

// The header of a file, for which this puts the entries in order.
std::string Arrange(formats::SafetensorsIndex& index) {
  formats::SortForAlignment(index);
  return formats::SafetensorsHeader(index);
}

}  // namespace

absl::StatusOr<Safetensors> LoadSafetensors(const std::string& path) {
  return formats::CatchForFile(path, [&]() -> Safetensors { return Load(path, /*skip=*/false); });
}

absl::StatusOr<Safetensors> LoadSupportedSafetensors(
    const std::string& path, std::map<std::string, std::string>& unsupported) {
  return formats::CatchForFile(path, [&]() -> Safetensors {
    Loaded loaded = Load(path, /*skip=*/true);
    unsupported = std::move(loaded.unsupported);
    return {std::move(loaded.tensors), std::move(loaded.metadata)};
  });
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
    if (!absl::EndsWithIgnoreCase(path, kSuffix))
      Fail("the name of an index must end in ", kSuffix);
    const std::string stem = path.substr(0, path.size() - kSuffix.size());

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
