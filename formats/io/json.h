// A read-only JSON tree whose accessors say what was wrong with a file.
#ifndef ISOTRACE_FORMATS_IO_JSON_H_
#define ISOTRACE_FORMATS_IO_JSON_H_

#include <cstddef>
#include <cstdint>
#include <memory_resource>
#include <string>
#include <string_view>
#include <variant>

#include "absl/types/span.h"

namespace isotrace::formats {

// An accessor throws an Error that names the field if the value is of another kind.
class Json {
 public:
  // Its name in its object. The elements of a list have the list's.
  std::string_view key() const { return key_; }

  bool is_null() const { return std::holds_alternative<std::monostate>(value_); }
  bool is_integer() const { return std::holds_alternative<int64_t>(value_); }
  bool is_string() const { return std::holds_alternative<std::string_view>(value_); }
  bool is_list() const { return std::holds_alternative<List>(value_); }
  bool is_object() const { return std::holds_alternative<Object>(value_); }

  bool boolean() const;
  int64_t integer() const;
  double real() const;
  std::string_view string() const;
  absl::Span<const Json> list() const;
  absl::Span<const Json> fields() const;

  // Null if the field is absent or null. Both take linear time.
  const Json* Find(std::string_view key) const;
  const Json& operator[](std::string_view key) const;
  const Json& at(size_t index) const;
  // The only field of an object that stands for a tagged union.
  const Json& choice() const;

 private:
  friend class JsonBuilder;
  struct List : absl::Span<const Json> {};
  struct Object : absl::Span<const Json> {};

  template <typename T>
  const T& As(const char* kind) const;

  std::string_view key_;
  std::variant<std::monostate, bool, int64_t, double, std::string_view, List, Object> value_;
};

// Holds a tree in one arena, which is several times quicker to build and to free than nlohmann's.
// That one also allocates in its destructor, where a failure ends the process.
class JsonDocument {
 public:
  // `name` is for messages. Throws unless `text` is valid and within the limits.
  JsonDocument(std::string_view text, std::string_view name);

  const Json& root() const { return root_; }

 private:
  std::pmr::monotonic_buffer_resource arena_;
  Json root_;
};

// `text` as a JSON string. Throws unless it is valid UTF-8.
std::string JsonString(std::string_view text);

}  // namespace isotrace::formats

#endif  // ISOTRACE_FORMATS_IO_JSON_H_
