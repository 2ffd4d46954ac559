// Collects all that keeps a model from loading, to report it in one error.
#ifndef ISOTRACE_FORMATS_IMPORT_PROBLEMS_H_
#define ISOTRACE_FORMATS_IMPORT_PROBLEMS_H_

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace isotrace::formats {

class Problems {
 public:
  // `text` is "<op or feature>: <advice>". `place` is a module's path, a name or "".
  void AddUnsupported(std::string text, std::string_view place);
  // Anything else. Only one that comes first counts, since reading goes on with stand-in values.
  // A limit, a deadline or a cancellation is thrown instead, and ends the load.
  void AddFault(absl::Status fault);

  // Of the code kUnimplemented if anything is unsupported, and otherwise the fault or OK.
  absl::Status status() const;

 private:
  struct Uses {
    int64_t count = 0;
    std::string first_place;
  };

  std::map<std::string, Uses> unsupported_;
  absl::Status fault_;
};

}  // namespace isotrace::formats

#endif  // ISOTRACE_FORMATS_IMPORT_PROBLEMS_H_
