// Reads sizes, conditions and scalars from tokens.
#ifndef ISOTRACE_IR_TEXT_SIZE_PARSER_H_
#define ISOTRACE_IR_TEXT_SIZE_PARSER_H_

#include "absl/functional/function_ref.h"
#include "isotrace/ir/text/lexer.h"
#include "isotrace/ir/type.h"

namespace isotrace {

class SizeParser {
 public:
  // `resolve` gives the size that a name stands for. Both must outlive the parser.
  SizeParser(Lexer& lexer, absl::FunctionRef<SymInt(const Token&)> resolve)
      : lexer_(lexer), resolve_(resolve) {}

  SymInt ParseSize();
  Shape ParseShape();
  SymBool ParseCondition();
  Scalar ParseScalar();
  Range ParseRange();

 private:
  SymInt ParseProduct();
  SymInt ParseFactor();
  SymInt ParsePrimary();
  int64_t ParseInteger();
  int64_t ParseBound();
  // Applies the operator `token`, and reports overflow or division by zero there.
  SymInt Apply(const Token& token, const SymInt& left, const SymInt& right) const;

  Lexer& lexer_;
  absl::FunctionRef<SymInt(const Token&)> resolve_;
  int depth_ = 0;
};

}  // namespace isotrace

#endif  // ISOTRACE_IR_TEXT_SIZE_PARSER_H_
