#include "isotrace/ir/text/lexer.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/strip.h"
#include "isotrace/ir/error.h"

namespace isotrace {
namespace {

// What indentation becomes in text that is copied from a web page.
constexpr std::string_view kNoBreakSpace = "\xC2\xA0";

bool IsDigit(char c) { return absl::ascii_isdigit(c); }
bool IsWordCharacter(char c) { return absl::ascii_isalnum(c) || c == '_'; }

// The end of the run of characters from `start` that pass `test`.
size_t Skip(std::string_view text, size_t start, bool (*test)(char)) {
  while (start < text.size() && test(text[start])) ++start;
  return start;
}

size_t NumberLength(std::string_view text) {
  size_t end = Skip(text, 0, IsDigit);
  if (text.substr(end).starts_with('.')) end = Skip(text, end + 1, IsDigit);
  if (end < text.size() && absl::ascii_tolower(text[end]) == 'e') {
    const size_t digits = std::min(text.find_first_not_of("+-", end + 1), end + 2);
    if (Skip(text, digits, IsDigit) > digits) end = Skip(text, digits, IsDigit);
  }
  return end;
}

// 0 if the line ends first.
size_t StringLength(std::string_view text) {
  for (size_t end = 1; end < text.size() && text[end] != '\n'; ++end) {
    if (text[end] == '"') return end + 1;
    if (text[end] == '\\') ++end;
  }
  return 0;
}

}  // namespace

Lexer::Lexer(std::string_view text) : text_(absl::StripPrefix(text, "\xEF\xBB\xBF")) {
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) {
    FailAt(token_, "the text is UTF-16; save it as UTF-8");
  }
  Advance();
}

void Lexer::SkipBlanks() {
  while (position_ < text_.size()) {
    if (text_[position_] == '#') {
      position_ = std::min(text_.find_first_of("\r\n", position_), text_.size());
    } else if (absl::ascii_isspace(text_[position_])) {
      ++position_;
    } else if (text_.substr(position_).starts_with(kNoBreakSpace)) {
      position_ += kNoBreakSpace.size();
    } else {
      return;
    }
  }
}

void Lexer::Advance() {
  SkipBlanks();
  const std::string_view rest = text_.substr(position_);
  token_ = {Token::Kind::kEnd, {}, position_};
  if (rest.empty()) return;
  if (IsDigit(rest[0])) {
    token_.text = rest.substr(0, NumberLength(rest));
    token_.kind =
        std::ranges::all_of(token_.text, IsDigit) ? Token::Kind::kInteger : Token::Kind::kReal;
  } else if (IsWordCharacter(rest[0])) {
    size_t end = Skip(rest, 0, IsWordCharacter);
    // Only the name of an op has a namespace.
    const size_t qualified = Skip(rest, end + 2, IsWordCharacter);
    if (rest.substr(end).starts_with("::") && rest.substr(qualified).starts_with('('))
      end = qualified;
    token_.text = rest.substr(0, end);
    token_.kind = Token::Kind::kWord;
  } else if (rest[0] == '"') {
    token_.text = rest.substr(0, StringLength(rest));
    token_.kind = Token::Kind::kString;
    if (token_.text.empty()) FailAt(token_, "the string has no closing quote");
  } else if (!absl::ascii_isascii(rest[0])) {
    FailAt(token_, "only comments and strings may have characters outside ASCII");
  } else {
    const std::string_view two = rest.substr(0, 2);
    const bool pair = two == "//" || two == "==" || two == "!=" || two == "<=" || two == ">=";
    token_.text = rest.substr(0, pair ? 2 : 1);
    token_.kind = Token::Kind::kPunctuation;
  }
  position_ += token_.text.size();
}

Token Lexer::Take() {
  const Token token = token_;
  Advance();
  return token;
}

bool Lexer::Accept(std::string_view text) {
  if (token_.text != text) return false;
  Advance();
  return true;
}

void Lexer::Expect(std::string_view text) {
  if (!Accept(text)) FailExpected(absl::StrCat("'", text, "'"));
}

Token Lexer::Expect(Token::Kind kind, std::string_view what) {
  if (token_.kind != kind) FailExpected(what);
  return Take();
}

void Lexer::ExpectList(std::string_view open, std::string_view close,
                       absl::FunctionRef<void()> item) {
  Expect(open);
  while (!Accept(close)) {
    item();
    if (!Accept(",") && token_.text != close) FailExpected(absl::StrCat("',' or '", close, "'"));
  }
}

void Lexer::FailAt(const Token& token, std::string_view message, absl::StatusCode code) const {
  const std::string_view before = text_.substr(0, token.offset);
  const size_t line_start = before.rfind('\n') + 1;  // npos + 1 is 0.
  FailWith(code, "line ", std::ranges::count(before, '\n') + 1, ", column ",
           token.offset - line_start + 1, ": ", message);
}

void Lexer::At(const Token& token, absl::FunctionRef<void()> action) const {
  try {
    action();
  } catch (const Error& error) {
    FailAt(token, error.what(), error.status().code());
  }
}

void Lexer::FailExpected(std::string_view what) const {
  FailAt(token_,
         absl::StrCat("expected ", what, ", but found ",
                      token_.kind == Token::Kind::kEnd
                          ? "the end of the text"
                          : absl::StrCat("'", absl::CHexEscape(token_.text.substr(0, 40)), "'")));
}

}  // namespace isotrace
