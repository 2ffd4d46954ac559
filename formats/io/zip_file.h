// Reads the entries of a zip archive that is mapped into memory.
#ifndef ISOTRACE_FORMATS_IO_ZIP_FILE_H_
#define ISOTRACE_FORMATS_IO_ZIP_FILE_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "isotrace/formats/io/file.h"

namespace isotrace::formats {

// Throws an Error, with the code kDataLoss for an archive that is cut off or damaged. Entries
// must be stored or deflated, and not encrypted.
class ZipFile {
 public:
  explicit ZipFile(MappedFile file);
  ~ZipFile();

  std::vector<std::string_view> names() const;
  bool Has(const std::string& name) const;

  // A copy of an entry of JSON or other text, checked against its checksum.
  std::string Read(const std::string& name) const;
  // An entry that is not compressed stays where it is, untouched and so unchecked. Another is read.
  MappedFile Map(const std::string& name) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace isotrace::formats

#endif  // ISOTRACE_FORMATS_IO_ZIP_FILE_H_
