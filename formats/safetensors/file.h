// Between tensors and the entries of a safetensors file.
#ifndef ISOTRACE_FORMATS_SAFETENSORS_FILE_H_
#define ISOTRACE_FORMATS_SAFETENSORS_FILE_H_

#include <map>
#include <string>
#include <string_view>

#include "isotrace/formats/io/file.h"
#include "isotrace/formats/safetensors/header.h"
#include "isotrace/tracer/tensor.h"

namespace isotrace::formats {

// For messages: tensor "name".
std::string DescribeTensor(std::string_view name);

// `index` is that of `file`.
std::map<std::string, Tensor> ReadEntries(const SafetensorsIndex& index, const MappedFile& file);

// The entry refers to the tensor's data. Throws if that cannot be saved.
SafetensorsIndex::Entry ToEntry(const std::string& name, const Tensor& tensor);

// Puts the entries in the order in which they are to be written.
void SortForAlignment(SafetensorsIndex& index);

void WriteEntries(const std::string& path, std::string_view header, const SafetensorsIndex& index);

}  // namespace isotrace::formats

#endif  // ISOTRACE_FORMATS_SAFETENSORS_FILE_H_
