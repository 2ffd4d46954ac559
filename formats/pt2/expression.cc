#include "isotrace/formats/pt2/expression.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "isotrace/formats/io/text.h"
#include "isotrace/ir/base/limits.h"
#include "isotrace/ir/error.h"

namespace isotrace::pt2 {
namespace {

struct Infix {
  std::string_view token;
  int precedence;
  std::string_view name;
};

constexpr int kNotPrecedence = 3, kUnaryPrecedence = 10;

// A token comes before those that it starts with.
constexpr Infix kInfixes[] = {
    {"or", 1, "or"}, {"and", 2, "and"},     {"<<", 7, "lshift"}, {">>", 7, "rshift"},
    {"==", 4, "eq"}, {"!=", 4, "ne"},       {"<=", 4, "le"},     {">=", 4, "ge"},
    {"<", 4, "lt"},  {">", 4, "gt"},        {"|", 5, "or"},      {"&", 6, "and"},
    {"+", 8, "add"}, {"-", 8, "sub"},       {"**", 11, "pow"},   {"*", 9, "mul"},
    {"%", 9, "mod"}, {"//", 9, "floordiv"}, {"/", 9, "truediv"},
};

// SymPy's and PyTorch's names for the operators of number.h.
constexpr std::pair<std::string_view, std::string_view> kSynonyms[] = {
    {"Add", "add"},
    {"Mul", "mul"},
    {"Pow", "pow"},
    {"PowByNatural", "pow"},
    {"FloatPow", "pow"},
    {"FloorDiv", "floordiv"},
    {"CleanDiv", "floordiv"},
    {"Mod", "mod"},
    {"PythonMod", "mod"},
    {"Min", "min"},
    {"Max", "max"},
    {"Abs", "abs"},
    {"Integer", "pos"},
    {"Identity", "pos"},
    {"Rational", "truediv"},
    {"IntTrueDiv", "truediv"},
    {"FloatTrueDiv", "truediv"},
    {"ToFloat", "float"},
    {"Float", "float"},
    {"TruncToInt", "trunc"},
    {"FloorToInt", "floor"},
    {"CeilToInt", "ceil"},
    {"ceiling", "ceil"},
    {"RoundToInt", "round"},
    {"int", "trunc"},
};

class Parser {
 public:
  Parser(std::string_view text, Arithmetic arithmetic,
         absl::FunctionRef<Number(const Path&)> lookup)
      : text_(text), rest_(text), arithmetic_(arithmetic), lookup_(lookup) {}

  Number Whole() {
    Number value = Conditional();
    if (!absl::StripAsciiWhitespace(rest_).empty()) Refuse();
    return value;
  }

 private:
  [[noreturn]] void Refuse() const {
    FailWith(absl::StatusCode::kUnimplemented, "the expression ", formats::Quoted(text_),
             ": export with these sizes static");
  }

  bool Accept(std::string_view token) {
    rest_ = absl::StripLeadingAsciiWhitespace(rest_);
    return absl::ConsumePrefix(&rest_, token);
  }
  void Expect(std::string_view token) {
    if (!Accept(token)) Refuse();
  }
  std::string_view Take(size_t count) {
    return std::exchange(rest_, rest_.substr(count)).substr(0, count);
  }

  // A name or a number. With `dotted`, "math.floor" and "1.5e-3" are one word each.
  std::string_view Word(bool dotted) {
    Accept("");
    const bool number = !rest_.empty() && absl::ascii_isdigit(rest_[0]);
    size_t length = 0;
    for (; length < rest_.size(); ++length) {
      const char c = rest_[length];
      const bool sign = number && (c == '-' || c == '+') && rest_[length - 1] == 'e';
      if (!absl::ascii_isalnum(c) && c != '_' && !(dotted && (c == '.' || sign))) break;
    }
    if (length == 0) Refuse();
    return Take(length);
  }

  std::optional<std::string_view> String() {
    for (const char* quote : {"'", "\""}) {
      if (!Accept(quote)) continue;
      const std::string_view content = Take(std::min(rest_.find(quote), rest_.size()));
      Expect(quote);
      return content;
    }
    return std::nullopt;
  }

  Number Apply(std::string_view name, absl::Span<const Number> operands) const {
    if (arithmetic_ == Arithmetic::kAny) return ApplyOperator(name, operands);
    std::optional<Number> result = ApplyExactly(name, operands);
    if (!result) Refuse();
    return *std::move(result);
  }

