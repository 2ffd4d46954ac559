#include "isotrace/ir/size_parser.h"

#include "absl/strings/numbers.h"
#include "isotrace/ir/error.h"

namespace isotrace {
namespace {

constexpr int kMaxDepth = 200;

}  // namespace

SymInt SizeParser::Apply(const Token& token, const SymInt& left, const SymInt& right) const {
  try {
    if (token.text == "+") return left + right;
    if (token.text == "-") return left - right;
    if (token.text == "*") return left * right;
    if (token.text == "//") return left / right;
    if (token.text == "%") return left % right;
    return token.text == "min" ? sym_min(left, right) : sym_max(left, right);
  } catch (const Error& error) {
    lexer_.FailAt(token, error.what());
  }
}

SymInt SizeParser::ParseSize() {
  SymInt sum = ParseProduct();
  while (lexer_.Peek().text == "+" || lexer_.Peek().text == "-") {
    const Token token = lexer_.Take();
    sum = Apply(token, sum, ParseProduct());
  }
  return sum;
}

SymInt SizeParser::ParseProduct() {
  SymInt product = ParseFactor();
  while (lexer_.Peek().text == "*" || lexer_.Peek().text == "//" || lexer_.Peek().text == "%") {
    const Token token = lexer_.Take();
    product = Apply(token, product, ParseFactor());
  }
  return product;
}

SymInt SizeParser::ParseFactor() {
  if (++depth_ > kMaxDepth) lexer_.FailAt(lexer_.Peek(), "the expression is nested too deeply");
  SymInt factor = lexer_.Accept("-") ? -ParseFactor() : ParsePrimary();
  --depth_;
  return factor;
}

SymInt SizeParser::ParsePrimary() {
  if (lexer_.Peek().kind == Token::Kind::kInteger) return ParseInteger();
  if (lexer_.Accept("(")) {
    SymInt inner = ParseSize();
    lexer_.Expect(")");
    return inner;
  }
  const Token word = lexer_.Expect(Token::Kind::kWord, "a size");
  if ((word.text != "min" && word.text != "max") || !lexer_.Accept("(")) return resolve_(word);
  const SymInt left = ParseSize();
  lexer_.Expect(",");
  const SymInt right = ParseSize();
  lexer_.Expect(")");
  return Apply(word, left, right);
}

int64_t SizeParser::ParseInteger() {
  const Token token = lexer_.Expect(Token::Kind::kInteger, "an integer");
  int64_t value = 0;
  if (!absl::SimpleAtoi(token.text, &value)) lexer_.FailAt(token, "the integer overflows 64 bits");
  return value;
}

Shape SizeParser::ParseShape() {
  Shape shape;
  lexer_.ExpectList("[", "]", [&] { shape.push_back(ParseSize()); });
  return shape;
}

SymBool SizeParser::ParseCondition() {
  if (lexer_.Accept("true")) return SymBool(true);
  if (lexer_.Accept("false")) return SymBool(false);
  const SymInt left = ParseSize();
  if (lexer_.Accept("==")) return left == ParseSize();
  if (lexer_.Accept("!=")) return left != ParseSize();
  if (lexer_.Accept("<=")) return left <= ParseSize();
  if (lexer_.Accept(">=")) return left >= ParseSize();
  if (lexer_.Accept("<")) return left < ParseSize();
  if (lexer_.Accept(">")) return left > ParseSize();
  lexer_.FailExpected("a comparison");
}

Scalar SizeParser::ParseScalar() {
  if (lexer_.Accept("true")) return true;
  if (lexer_.Accept("false")) return false;
  Lexer ahead = lexer_;
  const bool negative = ahead.Accept("-");
  const Token token = ahead.Take();
  // The least int64 is a number, although it is no size.
  if (negative && token.text == "9223372036854775808") {
    lexer_ = ahead;
    return std::numeric_limits<int64_t>::min();
  }
  double value = 0;
  const bool real = token.kind == Token::Kind::kReal || token.text == "inf" || token.text == "nan";
  if (!real || !absl::SimpleAtod(token.text, &value)) return ParseSize();
  lexer_ = ahead;
  return negative ? -value : value;
}

int64_t SizeParser::ParseBound() {
  const int64_t sign = lexer_.Accept("-") ? -1 : 1;
  return sign * (lexer_.Accept("inf") ? Range::kInfinity : ParseInteger());
}

Range SizeParser::ParseRange() {
  const Token start = lexer_.Peek();
  Range range;
  lexer_.Expect("[");
  range.min = ParseBound();
  lexer_.Expect(",");
  range.max = ParseBound();
  lexer_.Expect("]");
  if (range.empty()) lexer_.FailAt(start, "the range is empty");
  return range;
}

}  // namespace isotrace
