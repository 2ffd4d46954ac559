// Splits the text form of a graph into tokens.
#ifndef ISOTRACE_IR_TEXT_LEXER_H_
#define ISOTRACE_IR_TEXT_LEXER_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace isotrace {

struct Token {
  enum class Kind : uint8_t { kEnd, kWord, kInteger, kReal, kString, kPunctuation };

  Kind kind = Kind::kEnd;
  std::string_view text;
  size_t offset = 0;
};

// White space of any kind, a byte-order mark and `#` comments are skipped. Copy it to look ahead.
class Lexer {
 public:
  explicit Lexer(std::string_view text);

  const Token& Peek() const { return token_; }
  Token Take();
  // Takes the next token if it is the word or the punctuation `text`.
  bool Accept(std::string_view text);
  void Expect(std::string_view text);
  Token Expect(Token::Kind kind, std::string_view what);
  // Reads a list in brackets, with commas between its items and perhaps one after the last.
  void ExpectList(std::string_view open, std::string_view close, absl::FunctionRef<void()> item);

  // Each throws an error that begins with the line and column.
  [[noreturn]] void FailAt(const Token& token, std::string_view message,
                           absl::StatusCode code = absl::StatusCode::kInvalidArgument) const;
  [[noreturn]] void FailExpected(std::string_view what) const;
  // Reports an error of `action`, which takes no tokens, at `token`.
  void At(const Token& token, absl::FunctionRef<void()> action) const;

 private:
  void SkipBlanks();
  void Advance();

  std::string_view text_;
  size_t position_ = 0;
  Token token_;
};

}  // namespace isotrace

#endif  // ISOTRACE_IR_TEXT_LEXER_H_
