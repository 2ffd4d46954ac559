// Load, for bytes that are in memory already.
#ifndef ISOTRACE_FORMATS_SAVED_READER_H_
#define ISOTRACE_FORMATS_SAVED_READER_H_

#include "isotrace/formats/io/file.h"
#include "isotrace/formats/saved_program.h"

namespace isotrace::formats {

// Throws. The program's weights stay where they are in `file`.
Program ReadSaved(const MappedFile& file, ModelState* state, const LoadOptions& options);

}  // namespace isotrace::formats

#endif  // ISOTRACE_FORMATS_SAVED_READER_H_
