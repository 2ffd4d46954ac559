#include "isotrace/formats/safetensors/file.h"

#include <algorithm>
#include <functional>
#include <vector>

#include "absl/strings/str_cat.h"
#include "isotrace/formats/io/stored_tensor.h"
#include "isotrace/formats/io/text.h"

namespace isotrace::formats {

using Entry = SafetensorsIndex::Entry;

std::string DescribeTensor(std::string_view name) { return absl::StrCat("tensor ", Quoted(name)); }

std::map<std::string, Tensor> ReadEntries(const SafetensorsIndex& index, const MappedFile& file) {
  std::map<std::string, Tensor> tensors;
  for (const Entry& entry : index.entries) {
    tensors[entry.name] = ReadTensor(DescribeTensor(entry.name), entry.dtype,
                                     Layout::RowMajor({entry.sizes.begin(), entry.sizes.end()}),
                                     {entry.data, file.owner});
  }
  return tensors;
}

Entry ToEntry(const std::string& name, const Tensor& tensor) {
  Entry entry = {.name = name, .data = BytesOf(DescribeTensor(name), tensor)};
  entry.dtype = tensor.dtype();
  for (const SymInt& size : tensor.shape()) entry.sizes.push_back(size.value());
  return entry;
}

// The format allows no padding. With the widest elements first, all are aligned without any.
void SortForAlignment(SafetensorsIndex& index) {
  std::ranges::stable_sort(index.entries, std::greater(),
                           [](const Entry& entry) { return ByteSize(entry.dtype); });
}

void WriteEntries(const std::string& path, std::string_view header, const SafetensorsIndex& index) {
  std::vector<std::string_view> pieces = {header};
  for (const Entry& entry : index.entries) pieces.push_back(entry.data);
  WriteAtomically(path, pieces);
}

}  // namespace isotrace::formats
