#include "isotrace/formats/npy.h"

#include <filesystem>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "isotrace/tests/formats/exported.h"
#include "isotrace/tests/support/status.h"

namespace isotrace {
namespace {

using exported::ReadFile;
using exported::TempPath;
using namespace std::string_literals;

// A file as the format's description has it, made without our writer.
std::string NpyFile(const std::string& header, const std::string& data, char version = 1) {
  std::string length(version == 1 ? 2 : 4, '\0');
  length[0] = static_cast<char>(header.size());
  return "\x93NUMPY"s + version + '\0' + length + header + data;
}

std::string NpyHeader(const std::string& dtype, const std::string& shape,
                      const std::string& fortran = "False") {
  return "{'descr': " + dtype + ", 'fortran_order': " + fortran + ", 'shape': " + shape + ", }\n";
}

absl::StatusOr<Tensor> LoadNpyBytes(const std::string& bytes) {
  return LoadNpy(exported::WriteFile("a.npy", bytes));
}

TEST(Npy, ReadsEachVersionAndOrder) {
  const std::string data = "\1\0\2\0\3\0\4\0\5\0\6\0"s;
  for (const char version : {1, 2, 3}) {
    const auto read = [&](const std::string& dtype, const std::string& fortran) {
      const Tensor x =
          ValueOrThrow(LoadNpyBytes(NpyFile(NpyHeader(dtype, "(2, 3)", fortran), data, version)));
      EXPECT_EQ(x.type().ToString(), "i16[2, 3]");
      return x.ToVector<int16_t>();
    };
    EXPECT_EQ(read("'<i2'", "False"), (std::vector<int16_t>{1, 2, 3, 4, 5, 6}));
    EXPECT_EQ(read("'<i2'", "True"), (std::vector<int16_t>{1, 3, 5, 2, 4, 6}));
    EXPECT_EQ(read("'>i2'", "True"), (std::vector<int16_t>{256, 768, 1280, 512, 1024, 1536}));
  }
}

TEST(Npy, ReadsOtherWritersHeaders) {
  const std::string header = R"({"shape":(1L,),"fortran_order":False,"descr":"u1"})";
  EXPECT_EQ(ValueOrThrow(LoadNpyBytes(NpyFile(header, "\7"))).item<int>(), 7);
  EXPECT_TRUE(ValueOrThrow(LoadNpyBytes(NpyFile(NpyHeader("'?'", "()"), "\1"))).item<bool>());
  EXPECT_EQ(ValueOrThrow(LoadNpyBytes(NpyFile(NpyHeader("'|b1'", "()"), "\1"))).type().ToString(),
            "bool[]");
  EXPECT_EQ(ValueOrThrow(LoadNpyBytes(NpyFile(NpyHeader("'>f8'", "(0, 2)"), ""))).type().ToString(),
            "f64[0, 2]");
}

TEST(Npy, WritesAnAlignedFile) {
  const std::string path = TempPath("b.npy");
  ThrowIfError(SaveNpy(path, Tensor::FromVector<int16_t>({1, 2})));
  std::string header = "{'descr': '<i2', 'fortran_order': False, 'shape': (2,), }";
  header.resize(117, ' ');
  EXPECT_EQ(ReadFile(path), NpyFile(header + "\n", "\1\0\2\0"s));
}

TEST(Npy, NamesWhatIsWrong) {
  EXPECT_ERROR(LoadNpyBytes(NpyFile(NpyHeader("'|O'", "(1,)"), "")), "a.npy: ", "pickled");
  EXPECT_ERROR(LoadNpyBytes(NpyFile(NpyHeader("'<c32'", "(1,)"), "")), "\"<c32\" is unsupported");
  EXPECT_ERROR(LoadNpyBytes(NpyFile(NpyHeader("[('a', '<f4')]", "(1,)"), "")), "structured");
  EXPECT_ERROR(LoadNpyBytes(NpyFile(NpyHeader("'<f4'", "(-1,)"), "")), "a size from 0");
  EXPECT_ERROR(LoadNpyBytes(NpyFile(NpyHeader("'<f4'", "(4611686018427387904, 4)"), "")),
               "too many bytes");
  EXPECT_ERROR(LoadNpyBytes(NpyFile(NpyHeader("'|b1'", "(1,)"), "\2")), "other than 0 and 1");
  EXPECT_ERROR(LoadNpyBytes(NpyFile("{'descr': '<f4'}", "")), "no fortran_order");
  EXPECT_ERROR(LoadNpyBytes(NpyFile("{}", "", 4)), "version 4.0");
  EXPECT_ERROR(LoadNpyBytes("\x93NUMPY\1\1"), "version 1.1");
  EXPECT_ERROR(LoadNpyBytes("\x93NUMPY\2\0\xff\xff\xff\xff"s), "too many bytes in a header");
  EXPECT_ERROR(LoadNpyBytes(NpyFile(NpyHeader("'u1'", "(0,)") + "x", "")), "expected its end");
  EXPECT_ERROR(LoadNpy(exported::WriteZip({{"x.npy", "data"}})), ".npz");

  const std::string whole = NpyFile(NpyHeader("'<i2'", "(2,)"), "abcd");
  for (size_t size = 6; size < whole.size(); ++size) {
    EXPECT_TRUE(absl::IsDataLoss(LoadNpyBytes(whole.substr(0, size)).status())) << size;
  }

  const std::string path = TempPath("never.npy");
  EXPECT_TRUE(IsError(SaveNpy(path, Tensor::Uninitialized({DType::kBFloat16, {0}})), {"no bf16"}));
  EXPECT_TRUE(IsError(SaveNpy(path, Tensor::Fake(DType::kFloat32, {1})), {"no data"}));
  EXPECT_FALSE(std::filesystem::exists(path));
}

}  // namespace
}  // namespace isotrace
