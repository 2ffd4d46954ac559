#include "isotrace/formats/io/json.h"

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "isotrace/formats/io/text.h"
#include "isotrace/ir/base/limits.h"
#include "isotrace/ir/error.h"
#include "isotrace/tracer/run_limits.h"
#include "nlohmann/json.hpp"

#if NLOHMANN_JSON_VERSION_MAJOR * 100 + NLOHMANN_JSON_VERSION_MINOR < 311
#error "isotrace needs nlohmann/json 3.11 or later."
#endif

namespace isotrace::formats {

// Takes the events of nlohmann's parser.
class JsonBuilder final : public nlohmann::json_sax<nlohmann::json> {
 public:
  JsonBuilder(std::pmr::memory_resource& arena, std::string_view name)
      : arena_(arena), name_(name), key_(Keep(name)) {}

  const Json& root() const { return pending_.front(); }

  bool null() override { return Add(std::monostate()); }
  bool boolean(bool value) override { return Add(value); }
  bool number_integer(int64_t value) override { return Add(value); }
  bool number_unsigned(uint64_t value) override {
    return std::in_range<int64_t>(value) ? Add(static_cast<int64_t>(value))
                                         : Add(static_cast<double>(value));
  }
  bool number_float(double value, const std::string& /*text*/) override { return Add(value); }
  bool string(std::string& text) override { return Add(Keep(text)); }
  bool binary(binary_t& /*bytes*/) override { return false; }
  bool key(std::string& name) override {
    key_ = Keep(name);
    return true;
  }

  bool start_object(size_t /*size*/) override { return Open(); }
  bool start_array(size_t /*size*/) override { return Open(); }
  bool end_object() override { return Add(Json::Object{Close()}); }
  bool end_array() override { return Add(Json::List{Close()}); }

  bool parse_error(size_t /*position*/, const std::string& token,
                   const nlohmann::json::exception& /*error*/) override {
    const size_t start = token.size() - std::min<size_t>(token.size(), 30);
    Fail(Printable(name_), " is not valid JSON, near ", Quoted(token.substr(start)));
  }

 private:
  struct Parent {
    std::string_view key;
    size_t first_child;
  };

  void Check(const limits::Limit& limit, size_t count) const {
    if (std::cmp_greater(count, limit.most)) limit.Refuse(Printable(name_));
  }

  std::string_view Keep(std::string_view text) {
    auto* const copy = static_cast<char*>(arena_.allocate(text.size() + 1, 1));
    std::ranges::copy(text, copy);
    return {copy, text.size()};
  }

  bool Add(decltype(Json::value_) value) {
    Check(limits::kJsonValues, ++values_);
    if (values_ % (1 << 16) == 0) ThrowIfStopped();
    Json& json = pending_.emplace_back();
    json.key_ = key_;
    json.value_ = value;
    return true;
  }

  bool Open() {
    // Readers recurse, so depth is stack.
    Check(limits::kJsonDepth, parents_.size() + 1);
    parents_.push_back({key_, pending_.size()});
    return true;
  }

  absl::Span<const Json> Close() {
    const Parent parent = parents_.back();
    parents_.pop_back();
    key_ = parent.key;
    const size_t count = pending_.size() - parent.first_child;
    if (count == 0) return {};
    auto* const children = static_cast<Json*>(arena_.allocate(count * sizeof(Json), alignof(Json)));
    std::uninitialized_copy_n(&pending_[parent.first_child], count, children);
    pending_.resize(parent.first_child);
    return {children, count};
  }

  std::pmr::memory_resource& arena_;
  std::string_view name_, key_;
  std::vector<Json> pending_;  // The children so far of every open parent.
  std::vector<Parent> parents_;
  size_t values_ = 0;
};

JsonDocument::JsonDocument(std::string_view text, std::string_view name) {
  limits::kJsonBytes.Check(text.size());
  // The parser would take it for the end of the text.
  if (absl::StrContains(text, '\0')) Fail(Printable(name), " is not valid JSON: it has a NUL byte");
  JsonBuilder builder(arena_, name);
  nlohmann::json::sax_parse(text.data(), text.data() + text.size(), &builder);
  root_ = builder.root();
}

template <typename T>
const T& Json::As(const char* kind) const {
  const T* const value = std::get_if<T>(&value_);
  if (value == nullptr) Fail("malformed JSON: expected ", kind, " in ", Quoted(key_));
  return *value;
}

bool Json::boolean() const { return As<bool>("true or false"); }
int64_t Json::integer() const { return As<int64_t>("an integer of 64 bits"); }
double Json::real() const {
  return is_integer() ? static_cast<double>(integer()) : As<double>("a number");
}
std::string_view Json::string() const { return As<std::string_view>("a string"); }
absl::Span<const Json> Json::list() const { return As<List>("a list"); }
absl::Span<const Json> Json::fields() const { return As<Object>("an object"); }

const Json* Json::Find(std::string_view key) const {
  for (const Json& field : fields()) {
    if (field.key_ == key) return field.is_null() ? nullptr : &field;
  }
  return nullptr;
}

const Json& Json::operator[](std::string_view key) const {
  const Json* const field = Find(key);
  if (field == nullptr) Fail("malformed JSON: ", Quoted(key_), " has no ", Quoted(key));
  return *field;
}

const Json& Json::at(size_t index) const {
  if (index >= list().size()) Fail("malformed JSON: ", Quoted(key_), " has no element ", index);
  return list()[index];
}

const Json& Json::choice() const {
  if (fields().size() != 1) Fail("malformed JSON: expected one field in ", Quoted(key_));
  return fields()[0];
}

std::string JsonString(std::string_view text) {
  try {
    return nlohmann::json(text).dump();
  } catch (const nlohmann::json::type_error&) {
    Fail("the text ", Quoted(text), " is not valid UTF-8");
  }
}

}  // namespace isotrace::formats
