#include "isotrace/formats/npy.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "isotrace/formats/io/file.h"
#include "isotrace/formats/io/foreign_file.h"
#include "isotrace/formats/io/stored_tensor.h"
#include "isotrace/formats/io/text.h"
#include "isotrace/ir/base/limits.h"
#include "isotrace/ir/error.h"

namespace isotrace {
namespace {

using formats::Layout;
using formats::Quoted;

constexpr std::string_view kMagic = "\x93NUMPY";

constexpr std::pair<std::string_view, DType> kDTypes[] = {
    {"b1", DType::kBool},      {"u1", DType::kUInt8},       {"i1", DType::kInt8},
    {"i2", DType::kInt16},     {"i4", DType::kInt32},       {"i8", DType::kInt64},
    {"f2", DType::kFloat16},   {"f4", DType::kFloat32},     {"f8", DType::kFloat64},
    {"u2", DType::kUInt16},    {"u4", DType::kUInt32},      {"u8", DType::kUInt64},
    {"c8", DType::kComplex64}, {"c16", DType::kComplex128},
};

struct Header {
  DType dtype = DType::kFloat32;
  bool big_endian = false;
  bool fortran_order = false;
  Dims sizes;
};

// Reads a Python dict such as {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }.
class HeaderParser {
 public:
  explicit HeaderParser(std::string_view text) : rest_(text) {}

  Header Parse() {
    Header header;
    std::vector<std::string_view> missing = {"descr", "fortran_order", "shape"};
    Expect("{");
    while (!Accept("}")) {
      const std::string_view key = String();
      if (std::erase(missing, key) == 0) Fail("the header has a stray key ", Quoted(key));
      Expect(":");
      if (key == "descr") ReadDType(header);
      if (key == "shape") header.sizes = Sizes();
      if (key == "fortran_order") {
        header.fortran_order = Accept("True");
        if (!header.fortran_order) Expect("False");
      }
      if (!Accept(",") && !rest_.starts_with('}')) Expect("}");
    }
    if (!absl::StripAsciiWhitespace(rest_).empty()) FailAt("its end");
    if (!missing.empty()) Fail("the header has no ", missing[0]);
    return header;
  }

