#include "isotrace/formats/safetensors.h"

#include <algorithm>
#include <filesystem>
#include <functional>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "isotrace/formats/file.h"
#include "isotrace/formats/json.h"
#include "isotrace/formats/safetensors_header.h"
#include "isotrace/formats/stored_tensor.h"
#include "isotrace/formats/text.h"
#include "isotrace/ir/error.h"

namespace isotrace {
namespace {

using formats::Quoted;
using Entry = formats::SafetensorsIndex::Entry;

std::string Describe(std::string_view name) { return absl::StrCat("tensor ", Quoted(name)); }

Safetensors LoadFile(const std::string& path) {
  const formats::MappedFile file = formats::MapFile(path);
  formats::SafetensorsIndex index = formats::ParseSafetensors(file.bytes);
  Safetensors content = {.metadata = std::move(index.metadata)};
  for (const Entry& entry : index.entries) {
    content.tensors[entry.name] =
        formats::ReadTensor(Describe(entry.name), entry.dtype,
                            formats::Layout::RowMajor({entry.sizes.begin(), entry.sizes.end()}),
                            {entry.data, file.owner});
  }
  return content;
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
      Fail(Describe(entry.key()), " is not in its shard ", Quoted(entry.string()));
    }
    if (!content.tensors.insert(*found).second) Fail(Describe(entry.key()), " is listed twice");
  }
  return content;
}

Entry ToEntry(const std::string& name, const Tensor& tensor) {
  Entry entry = {.name = name, .data = formats::BytesOf(Describe(name), tensor)};
  entry.dtype = tensor.dtype();
  for (const SymInt& size : tensor.shape()) entry.sizes.push_back(size.value());
  return entry;
}

// The header of a file, for which this puts the entries in order.
std::string Arrange(formats::SafetensorsIndex& index) {
  // The format allows no padding. With the widest elements first, all are aligned without any.
  std::ranges::stable_sort(index.entries, std::greater(),
                           [](const Entry& entry) { return ByteSize(entry.dtype); });
  return formats::SafetensorsHeader(index);
}

void Write(const std::string& path, std::string_view header, const std::vector<Entry>& entries) {
  std::vector<std::string_view> pieces = {header};
  for (const Entry& entry : entries) pieces.push_back(entry.data);
  formats::WriteAtomically(path, pieces);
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
    Write(path, header, index.entries);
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
    for (size_t i = 0; i < shards.size(); ++i) Write(paths[i], headers[i], shards[i].entries);
    formats::WriteAtomically(path, {index});
  });
}

}  // namespace isotrace