  Number Conditional() {
    Number value = Binary(0);
    if (!Accept("if ")) return value;
    const Number condition = Binary(0).truth();
    Expect("else");
    return Apply("ite", {condition, value, Binary(0)});
  }

  // Takes the operators that bind more tightly than `precedence`.
  Number Binary(int precedence) {
    limits::kExpressionDepth.Check(++depth_);
    Number left = Accept("not ") ? Apply("not", {Binary(kNotPrecedence)})
                  : Accept("-")  ? Apply("neg", {Binary(kUnaryPrecedence)})
                                 : Atom();
    std::optional<Number> compared;  // The middle of a < b < c.
    while (Accept("")) {
      const Infix* infix = std::ranges::find_if(
          kInfixes, [&](const Infix& entry) { return rest_.starts_with(entry.token); });
      if (infix == std::end(kInfixes) || infix->precedence <= precedence) break;
      Expect(infix->token);
      const Number right = Binary(infix->precedence - (infix->name == "pow" ? 1 : 0));
      const bool compares = infix->precedence == kNotPrecedence + 1;
      left = compares && compared ? Apply("and", {left, Apply(infix->name, {*compared, right})})
                                  : Apply(infix->name, {left, right});
      compared = compares ? std::optional(right) : std::nullopt;
    }
    --depth_;
    return left;
  }

  Number Literal(std::string_view word) const {
    if (int64_t integer = 0; absl::SimpleAtoi(word, &integer)) return SymInt(integer);
    double real = 0;
    if (!absl::SimpleAtod(word, &real)) Refuse();
    return Number(real);
  }

  Number Atom() {
    if (Accept("(")) {
      Number value = Conditional();
      Expect(")");
      return value;
    }
    if (const std::optional<std::string_view> digits = String()) return Literal(*digits);
    const std::string_view word = Word(true);
    if (word == "True" || word == "False") return SymBool(word == "True");
    if (word == "L") return Source();
    if (!Accept("(")) return Literal(word);
    if (word != "Symbol") return Call(word);
    const std::optional<std::string_view> name = String();
    if (!name) Refuse();
    Arguments();
    return lookup_({*name});
  }

  // Up to the closing parenthesis. Keywords, such as a symbol's positive=True, are dropped.
  std::vector<Number> Arguments() {
    std::vector<Number> arguments;
    while (!Accept(")")) {
      if (Accept(",")) continue;
      const size_t end = rest_.find_first_not_of("abcdefghijklmnopqrstuvwxyz_");
      const bool keyword = end < rest_.size() && end > 0 && rest_[end] == '=';
      if (keyword) Take(end + 1);
      Number value = Conditional();
      if (!keyword) arguments.push_back(std::move(value));
    }
    return arguments;
  }

  Number Call(std::string_view name) {
    for (const char* prefix : {"torch.", "math.", "_", "sym_", "OpaqueUnaryFn_"}) {
      absl::ConsumePrefix(&name, prefix);
    }
    const auto* synonym = std::ranges::find(kSynonyms, name, [](auto& row) { return row.first; });
    if (synonym != std::end(kSynonyms)) name = synonym->second;
    if (!IsOperator(name)) Refuse();
    std::vector<Number> operands = Arguments();
    // Add, Mul, Min and Max take any number.
    while (operands.size() > 2 && name != "ite") {
      operands[0] = Apply(name, {operands[0], operands.back()});
      operands.pop_back();
    }
    return Apply(name, operands);
  }

  Number Source() {
    Path path;
    while (true) {
      if (Accept("[")) {
        const std::optional<std::string_view> key = String();
        path.push_back(key ? *key : Word(false));
        Expect("]");
      } else if (Accept(".")) {
        path.push_back(Word(false));
      } else if (!Accept("()")) {
        break;
      }
    }
    if (path.empty()) Refuse();
    return lookup_(path);
  }

  std::string_view text_, rest_;
  Arithmetic arithmetic_;
  absl::FunctionRef<Number(const Path&)> lookup_;
  int depth_ = 0;
};

}  // namespace

Number Evaluate(std::string_view text, Arithmetic arithmetic,
                absl::FunctionRef<Number(const Path&)> lookup) {
  return Parser(text, arithmetic, lookup).Whole();
}

}  // namespace isotrace::pt2