 private:
  bool Accept(std::string_view token) {
    rest_ = absl::StripLeadingAsciiWhitespace(rest_);
    return absl::ConsumePrefix(&rest_, token);
  }
  void Expect(std::string_view token) {
    if (!Accept(token)) FailAt(token);
  }
  [[noreturn]] void FailAt(std::string_view expected) const {
    Fail("the header is malformed: expected ", expected, " at ", Quoted(rest_.substr(0, 20)));
  }
  std::string_view Take(size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::string_view String() {
    const char* const quote = Accept("'") ? "'" : Accept("\"") ? "\"" : nullptr;
    if (quote == nullptr) FailAt("a string");
    const std::string_view text = Take(rest_.find(quote));
    Expect(quote);
    return text;
  }

  void ReadDType(Header& header) {
    if (Accept("[")) Fail("it is a structured array; save each field as an array of its own");
    const std::string_view description = String();
    header.big_endian = description.starts_with('>');
    const bool has_order = description.find_first_of("<>|=") == 0;
    std::string_view code = description.substr(has_order ? 1 : 0);
    if (code == "?") code = "b1";
    if (code.starts_with('O')) Fail("it holds pickled Python objects; save an array of numbers");
    const auto* known = std::ranges::find(kDTypes, code, [](auto& row) { return row.first; });
    if (known == std::end(kDTypes)) {
      Fail("the dtype ", Quoted(description), " is unsupported; convert the array with astype");
    }
    header.dtype = known->second;
  }

  Dims Sizes() {
    Dims sizes;
    Expect("(");
    while (!Accept(")")) {
      limits::kRank.Check(sizes.size() + 1);
      if (!absl::SimpleAtoi(Take(rest_.find_first_not_of("0123456789")), &sizes.emplace_back())) {
        FailAt("a size from 0 to 2^63 - 1");
      }
      Accept("L");  // As Python 2 wrote them.
      if (!Accept(",") && !rest_.starts_with(')')) Expect(")");
    }
    return sizes;
  }

  std::string_view rest_;
};

// Takes the magic number, the version and the header off the front of `bytes`.
Header TakeHeader(std::string_view& bytes) {
  if (!bytes.starts_with(kMagic)) {
    const std::optional<std::string_view> kind = formats::DescribeForeignFile(bytes);
    if (kind) Fail("not an npy file: it is ", *kind);
    Fail("not an npy file: it starts with ", Quoted(bytes.substr(0, 16)));
  }
  const auto take = [&](size_t count) {
    if (count > bytes.size()) {
      FailWith(absl::StatusCode::kDataLoss, "the file is cut off: it ends within its header");
    }
    return std::exchange(bytes, bytes.substr(count)).substr(0, count);
  };
  take(kMagic.size());
  const int version = static_cast<uint8_t>(take(1)[0]), minor = static_cast<uint8_t>(take(1)[0]);
  if (version < 1 || version > 3 || minor != 0) {
    FailWith(absl::StatusCode::kUnimplemented, "version ", version, ".", minor,
             " of the npy format is unsupported");
  }
  const std::string_view digits = take(version == 1 ? 2 : 4);
  uint32_t length = 0;
  std::memcpy(&length, digits.data(), digits.size());
  limits::kHeaderBytes.Check(length);
  return HeaderParser(take(length)).Parse();
}

Layout LayoutOf(const Header& header) {
  // Within the limit on bytes, no stride overflows.
  ByteCount(Type(header.dtype, Shape(header.sizes.begin(), header.sizes.end())));
  if (!header.fortran_order) return Layout::RowMajor(header.sizes);
  Layout layout = Layout::RowMajor({header.sizes.rbegin(), header.sizes.rend()});
  std::ranges::reverse(layout.sizes);
  std::ranges::reverse(layout.strides);
  return layout;
}

Tensor SwapBytes(const Tensor& tensor) {
  const std::string_view bytes = formats::BytesOf("the array", tensor);
  const size_t width = ByteSize(RealDType(tensor.dtype()));
  Tensor swapped = Tensor::Uninitialized(tensor.type());
  auto* const to = static_cast<char*>(swapped.mutable_data());
  for (size_t i = 0; i < bytes.size(); ++i) to[i] = bytes[i ^ (width - 1)];
  return swapped;
}

}  // namespace

absl::StatusOr<Tensor> LoadNpy(const std::string& path) {
  return formats::CatchForFile(path, [&] {
    formats::MappedFile file = formats::MapFile(path);
    const Header header = TakeHeader(file.bytes);
    const Tensor tensor = formats::ReadTensor("the array", header.dtype, LayoutOf(header), file);
    return header.big_endian ? SwapBytes(tensor) : tensor;
  });
}

absl::Status SaveNpy(const std::string& path, const Tensor& tensor) {
  return formats::CatchForFile(path, [&] {
    const std::string_view data = formats::BytesOf("the tensor", tensor);
    const auto* known =
        std::ranges::find(kDTypes, tensor.dtype(), [](auto& row) { return row.second; });
    if (known == std::end(kDTypes)) {
      Fail("NumPy has no ", tensor.dtype(), "; convert the tensor, or save it as safetensors");
    }
    std::string text =
        absl::StrCat("{'descr': '", ByteSize(tensor.dtype()) == 1 ? "|" : "<", known->first,
                     "', 'fortran_order': False, 'shape': (", absl::StrJoin(tensor.shape(), ", "),
                     tensor.dim() == 1 ? ",), }" : "), }");
    // The version and the length take 4 bytes, and the data starts at a multiple of 64.
    text.append(-(kMagic.size() + 4 + text.size() + 1) % 64, ' ').push_back('\n');
    const char version_and_length[] = {1, 0, static_cast<char>(text.size() % 256),
                                       static_cast<char>(text.size() / 256)};
    formats::WriteAtomically(path, {kMagic, {version_and_length, 4}, text, data});
  });
}

}  // namespace isotrace
