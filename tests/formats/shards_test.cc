// Safetensors that an index spreads over several files.
#include <filesystem>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "isotrace/formats/safetensors.h"
#include "isotrace/tests/formats/exported.h"
#include "isotrace/tests/support/tensors.h"

namespace isotrace {
namespace {

using exported::TempPath;

Safetensors Three() {
  return {{{"a", Floats({1})}, {"b", Floats({2})}, {"c", Floats({3, 4, 5})}}, {{"format", "pt"}}};
}

TEST(Shards, AreFilledInOrderAndReadBack) {
  const std::string index = TempPath("m.safetensors.index.json");
  ThrowIfError(SaveShardedSafetensors(index, Three(), 8));
  EXPECT_EQ(exported::ReadFile(index), R"({
  "metadata": {
    "total_size": 20
  },
  "weight_map": {
    "a": "m-00001-of-00002.safetensors",
    "b": "m-00001-of-00002.safetensors",
    "c": "m-00002-of-00002.safetensors"
  }
}
)");
  const Safetensors read = ValueOrThrow(LoadSafetensors(index));
  EXPECT_EQ(read.metadata, Three().metadata);
  for (const auto& [name, tensor] : Three().tensors)
    EXPECT_TRUE(Near(read.tensors.at(name), tensor));
}

TEST(Shards, AnIndexMayBeNamedInUpperCase) {
  const std::string index = TempPath("M.SAFETENSORS.INDEX.JSON");
  ThrowIfError(SaveShardedSafetensors(index, Three(), 8));
  EXPECT_TRUE(Near(ValueOrThrow(LoadSafetensors(index)).tensors.at("c"), Floats({3, 4, 5})));
}

TEST(Shards, NameWhatIsWrong) {
  ThrowIfError(SaveSafetensors(TempPath("one"), Three()));
  const auto load = [](const std::string& map) {
    return LoadSafetensors(exported::WriteFile("i.json", R"({"weight_map": {)" + map + "}}"));
  };
  EXPECT_ERROR(load(R"("d": "one")"), "i.json: ", "\"d\" is not in its shard \"one\"");
  EXPECT_ERROR(load(R"("a": "two")"), "shard \"two\"", "No such file");
  EXPECT_ERROR(load(R"("a": "../one")"), "must lie beside the index");
  EXPECT_ERROR(load(R"("a": "one", "a": "one")"), "listed twice");
  EXPECT_ERROR(load(R"("a": 1)"), "expected a string");
  EXPECT_ERROR(LoadSafetensors(exported::WriteFile("config.json", "{}")), "no \"weight_map\"");
}

TEST(Shards, BadContentWritesNothing) {
  Safetensors content = Three();
  content.tensors["z"] = Tensor::Fake(DType::kFloat32, {1});
  EXPECT_TRUE(IsError(SaveShardedSafetensors(TempPath("m.safetensors.index.json"), content, 4),
                      {"\"z\" has no data"}));
  EXPECT_TRUE(IsError(SaveShardedSafetensors(TempPath("m.json"), Three(), 4), {"must end in"}));
  EXPECT_TRUE(std::filesystem::is_empty(TempPath("")));
}

}  // namespace
}  // namespace isotrace
