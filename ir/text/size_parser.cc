#include "isotrace/ir/text/size_parser.h"

#include <algorithm>
#include <limits>

#include "absl/strings/numbers.h"
#include "isotrace/ir/base/limits.h"
#include "isotrace/ir/error.h"

namespace isotrace {
namespace {

// The printer spends up to a sign and two brackets on each level of an expression.
constexpr int kFactorsPerLevel = 3;

SymInt Operate(std::string_view name, const SymInt& left, const SymInt& right) {
  if (name == "+") return left + right;
  if (name == "-") return left - right;
  if (name == "*") return left * right;
  if (name == "//") return left / right;
  if (name == "%") return left % right;
  return name == "min" ? sym_min(left, right) : sym_max(left, right);
}

SymBool Relate(std::string_view name, const SymInt& left, const SymInt& right) {
  if (name == "==") return left == right;
  if (name == "!=") return left != right;
  if (name == "<=") return left <= right;
  if (name == ">=") return left >= right;
  return name == "<" ? left < right : left > right;
}

// The least int64 is a number, although it is no size: its digits alone overflow.
bool AcceptLeastInteger(Lexer& lexer) {
  Lexer ahead = lexer;
  if (!ahead.Accept("-") || ahead.Take().text != "9223372036854775808") return false;
  lexer = ahead;
  return true;
}

}  // namespace

SymInt SizeParser::Apply(const Token& token, const SymInt& left, const SymInt& right) const {
  SymInt result;
  lexer_.At(token, [&] { result = Operate(token.text, left, right); });
  return result;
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
  lexer_.At(lexer_.Peek(), [&] { limits::kExpressionDepth.Check(depth_++ / kFactorsPerLevel); });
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
  lexer_.ExpectList("[", "]", [&] {
    shape.push_back(AcceptLeastInteger(lexer_) ? std::numeric_limits<int64_t>::min() : ParseSize());
  });
  return shape;
}

SymBool SizeParser::ParseCondition() {
  if (lexer_.Accept("true")) return SymBool(true);
  if (lexer_.Accept("false")) return SymBool(false);
  const SymInt left = ParseSize();
  const Token token = lexer_.Peek();
  constexpr std::string_view kRelations[] = {"==", "!=", "<=", ">=", "<", ">"};
  if (std::ranges::count(kRelations, token.text) == 0) lexer_.FailExpected("a comparison");
  lexer_.Take();
  const SymInt right = ParseSize();
  SymBool condition(true);
  lexer_.At(token, [&] { condition = Relate(token.text, left, right); });
  return condition;
}

Scalar SizeParser::ParseScalar() {
  if (lexer_.Accept("true")) return true;
  if (lexer_.Accept("false")) return false;
  if (AcceptLeastInteger(lexer_)) return std::numeric_limits<int64_t>::min();
  Lexer ahead = lexer_;
  const bool negative = ahead.Accept("-");
  const Token token = ahead.Take();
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
