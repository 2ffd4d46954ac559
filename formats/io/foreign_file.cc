#include "isotrace/formats/io/foreign_file.h"

#include <algorithm>
#include <cstdint>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "isotrace/formats/io/saved_fields.h"

namespace isotrace::formats {
namespace {

using namespace std::string_view_literals;

struct Signature {
  std::string_view mark;
  std::string_view description;
};

constexpr std::string_view kWebPage = "a web page; download the raw file, not the page about it";

// By how the file starts.
constexpr Signature kSignatures[] = {
    {"version https://git-lfs", "a Git LFS pointer; run `git lfs pull` to get the file itself"},
    {"\x80\x02\x8a\x0a",
     "a pickle from an old torch.save; export a model with torch.export.save, and convert weights "
     "with safetensors.torch.save_file"},
    {"\x93NUMPY", "a NumPy array"},
    {"\x89HDF", "an HDF5 file"},
    {"graph {", "a graph in text form; read it with Program::Parse"},
    {"GGUF", "a GGUF file"},
    {"\x1f\x8b\x08", "compressed with gzip; unpack it first"},
    {"<!doctype html", kWebPage},
    {"<html", kWebPage},
    {"{\"", "JSON text"},
    {"{\n ", "JSON text"},
};

// By a part of EntryNames. The first that matches counts.
constexpr Signature kZipSignatures[] = {
    {"/data/aotinductor/",
     "an AOTInductor package, which holds machine code; save the exported program itself with "
     "torch.export.save"},
    {"/archive_format\n", "a .pt2 archive, which holds a model; read it with LoadPt2"},
    {"\\archive_format\n",
     "an export that was zipped again with backslashes in its paths; use the file as "
     "torch.export.save wrote it"},
    {".pt2\n", "a zip archive that holds a .pt2 file; unpack it first"},
    {"serialized_exported_program.json",
     "an export from PyTorch 2.7 or older, whose weights are pickled; export the model again with "
     "PyTorch 2.10 or newer"},
    {"/constants.pkl",
     "a TorchScript archive; export the original module with "
     "torch.export.save(torch.export.export(model, args), path)"},
    {"/data.pkl",
     "a pickle from torch.save, such as a state dict; for a model, load it in PyTorch and call "
     "torch.export.save(torch.export.export(model, args), path), and for tensors, "
     "safetensors.torch.save_file"},
    {".npy\n", "a NumPy .npz archive; save each array with numpy.save"},
};

// A line for each entry of a zip archive, with a slash in front. The directory of entries is at the
// end, and counting its records back from there leaves out those of an archive stored inside.
std::string EntryNames(std::string_view bytes) {
  constexpr size_t kTail = size_t{4} << 20, kCountAt = 10, kLengthAt = 28, kNameAt = 46;
  const std::string_view tail = bytes.substr(bytes.size() - std::min(bytes.size(), kTail));
  const auto field = [&](size_t offset, size_t size) {
    return tail.substr(std::min(offset, tail.size()), size);
  };
  const auto number = [&](size_t offset) {
    uint16_t value = 0;
    field(offset, sizeof(value)).copy(reinterpret_cast<char*>(&value), sizeof(value));
    return value;
  };
  std::string names;
  size_t at = tail.rfind("PK\x05\x06");
  if (at == std::string_view::npos) return names;
  for (int left = number(at + kCountAt); left > 0 && names.size() < kTail; --left) {
    at = tail.substr(0, at).rfind("PK\x01\x02");
    if (at == std::string_view::npos) break;
    absl::StrAppend(&names, "/", field(at + kNameAt, number(at + kLengthAt)), "\n");
  }
  return names;
}

std::string_view DescribeZip(std::string_view bytes) {
  const std::string names = absl::AsciiStrToLower(EntryNames(bytes));
  if (names.empty()) return "a zip archive that is cut off, such as part of a torch.save file";
  for (const Signature& signature : kZipSignatures) {
    if (absl::StrContains(names, signature.mark)) return signature.description;
  }
  return "a zip archive of other files; unpack it first";
}

}  // namespace

// A protocol buffer that opens with a small ir_version, and then another field of ModelProto.
bool IsOnnx(std::string_view bytes) {
  return bytes.size() > 3 && bytes[0] == '\x08' && bytes[1] > 0 && bytes[1] < 32 &&
         absl::StrContains("\x12\x1a\x22\x28\x32\x3a\x42", bytes[2]);
}

std::optional<std::string_view> DescribeForeignFile(std::string_view bytes) {
  if (bytes.empty()) return "empty";
  if (IsSavedProgram(bytes)) return "a saved isotrace program; read it with isotrace::Load";
  if (bytes.starts_with("PK\x03\x04")) return DescribeZip(bytes);
  for (const Signature& signature : kSignatures) {
    if (absl::StartsWithIgnoreCase(bytes, signature.mark)) return signature.description;
  }
  if (bytes.size() > 9 && bytes.substr(4, 5) == "\0\0\0\0{"sv) {
    return "a safetensors file, which holds tensors but no graph";
  }
  if (IsOnnx(bytes)) {
    return "an ONNX model; read it with LoadOnnx, or give it to the command as the model";
  }
  if (bytes.size() > 2 && bytes[0] == '\x80' && bytes[1] >= 2 && bytes[1] <= 5) {
    return "a Python pickle, which isotrace never loads";
  }
  return std::nullopt;
}

}  // namespace isotrace::formats
