// What Load makes of files that are damaged, inconsistent or something else.
#include <cstddef>
#include <string>
#include <utility>

#include "absl/strings/str_replace.h"
#include "gtest/gtest.h"
#include "isotrace/formats/npy.h"
#include "isotrace/formats/safetensors.h"
#include "isotrace/formats/saved/checksums.h"
#include "isotrace/tests/formats/saved_programs.h"

namespace isotrace {
namespace {

using exported::TempPath;

std::string Small() { return SavedBytes(Scaling(Floats({1, 2}))); }

// The small file with a change to its metadata, and with checksums that are right again.
absl::StatusOr<Program> LoadEdited(const std::string& from, const std::string& to) {
  const std::string path = exported::WriteFile("edited", Small());
  Safetensors file = ValueOrThrow(LoadSafetensors(path));
  int count = 0;
  for (auto& [name, text] : file.metadata) count += absl::StrReplaceAll({{from, to}}, &text);
  EXPECT_GT(count, 0) << from;
  ThrowIfError(SaveSafetensors(path, file));
  std::string bytes = exported::ReadFile(path);
  formats::StampChecksums(bytes);
  return LoadBytes(bytes);
}

TEST(SavedDamage, EveryTruncationIsDataLoss) {
  const std::string whole = Small();
  for (const LoadOptions& options : {LoadOptions(), {.check_weights = false, .map = false}}) {
    for (size_t size = 1; size < whole.size(); ++size) {
      const absl::Status status = LoadBytes(whole.substr(0, size), nullptr, options).status();
      EXPECT_TRUE(absl::IsDataLoss(status)) << size << ": " << status;
    }
    EXPECT_ERROR(LoadBytes("", nullptr, options), "it is empty");
    EXPECT_TRUE(absl::IsDataLoss(LoadBytes(whole + "x", nullptr, options).status()));
  }
}

TEST(SavedDamage, EveryFlippedBitIsCaught) {
  const std::string whole = Small();
  const size_t version = whole.find(R"(version":"1")") + 10, weights = whole.size() - 8;
  for (size_t bit = 0; bit < 8 * whole.size(); ++bit) {
    const size_t byte = bit / 8;
    std::string damaged = whole;
    damaged[byte] = static_cast<char>(damaged[byte] ^ (1 << bit % 8));
    const absl::Status status = LoadBytes(damaged).status();
    EXPECT_FALSE(status.ok()) << byte;
    // These two bytes make it another kind of file, and another version.
    if (byte != 8 && byte != version) {
      EXPECT_TRUE(absl::IsDataLoss(status)) << byte << ": " << status;
    }
    EXPECT_EQ(LoadBytes(damaged, nullptr, {.check_weights = false}).ok(), byte >= weights) << byte;
  }
}

TEST(SavedDamage, ANewerVersionIsNamedWhateverElseItChanges) {
  std::string bytes = Small();
  absl::StrReplaceAll({{R"(version":"1")", R"(version":"27")"}, {"crc32c", "sha"}, {"F32", "["}},
                      &bytes);
  const absl::Status status = LoadBytes(bytes).status();
  EXPECT_TRUE(absl::IsUnimplemented(status));
  EXPECT_TRUE(IsError(status, {"program: ", "version 27", "only up to version 2"}));

  bytes = absl::StrReplaceAll(Small(), {{R"(version":"1")", R"(version":"0")"}});
  formats::StampChecksums(bytes);
  EXPECT_ERROR(LoadBytes(bytes), "no valid isotrace.version");
}

TEST(SavedDamage, TheChecksumIsCrc32c) {
  EXPECT_EQ(formats::Checksum({"1234", "", "56789"}), "e3069283");
  std::string bytes = Small();
  formats::StampChecksums(bytes);
  EXPECT_EQ(bytes, Small());
  bytes = "no header";
  EXPECT_FAILS(formats::StampChecksums(bytes), "no isotrace.data_crc32c");
}

TEST(SavedDamage, NamesWhatIsInconsistent) {
  const std::string results = R"("results":{"tensor":{}})", tied = R"("tied":{})";
  EXPECT_ERROR(LoadEdited("mul(", "mine("), "its graph: ", "no op named mine");
  EXPECT_ERROR(LoadEdited("f32[2]", "f32[3]"), "must be f32[3], but is f32[2]");
  EXPECT_ERROR(LoadEdited("f32[2]", "f32[n]"), "fixed shape");
  EXPECT_ERROR(LoadEdited("  mul =", "  capture w: f32[1]\n  mul ="), "no tensor \"w\"");
  EXPECT_ERROR(LoadEdited(R"([{"tensor":{}}])", "[]"), "has 1 inputs");
  EXPECT_ERROR(LoadEdited(results, R"("results":{"none":{}})"), "has 1 results");
  EXPECT_ERROR(LoadEdited(results, R"("results":{"set":[]})"), "unknown tag \"set\"");
  EXPECT_ERROR(LoadEdited(results, R"("results":{"float":"1.5"})"), "16 hexadecimal digits");
  EXPECT_ERROR(LoadEdited(results, R"("results":{"dict":[["a"]]})"), "no element 1");
  EXPECT_ERROR(LoadEdited(results, results + std::string("}\0", 2)), "NUL");
  EXPECT_ERROR(LoadEdited(tied, R"("tied":{"a":"b"})"), "which is not stored");
  EXPECT_ERROR(LoadEdited(tied, R"("tied":{"capture":"capture"})"), "both stored and tied");
  EXPECT_ERROR(LoadEdited(tied, R"("tied":{"a":"capture"})"), "no use for tensor \"a\"");
  EXPECT_ERROR(LoadEdited(tied, R"("tied":{"a":"capture","a":"capture"})"), "tied twice");
  EXPECT_ERROR(LoadEdited(R"("buffers":[])", R"("buffers":["capture"])"), "no tensor input");
  EXPECT_TRUE(LoadEdited(tied, tied + R"(,"note":1)").ok());
}

TEST(SavedDamage, OtherFilesGetAdvice) {
  EXPECT_TRUE(absl::IsNotFound(Load(TempPath("absent")).status()));
  EXPECT_ERROR(Load(TempPath("a") + '\0' + "b"), "NUL");
  ThrowIfError(SaveSafetensors(TempPath("plain"), {{{"w", Floats({1})}}}));
  EXPECT_ERROR(Load(TempPath("plain")), "no graph", "LoadSafetensors");
  EXPECT_ERROR(Load(exported::Module().Save()), "not a saved program", ".pt2", "LoadPt2");
  EXPECT_ERROR(LoadBytes("version https://git-lfs.github.com/spec/v1\n"), "git lfs pull");
  EXPECT_ERROR(LoadBytes(Scaling(Floats({1})).ToString()), "a graph in text form");
  EXPECT_ERROR(LoadNpy(exported::WriteFile("p", Small())), "a saved isotrace program");
}

TEST(SavedDamage, AFailedLoadLeavesTheStateAlone) {
  ModelState state = {.changed_inputs = {"x"}};
  EXPECT_FALSE(LoadBytes(Small().substr(0, 100), &state).ok());
  EXPECT_EQ(state.changed_inputs.size(), 1);
}

}  // namespace
}  // namespace isotrace
