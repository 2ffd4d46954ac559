// ONNX's element types, and the data of its tensors.
#ifndef ISOTRACE_FORMATS_ONNX_TENSORS_H_
#define ISOTRACE_FORMATS_ONNX_TENSORS_H_

#include <map>
#include <string>
#include <string_view>
#include <utility>

#include "isotrace/formats/io/file.h"
#include "isotrace/formats/onnx/proto.h"
#include "isotrace/tracer/tensor.h"

namespace isotrace::onnx {

// Reports what is being read as unsupported: "<op> with <feature>: <advice>".
[[noreturn]] void Refuse(std::string_view feature, std::string_view advice = "");

// Integers of 4 and 2 bits are held as bytes.
struct ElementType {
  // Refuses one that we lack.
  static ElementType Of(int64_t data_type);

  DType dtype;
  int narrow_bits = 0;
};

struct Stored {
  Tensor tensor;
  int narrow_bits = 0;
};

class TensorReader {
 public:
  // `path` is that of `file`, or "" if it has none.
  TensorReader(formats::MappedFile file, std::string path)
      : file_(std::move(file)), path_(std::move(path)) {}

  // Shares the file's memory where that holds the elements aligned.
  Stored Read(const TensorProto& proto);

 private:
  formats::MappedFile BytesOf(const TensorProto& proto, size_t size, size_t width);
  formats::MappedFile External(const TensorProto& proto, size_t size);
  Stored Decode(const TensorProto& proto);
  Stored Densified(const TensorProto& proto);

  formats::MappedFile file_;
  std::string path_;
  std::map<std::string_view, formats::MappedFile> external_;
  std::map<const TensorProto*, Stored> read_;  // A model may be traced more than once.
};

}  // namespace isotrace::onnx

#endif  // ISOTRACE_FORMATS_ONNX_TENSORS_H_
