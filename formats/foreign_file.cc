#include "isotrace/formats/foreign_file.h"

#include "absl/strings/match.h"

namespace isotrace::formats {
namespace {

struct Signature {
  std::string_view start;
  std::string_view description;
};

constexpr std::string_view kWebPage = "a web page; download the raw file, not the page about it";

constexpr Signature kSignatures[] = {
    {"version https://git-lfs", "a Git LFS pointer; run `git lfs pull` to get the file itself"},
    {"PK\x03\x04",
     "a zip archive, as torch.save writes; convert weights with safetensors.torch.save_file"},
    {"\x80\x02\x8a\x0a",
     "a pickle from an old torch.save; convert weights with safetensors.torch.save_file"},
    {"\x93NUMPY", "a NumPy array"},
    {"\x89HDF", "an HDF5 file"},
    {"GGUF", "a GGUF file"},
    {"\x1f\x8b\x08", "compressed with gzip; unpack it first"},
    {"<!doctype html", kWebPage},
    {"<html", kWebPage},
    {"{\"", "JSON text"},
    {"{\n ", "JSON text"},
};

}  // namespace

std::optional<std::string_view> DescribeForeignFile(std::string_view bytes) {
  if (bytes.empty()) return "empty";
  for (const Signature& signature : kSignatures) {
    if (absl::StartsWithIgnoreCase(bytes, signature.start)) return signature.description;
  }
  return std::nullopt;
}

}  // namespace isotrace::formats
