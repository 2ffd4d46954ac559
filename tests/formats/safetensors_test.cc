#include "isotrace/formats/safetensors.h"

#include <sys/stat.h>

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "isotrace/ir/error.h"
#include "isotrace/tracer/trace.h"

namespace isotrace {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::StartsWith;

// A file as the format's description has it, made without our writer.
std::string File(std::string_view header, std::string_view data = "") {
  std::string length;
  for (int i = 0; i < 8; ++i) length += static_cast<char>(header.size() >> (8 * i));
  return absl::StrCat(length, header, data);
}

std::string Entry(std::string_view name, std::string_view dtype, std::string_view shape,
                  std::string_view offsets) {
  return absl::StrCat("\"", name, R"(":{"dtype":")", dtype, R"(","shape":[)", shape,
                      R"(],"data_offsets":[)", offsets, "]}");
}

std::string Header(std::string_view first, std::string_view second = "") {
  return absl::StrCat("{", first, second.empty() ? "" : ",", second, "}");
}

std::string_view BytesOf(const Tensor& tensor) {
  return {static_cast<const char*>(tensor.data()),
          tensor.numel().value() * ByteSize(tensor.dtype())};
}

Safetensors Sample() {
  return {.tensors = {{"a", Tensor::FromVector<int16_t>({1, 2, 3})},
                      {"b", Tensor::FromVector<float>({1, 2, 3, 4}, {2, 2})}},
          .metadata = {{"format", "pt"}}};
}

class SafetensorsTest : public testing::Test {
 protected:
  SafetensorsTest() {
    fs::remove_all(folder_);
    fs::create_directory(folder_);
  }

  absl::StatusOr<Safetensors> Load(std::string_view bytes) {
    fs::remove(path_);
    std::ofstream(path_, std::ios::binary) << bytes;
    return LoadSafetensors(path_);
  }
  std::string Refusal(std::string_view bytes) {
    return std::string(Load(bytes).status().message());
  }
  std::string Saved(const Safetensors& content) {
    ThrowIfError(SaveSafetensors(path_, content));
    return OnDisk();
  }
  std::string OnDisk() {
    std::ifstream in(path_, std::ios::binary);
    return {std::istreambuf_iterator<char>(in), {}};
  }
  std::string SaveRefusal(const Safetensors& content) {
    return std::string(SaveSafetensors(path_, content).message());
  }
  ptrdiff_t FileCount() { return std::distance(fs::directory_iterator(folder_), {}); }

  const fs::path folder_ = fs::path(testing::TempDir()) / "some weights";
  const std::string path_ = folder_ / "model.safetensors";
};

TEST_F(SafetensorsTest, ReadsEachDTypeByItsName) {
  const std::pair<const char*, const char*> names[] = {
      {"BOOL", "bool"}, {"U8", "u8"},   {"I8", "i8"},     {"I16", "i16"}, {"I32", "i32"},
      {"I64", "i64"},   {"F16", "f16"}, {"BF16", "bf16"}, {"F32", "f32"}, {"F64", "f64"}};
  for (const auto& [theirs, ours] : names) {
    const DType dtype = DTypeFromName(ours).value();
    const std::string data(2 * ByteSize(dtype), '\1');
    const std::string header = Header(Entry("x", theirs, "2,1", absl::StrCat("0,", data.size())));
    const Tensor x = ValueOrThrow(Load(File(header, data))).tensors.at("x");
    EXPECT_EQ(x.type().ToString(), absl::StrCat(ours, "[2, 1]"));
    EXPECT_EQ(BytesOf(x), data);
  }
}

TEST_F(SafetensorsTest, RoundTripsEveryDTypeAndShapeWithNoCopy) {
  Safetensors content = {.metadata = {{"größe", "a \"quoted\"\nline"}}};
  for (int i = 0; i <= static_cast<int>(DType::kFloat64); ++i) {
    for (const Shape& shape : {Shape{}, Shape{3}, Shape{2, 0}, Shape{1, 3, 5}}) {
      const Tensor x = Tensor::Uninitialized(Type(static_cast<DType>(i), shape));
      auto* const bytes = static_cast<uint8_t*>(x.mutable_data());
      for (size_t j = 0; j < BytesOf(x).size(); ++j) bytes[j] = i == 0 ? j % 2 : i * 31 + j;
      content.tensors[x.type().ToString()] = x;
    }
  }
  Saved(content);
  const Safetensors loaded = ValueOrThrow(LoadSafetensors(path_));
  EXPECT_EQ(loaded.metadata, content.metadata);
  ASSERT_EQ(loaded.tensors.size(), content.tensors.size());
  for (const auto& [name, x] : loaded.tensors) {
    EXPECT_EQ(x.type().ToString(), name);
    EXPECT_EQ(BytesOf(x), BytesOf(content.tensors.at(name))) << name;
    // A copy could be overwritten by a donation. The mapping cannot.
    EXPECT_TRUE(BytesOf(x).empty() || !x.IsSoleOwner()) << name;
  }
}

TEST_F(SafetensorsTest, RoundTripsNoTensors) {
  EXPECT_TRUE(ValueOrThrow(Load(Saved({}))).tensors.empty());
}

TEST_F(SafetensorsTest, AlignsDataAtAnyOffset) {
  const std::vector<double> values = {1.5, -2};
  for (size_t padding = 0; padding < 8; ++padding) {
    const std::string header = Header(Entry("x", "F64", "2", "0,16")) + std::string(padding, ' ');
    const Tensor x =
        ValueOrThrow(Load(File(header, BytesOf(Tensor::FromVector(values))))).tensors.at("x");
    EXPECT_EQ(reinterpret_cast<uintptr_t>(x.data()) % alignof(double), 0);
    EXPECT_EQ(x.ToVector<double>(), values);
  }
}

TEST_F(SafetensorsTest, TensorsOutliveTheirFile) {
  Saved(Sample());
  const Tensor b = ValueOrThrow(LoadSafetensors(path_)).tensors.at("b");
  Saved({.tensors = {{"other", b}}});
  fs::remove(path_);
  EXPECT_THAT(b.ToVector<float>(), ElementsAre(1, 2, 3, 4));
}

TEST_F(SafetensorsTest, SaysThatEveryTruncationIsCutOff) {
  const std::string whole = Saved(Sample());
  for (size_t size = 1; size < whole.size(); ++size) {
    const absl::Status status = Load(whole.substr(0, size)).status();
    EXPECT_EQ(status.code(), absl::StatusCode::kDataLoss) << size;
    EXPECT_THAT(status.message(), StartsWith(path_ + ": the file is cut off")) << size;
  }
}

TEST_F(SafetensorsTest, SaysWhatAForeignFileIs) {
  EXPECT_THAT(Refusal(""), HasSubstr("it is empty"));
  EXPECT_THAT(Refusal("version https://git-lfs.github.com/spec/v1\noid sha256:53aa\nsize 9\n"),
              HasSubstr("git lfs pull"));
  EXPECT_THAT(Refusal("PK\x03\x04 and the rest of an archive"), HasSubstr("torch.save"));
  EXPECT_THAT(Refusal("<!DOCTYPE html><html>"), HasSubstr("a web page"));
  EXPECT_THAT(Refusal("{\n  \"hidden_size\": 384\n}"), HasSubstr("JSON text"));
  EXPECT_THAT(Refusal("Entry not found\n"),
              HasSubstr(R"(not a safetensors file: it starts with "Entry not found\n")"));
}

TEST_F(SafetensorsTest, ReadsAHeaderWhoseLengthLooksLikeAnotherFormat) {
  // Its first two bytes are `{"`.
  const std::string header = "{}" + std::string(0x227b - 2, ' ');
  EXPECT_TRUE(Load(File(header)).ok());
  EXPECT_THAT(Refusal(File(header).substr(0, 100)), HasSubstr("cut off"));
}

TEST_F(SafetensorsTest, RefusesWhatIsNoFile) {
  EXPECT_EQ(LoadSafetensors(path_).status().code(), absl::StatusCode::kNotFound);
  EXPECT_THAT(LoadSafetensors(folder_).status().message(), HasSubstr("a folder"));
  ASSERT_EQ(mkfifo(path_.c_str(), 0600), 0);
  EXPECT_THAT(LoadSafetensors(path_).status().message(), HasSubstr("not a regular file"));
  EXPECT_THAT(SaveRefusal(Sample()), HasSubstr("not a regular file"));
}

TEST_F(SafetensorsTest, NamesTheFaultInAHeader) {
  const std::string x = Entry("x", "U8", "4", "0,4");
  std::string ones = "4";
  for (int i = 0; i < 64; ++i) ones += ",1";
  const std::pair<std::string, const char*> cases[] = {
      {"", "not valid JSON"},
      {R"({"x":)", "not valid JSON"},
      {Header(x) + '\0' + "hidden", "not valid JSON"},
      {R"({"x":1e999})", "not valid JSON"},
      {R"({"x":)" + std::string(100'000, '['), "too many levels of JSON"},
      {R"({"x":3})", R"(tensor "x" has no dtype)"},
      {R"({"x":{"dtype":4}})", "needs a string as its dtype"},
      {R"({"x":{"dtype":"U8"}})", "has no shape"},
      {R"({"__metadata__":{"a":1}})", "must map strings to strings"},
      {Header(x, x), R"(has the key "x" twice)"},
      {Header(Entry("x", "F4", "8", "0,4")), R"(unsupported dtype "F4")"},
      {Header(Entry("x", "U8", "-4", "0,4")), "integers from 0 to 2^63 - 1 as its shape"},
      {Header(Entry("x", "U8", "4.0", "0,4")), "as its shape"},
      {Header(Entry("x", "U8", ones, "0,4")), R"("x": too many dimensions)"},
      {Header(Entry("x", "U8", "4", "0,18446744073709551615")), "as its data_offsets"},
      {Header(Entry("x", "U8", "4", "4,0")), "a start and an end"},
      {Header(Entry("x", "U8", "4", "4")), "a start and an end"},
      {Header(Entry("x", "F32", "2", "0,4")), "is f32[2] and needs 8 bytes, but has 4"},
      {Header(Entry("x", "F32", "4611686018427387905", "0,4")), "too many bytes in a tensor"},
      {Header(x, Entry("y", "U8", "0,4294967296,4294967296", "0,0")), "too many bytes in a tensor"},
      {Header(x, Entry("y", "U8", "2", "2,4")), R"(tensor "y" overlaps another)"},
      {Header(Entry("x", "U8", "2", "2,4")), R"(a gap before tensor "x")"},
      {Header(Entry("x", "U8", "2", "0,2")), "2 stray bytes"},
      {Header(Entry("x", "BOOL", "4", "0,4")), "a byte other than 0 and 1"},
      {Header(Entry("\\u001b[2J", "U8", "5", "0,4")), R"(tensor "\x1b[2J")"},
  };
  for (const auto& [header, expected] : cases) {
    EXPECT_THAT(Refusal(File(header, "{abc")), HasSubstr(expected)) << header.substr(0, 200);
  }
}

TEST_F(SafetensorsTest, ADamagedFileIsRefusedOrStillHoldsItsData) {
  const std::string whole = Saved(Sample());
  std::mt19937 random(1);
  int refused = 0;
  for (int trial = 0; trial < 2000; ++trial) {
    std::string damaged = whole;
    damaged[random() % whole.size()] ^= static_cast<char>(1 << random() % 8);
    const absl::StatusOr<Safetensors> loaded = Load(damaged);
    if (!loaded.ok()) {
      ++refused;
      continue;
    }
    size_t bytes = 0;
    for (const auto& [name, x] : loaded->tensors) {
      EXPECT_THAT(damaged, HasSubstr(std::string(BytesOf(x))));
      bytes += BytesOf(x).size();
    }
    EXPECT_EQ(bytes, 3 * 2 + 4 * 4);
  }
  EXPECT_GT(refused, 1000);
}

TEST_F(SafetensorsTest, NamesWhatCannotBeSaved) {
  const Tensor x = Tensor::FromVector<float>({1});
  EXPECT_THAT(SaveRefusal({.tensors = {{"w", Tensor()}}}), HasSubstr(R"("w" has no data)"));
  EXPECT_THAT(SaveRefusal({.tensors = {{"w", Tensor::Fake(DType::kFloat32, {2})}}}),
              HasSubstr(R"("w" has no data)"));
  EXPECT_THAT(SaveRefusal({.tensors = {{"__metadata__", x}}}), HasSubstr("reserved"));
  EXPECT_THAT(SaveRefusal({.tensors = {{"\xff", x}}}), HasSubstr("UTF-8"));
  const auto save = [&](const Tensor& w) { ThrowIfError(SaveSafetensors(path_, {{{"w", w}}})); };
  EXPECT_THAT(Trace(save, x).status().message(), HasSubstr("belongs to a trace"));
  EXPECT_THAT(SaveSafetensors(folder_ / "missing" / "x", {}).message(), HasSubstr("cannot create"));
  EXPECT_EQ(FileCount(), 0);
}

TEST_F(SafetensorsTest, RefusesWhatIsPastALimit) {
  EXPECT_THAT(Refusal(std::string("\xff\xff\xff\x7f\0\0\0\0{", 9)),
              HasSubstr("too many bytes in a header"));
  // A sparse file, which takes no room.
  fs::resize_file(path_, (int64_t{1} << 40) + 1);
  EXPECT_THAT(LoadSafetensors(path_).status().message(), HasSubstr("too many bytes in a file"));
  fs::remove(path_);
}

TEST_F(SafetensorsTest, ReplacingAFileKeepsItPrivate) {
  Saved(Sample());
  const fs::perms owner_only = fs::perms::owner_read | fs::perms::owner_write;
  fs::permissions(path_, owner_only);
  Saved({});
  EXPECT_EQ(fs::status(path_).permissions(), owner_only);
}

}  // namespace
}  // namespace isotrace
