// Saves a call of every op with its results, and runs what was saved. tests/aarch64/run gives the
// two halves to different processors, with a folder in EXCHANGE.
#include <cstdlib>
#include <filesystem>
#include <string>

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "isotrace/formats/saved_program.h"
#include "isotrace/tests/runtime/compare.h"
#include "isotrace/tests/transforms/cases.h"
#include "isotrace/tracer/ops.h"

namespace isotrace {
namespace {

std::filesystem::path Folder() {
  const char* given = std::getenv("EXCHANGE");  // NOLINT(concurrency-mt-unsafe)
  return given != nullptr ? given : testing::TempDir();
}

// A program with no inputs holds values of any type.
void SaveValues(const std::string& path, const List& values) {
  ASSERT_EQ(Save(path, TraceList([&](const List&) { return values; }, {})), absl::OkStatus());
}

List RunSaved(const std::string& path, const List& inputs = {}) {
  const Executable executable = ValueOrThrow(Compile(ValueOrThrow(Load(path))));
  manual_seed(1);
  return RunOrThrow(executable, inputs);
}

TEST(ExchangeTest, Saves) {
  for (const Case& c : AllCases()) {
    for (const DType dtype : {DType::kFloat32, DType::kFloat64}) {
      Draw draw(1, 1);
      Example example = c.make(draw);
      for (Tensor& x : example.inputs) x = IsFloatingTensor(x) ? to(x, dtype) : x;
      const absl::StatusOr<Program> program =
          Catch([&] { return TraceList(example.f, example.inputs); });
      // Some hold constants of f64, which they cannot mix with f32.
      if (!program.ok() && dtype == DType::kFloat32) continue;
      const std::string path = Folder() / absl::StrCat(c.name, ".", dtype);
      ASSERT_EQ(Save(path + ".program", ValueOrThrow(program)), absl::OkStatus()) << path;
      SaveValues(path + ".inputs", example.inputs);
      SaveValues(path + ".results", RunSaved(path + ".program", example.inputs));
    }
  }
}

TEST(ExchangeTest, GivesTheSavedResults) {
  size_t count = 0;
  for (const auto& entry : std::filesystem::directory_iterator(Folder())) {
    const std::filesystem::path& file = entry.path();
    if (file.extension() != ".program") continue;
    const std::string path = Folder() / file.stem();
    EXPECT_TRUE(Agree(RunSaved(file, RunSaved(path + ".inputs")), RunSaved(path + ".results"),
                      path.ends_with("f64") ? 1e-12 : 1e-5))
        << path;
    ++count;
  }
  EXPECT_GT(count, AllCases().size());
}

}  // namespace
}  // namespace isotrace
