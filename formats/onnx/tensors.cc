#include "isotrace/formats/onnx/tensors.h"

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <memory>
#include <optional>
#include <system_error>

#include "absl/strings/numbers.h"
#include "isotrace/formats/io/stored_tensor.h"
#include "isotrace/formats/io/text.h"
#include "isotrace/ir/error.h"

namespace isotrace::onnx {
namespace {

namespace fs = std::filesystem;
using enum DType;
using formats::MappedFile;
using formats::Quoted;

constexpr std::pair<int64_t, ElementType> kTypes[] = {
    {1, {kFloat32}},
    {2, {kUInt8}},
    {3, {kInt8}},
    {4, {kUInt16}},
    {5, {kInt16}},
    {6, {kInt32}},
    {7, {kInt64}},
    {9, {kBool}},
    {10, {kFloat16}},
    {11, {kFloat64}},
    {12, {kUInt32}},
    {13, {kUInt64}},
    {14, {kComplex64}},
    {15, {kComplex128}},
    {16, {kBFloat16}},
    {17, {kFloat8E4M3FN}},
    {18, {kFloat8E4M3FNUZ}},
    {19, {kFloat8E5M2}},
    {20, {kFloat8E5M2FNUZ}},
    {21, {kUInt8, 4}},
    {22, {kInt8, 4}},
    {24, {kFloat8E8M0FNU}},
    {25, {kUInt8, 2}},
    {26, {kInt8, 2}},
};

std::string Describe(const TensorProto& proto) {
  return absl::StrCat("the tensor ", Quoted(proto.name));
}

// The first element of a byte is in its low bits.
Tensor Widened(std::string_view packed, const Type& type, int bits) {
  Tensor result = Tensor::Uninitialized(type);
  auto* const out = static_cast<uint8_t*>(result.mutable_data());
  for (size_t i = 0, count = ByteCount(type); i < count; ++i) {
    const auto top = static_cast<uint8_t>(static_cast<uint8_t>(packed[i * bits / 8])
                                          << (8 - bits - i * bits % 8));
    out[i] = type.dtype() == kInt8 ? static_cast<int8_t>(top) >> (8 - bits) : top >> (8 - bits);
  }
  return result;
}

bool IsWithin(const fs::path& file, const fs::path& folder) {
  return std::mismatch(folder.begin(), folder.end(), file.begin(), file.end()).first ==
         folder.end();
}

// A model that is itself a link, as in Hugging Face's cache, may have its data beside its target.
fs::path Resolve(const fs::path& model, std::string_view location) {
  const fs::path relative(location);
  const auto refuse = [&] {
    Fail("the external data at ", Quoted(location),
         " must lie in the model's folder, with no absolute path, `..` or link that leads out of "
         "it");
  };
  if (location.empty() || location.find('\0') != std::string_view::npos || relative.is_absolute() ||
      std::ranges::count(relative, "..") > 0)
    refuse();
  const fs::path folder = fs::canonical(fs::absolute(model).parent_path());
  std::error_code error;
  const fs::path file = fs::canonical(folder / relative, error);
  if (error)
    FailWith(absl::StatusCode::kNotFound, "cannot open the external data ", Quoted(location), ": ",
             error.message(), "; keep that file beside the model");
  if (!IsWithin(file, folder) && file.parent_path() != fs::canonical(model).parent_path()) refuse();
  return file;
}

}  // namespace

void Refuse(std::string_view feature, std::string_view advice) {
  FailWith(absl::StatusCode::kUnimplemented, feature, advice.empty() ? "" : ": ", advice);
}

ElementType ElementType::Of(int64_t data_type) {
  for (const auto& [number, type] : kTypes) {
    if (number == data_type) return type;
  }
  if (data_type == 8) Refuse("strings", "turn them into numbers outside the model");
  if (data_type <= 0) Fail("a tensor has no element type");
  Refuse(absl::StrCat("the element type number ", data_type),
         "use integers, or floats of 8 bits or more");
}

MappedFile TensorReader::External(const TensorProto& proto, size_t size) {
  if (path_.empty())
    Fail("the model has external data, so load it from its path and not from bytes");
  auto found = external_.find(proto.location);
  if (found == external_.end()) {
    const std::string file = Resolve(path_, proto.location);
    found =
        external_
            .emplace(proto.location,
                     ValueOrThrow(formats::CatchForFile(formats::Printable(proto.location),
                                                        [&] { return formats::MapFile(file); })))
            .first;
  }
  size_t offset = 0, length = size;
  if ((!proto.offset.empty() && !absl::SimpleAtoi(proto.offset, &offset)) ||
      (!proto.length.empty() && !absl::SimpleAtoi(proto.length, &length))) {
    Fail(Describe(proto), " has an offset or a length that is no number");
  }
  const std::string_view bytes = found->second.bytes;
  if (offset > bytes.size() || length > bytes.size() - offset) {
    FailWith(absl::StatusCode::kDataLoss, "the external data ", Quoted(proto.location),
             " is cut off: it ends within ", Describe(proto));
  }
  return {bytes.substr(offset, length), found->second.owner};
}

MappedFile TensorReader::BytesOf(const TensorProto& proto, size_t size, size_t width) {
  if (proto.is_external) return External(proto, size);
  if (proto.raw_data) return {*proto.raw_data, file_.owner};
  if (proto.fixed_data.size() == 1) return {proto.fixed_data[0], file_.owner};
  const auto joined = std::make_shared<std::string>();
  for (const std::string_view piece : proto.fixed_data) joined->append(piece);
  // Each holds the bits of one element, or of one byte of narrow ones.
  for (const int64_t& integer : proto.integer_data)
    joined->append(reinterpret_cast<const char*>(&integer), std::min(width, sizeof integer));
  return {*joined, joined};
}

Stored TensorReader::Densified(const TensorProto& proto) {
  const Stored values = Read(proto.sparse[0]);
  const Tensor indices = Read(proto.sparse[1]).tensor;
  const Type type(values.tensor.dtype(), proto.dims);
  const int64_t count = values.tensor.numel().value();
  const bool flat = indices.dim() == 1;
  if (indices.dtype() != kInt64 ||
      !SameShape(indices.shape(), flat ? Shape{count} : Shape{count, type.rank()}))
    Fail("the indices of ", Describe(proto), " do not fit its values");
  Tensor dense = Tensor::Uninitialized(type);
  auto* const out = static_cast<char*>(dense.mutable_data());
  const size_t width = ByteSize(type.dtype());
  std::fill_n(out, ByteCount(type), 0);
  const std::vector<int64_t> sizes = flat ? std::vector{type.numel().value()} : proto.dims;
  const auto* index = static_cast<const int64_t*>(indices.data());
  for (int64_t i = 0; i < count; ++i) {
    int64_t place = 0;
    for (const int64_t size : sizes) {
      if (*index < 0 || *index >= size) Fail("an index of ", Describe(proto), " is out of range");
      place = place * size + *index++;
    }
    std::memcpy(out + place * width, static_cast<const char*>(values.tensor.data()) + i * width,
                width);
  }
  return {dense, values.narrow_bits};
}

Stored TensorReader::Read(const TensorProto& proto) {
  const auto found = read_.find(&proto);
  return found != read_.end() ? found->second : read_.emplace(&proto, Decode(proto)).first->second;
}

Stored TensorReader::Decode(const TensorProto& proto) {
  if (!proto.sparse.empty()) return Densified(proto);
  const auto [dtype, bits] = ElementType::Of(proto.data_type);
  const Type type(dtype, proto.dims);
  const size_t size = bits == 0 ? ByteCount(type) : (ByteCount(type) * bits + 7) / 8;
  if (size == 0) return {Tensor::Uninitialized(type), bits};
  const MappedFile data = BytesOf(proto, size, ByteSize(dtype));
  if (data.bytes.size() != size)
    Fail(Describe(proto), " is ", type, ", which needs ", size, " bytes, but it has ",
         data.bytes.size());
  if (bits != 0) return {Widened(data.bytes, type, bits), bits};
  return {formats::ReadTensor(Describe(proto), dtype,
                              formats::Layout::RowMajor({proto.dims.begin(), proto.dims.end()}),
                              data)};
}

}  // namespace isotrace::onnx
