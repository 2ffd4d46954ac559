// The container of a .pt2 archive, and what can be wrong with it.
#include <cstdint>
#include <fstream>
#include <random>
#include <sstream>
#include <string>
#include <vector>

#include "absl/strings/str_replace.h"
#include "gtest/gtest.h"
#include "isotrace/formats/pt2.h"
#include "isotrace/tests/formats/exported.h"
#include "isotrace/tests/support/tensors.h"

namespace isotrace::exported {
namespace {

// Returns its weights, which are views of one storage.
Module Views() {
  Module m;
  const auto weight = [&](const std::string& name, const std::string& meta) {
    return m.Weight("parameter", name, meta, "shared", Floats({0, 1, 2, 3, 4, 5}));
  };
  m.Return({weight("whole", Meta(kF32, {2, 3})), weight("tied", Meta(kF32, {2, 3})),
            weight("turned", Meta(kF32, {3, 2}, {1, 3})), weight("odd", Meta(kF32, {2}, {2}, 1))});
  return m;
}

// A bit of everything, to damage.
Module Varied() {
  Module m = Views();
  const Size n("Add(Symbol('s0', integer=True), Integer(1))", 3);
  const std::string meta = Meta(kF32, {n, 2}), x = m.Input("x", meta);
  const std::string size =
      m.CallForSize("aten.sym_size.int", {{"self", x}, {"dim", Int(0)}}, "size", n);
  const std::string turned = m.Call("aten.permute.default", {{"self", x}, {"dims", Ints({1, 0})}},
                                    "t", Meta(kF32, {2, n}, {1, 2}));
  m.Call("aten.mul_.Tensor", {{"self", turned}, {"other", size}}, "a", Meta(kF32, {2, n}));
  m.Return({m.Call("aten.add.Tensor", {{"self", x}, {"other", Ref("odd")}}, "y", meta),
            m.Call("aten.as_strided.default",
                   {{"self", turned}, {"size", Ints({2})}, {"stride", Ints({1})}}, "z",
                   Meta(kF32, {2}))});
  m.range_constraints = R"("s0": {"min_val": 2, "max_val": 9})";
  m.guards = R"("(L['x'].size()[0] % 3) == 0")";
  return m;
}

absl::StatusOr<Program> LoadWith(const std::string& from, const std::string& to) {
  Entries entries = Views().ToEntries();
  int count = 0;
  for (auto& [name, content] : entries) count += absl::StrReplaceAll({{from, to}}, &content);
  EXPECT_GT(count, 0) << from;
  return LoadPt2(WriteZip(entries));
}

bool IsMappedFrom(const void* data, const std::string& path) {
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    uintptr_t start = 0, end = 0;
    char dash = 0;
    std::istringstream(line) >> std::hex >> start >> dash >> end;
    const auto address = reinterpret_cast<uintptr_t>(data);
    if (start <= address && address < end) return line.ends_with(path.substr(path.rfind('/')));
  }
  return false;
}

TEST(Pt2File, AppliesStridesAndOffsetsAndKeepsTiedWeightsOne) {
  for (const bool deflate : {false, true}) {
    const Program program = Verified(LoadPt2(WriteZip(Views().ToEntries(), deflate)));
    EXPECT_EQ(program.captures().size(), 3);
    const Tensor whole = Floats({0, 1, 2, 3, 4, 5}, {2, 3});
    EXPECT_TRUE(
        Near(program.Call({}), {whole, whole, Floats({0, 3, 1, 4, 2, 5}, {3, 2}), Floats({1, 3})}));
  }
}

TEST(Pt2File, MapsStoredWeights) {
  Module m;
  m.Return({m.Weight("buffer", "w", Meta(kU8, {2}, {1}, 1), "w",
                     Tensor::FromVector<uint8_t>({7, 8, 9}))});
  const std::string path = m.Save();
  const Tensor weight = Verified(LoadPt2(path)).captures().at(0);
  EXPECT_TRUE(IsMappedFrom(weight.data(), path));
  EXPECT_EQ(weight.ToVector<uint8_t>(), (std::vector<uint8_t>{8, 9}));
}

TEST(Pt2File, RefusesToChangeABufferThatOverlapsAnother) {
  Module m = Views();
  m.Call("aten.zero_.default", {{"self", Ref("odd")}}, "z", Meta(kF32, {2}, {2}, 1));
  EXPECT_ERROR(LoadPt2(m.Save()), "a buffer that overlaps another", "self.odd");
}

TEST(Pt2File, NamesWhatIsWrong) {
  EXPECT_ERROR(LoadWith(R"("major": 8)", R"("major": 9)"), "version 9.20", "8.x");
  EXPECT_ERROR(LoadWith(R"("use_pickle": false)", R"("use_pickle": true)"), "4 x a pickled weight");
  EXPECT_ERROR(LoadWith(R"("path_name": "shared")", R"("path_name": "gone")"), "no entry", "gone");
  EXPECT_ERROR(LoadWith(R"("storage_offset": {"as_int": 1})", R"("storage_offset": {"as_int": 4})"),
               "self.odd", "needs 28 bytes, but has 24");
  EXPECT_ERROR(LoadWith(R"({"as_int": 3})", R"({"as_int": 9223372036854775807})"), "overflow");
  EXPECT_ERROR(LoadWith(R"({"as_int": 3})", R"({"as_int": -3})"), "negative");
  EXPECT_ERROR(LoadWith(R"("nodes": [])", R"("nodes": 1)"), "expected a list in \"nodes\"");
  EXPECT_ERROR(LoadWith(R"("nodes": [])", R"("nodes": [)"), "models/model.json is not valid JSON");
  EXPECT_ERROR(LoadWith(R"("nodes": [])", R"("nodes": )" + std::string(100000, '[')),
               "levels of JSON");
  EXPECT_TRUE(absl::IsNotFound(LoadPt2(TempPath("absent.pt2")).status()));

  Module deep = Varied();
  deep.guards = '"' + std::string(100000, '(') + '"';
  EXPECT_ERROR(LoadPt2(deep.Save()), "too many levels in a size expression");
  EXPECT_TRUE(absl::IsResourceExhausted(LoadPt2(deep.Save()).status()));
}

TEST(Pt2File, RecognisesOtherFiles) {
  using namespace std::string_literals;
  const auto zip = [](const std::string& name) { return LoadPt2(WriteZip({{name, "data"}})); };
  const auto file = [](const std::string& bytes) { return LoadPt2(WriteFile("other", bytes)); };
  EXPECT_ERROR(zip("m/constants.pkl"), "TorchScript", "torch.export.save");
  EXPECT_ERROR(zip("m/data.pkl"), "state dict", "torch.export.save");
  EXPECT_ERROR(zip("m/serialized_exported_program.json"), "2.7 or older");
  EXPECT_ERROR(LoadPt2(WriteZip({{"m/archive_format", "pt2"}, {"m/data/aotinductor/a.so", "x"}})),
               "AOTInductor");
  EXPECT_ERROR(file("\x08\x0a\x12\x07pytorch"), "ONNX", "LoadOnnx");
  EXPECT_ERROR(file("version https://git-lfs.github.com/spec/v1\n"), "git lfs pull");
  EXPECT_ERROR(file("\x02\0\0\0\0\0\0\0{}"s), "safetensors");
  EXPECT_ERROR(file(""), "empty");
}

// The entries of Views, with `folder` in place of their own.
Entries Under(const std::string& folder) {
  Entries moved;
  for (const auto& [name, content] : Views().ToEntries()) moved[folder + name.substr(2)] = content;
  return moved;
}

TEST(Pt2File, LoadsAnArchiveThatWasZippedAgain) {
  const std::vector<Tensor> expected = Verified(LoadPt2(Views().Save())).Call({});
  for (const std::string folder : {"", "outer/m/", "a/b c/m.pt2/"}) {
    Entries entries = Under(folder);
    for (const std::string& extra :
         {"__MACOSX/" + folder + "._archive_format", "__MACOSX/" + folder + "models/._model.json",
          folder + "models/._model.json", folder + "extra/archive_format", folder + ".DS_Store"}) {
      entries[extra] = "other";
    }
    for (const bool deflate : {false, true})
      EXPECT_TRUE(Near(Verified(LoadPt2(WriteZip(entries, deflate))).Call({}), expected)) << folder;
  }
}

TEST(Pt2File, SaysWhatElseAZipHolds) {
  const std::string inner = ReadFile(Views().Save());
  for (const bool deflate : {false, true}) {
    for (const char* name : {"m.pt2", "models/M.PT2"}) {
      EXPECT_ERROR(LoadPt2(WriteZip({{name, inner}, {"x.npy", "data"}}, deflate)),
                   "holds a .pt2 file; unpack it");
    }
    EXPECT_ERROR(LoadPt2(WriteZip({{"model.bin", inner}}, deflate)), "of other files; unpack it");
  }
  Entries two = Under("all/one/");
  two.merge(Under("all/two/"));
  EXPECT_ERROR(LoadPt2(WriteZip(two)), "several exports (all/one/, all/two/)");
  EXPECT_ERROR(LoadPt2(WriteZip({{"m\\archive_format", "pt2"}})), "backslashes");
}

TEST(Pt2File, ACutArchiveIsAnError) {
  const std::string whole = ReadFile(Views().Save());
  for (size_t size = 2; size < whole.size(); size += 7) {
    const absl::Status status = LoadPt2(WriteFile("cut.pt2", whole.substr(0, size))).status();
    EXPECT_TRUE(absl::IsDataLoss(status)) << size << ": " << status;
  }
}

TEST(Pt2File, AChangedByteInTheGraphIsAnError) {
  std::string bytes = ReadFile(Varied().Save());
  bytes.replace(bytes.find("aten.add.Tensor"), 8, "aten.sub");
  EXPECT_ERROR(LoadPt2(WriteFile("changed.pt2", bytes)), "model.json", "CRC");
}

// Whatever loads must be a valid graph, and nothing may crash.
TEST(Pt2File, SurvivesRandomDamage) {
  const Entries original = Varied().ToEntries();
  const std::string whole = ReadFile(WriteZip(original));
  ASSERT_EQ(Verified(LoadPt2(WriteZip(original))).Call({Sample({6, 2})}).size(), 3);
  const std::vector<std::string> numbers = {"-1", "0",  "1",   "2",    "5",
                                            "64", "[]", "1.5", "null", "9223372036854775807"};
  std::mt19937 random(1);
  int loaded = 0;
  constexpr int kRounds = 1500;
  for (int round = 0; round < kRounds; ++round) {
    Entries entries = original;
    std::string& json =
        entries[round % 5 == 0 ? "m/data/weights/model_weights_config.json" : kModelEntry];
    std::string bytes = whole;
    const size_t at = random() % json.size(), digit = json.find_first_of("0123456789", at);
    if (round % 3 == 0) bytes[bytes.size() - 1 - random() % 400] = static_cast<char>(random());
    if (round % 3 == 1) json[at] = json[random() % json.size()];
    if (round % 3 == 2 && digit < json.size()) json.replace(digit, 1, numbers[random() % 10]);
    const absl::StatusOr<Program> program =
        LoadPt2(round % 3 == 0 ? WriteFile("damaged.pt2", bytes) : WriteZip(entries));
    if (!program.ok()) continue;
    ++loaded;
    EXPECT_NO_THROW(Verified(program)) << "round " << round;
  }
  EXPECT_GT(loaded, kRounds / 10);
  EXPECT_LT(loaded, kRounds * 9 / 10);
}

}  // namespace
}  // namespace isotrace::exported
