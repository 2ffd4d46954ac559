#include "isotrace/ir/parser.h"

#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/escaping.h"
#include "isotrace/ir/base/limits.h"
#include "isotrace/ir/base/names.h"
#include "isotrace/ir/error.h"
#include "isotrace/ir/primitives.h"
#include "isotrace/ir/text/size_parser.h"
#include "isotrace/ir/verifier.h"

namespace isotrace {
namespace {

constinit internal::CallOpener call_opener = nullptr;

size_t ResultIndex(const Attr& index, std::string_view tuple, size_t results) {
  if (index.is_none() || !index.is_static()) Fail("the index must be an integer");
  if (index.integer() < 0 || std::cmp_greater_equal(index.integer(), results))
    Fail(tuple, " is no tuple with a result ", index.integer());
  return index.integer();
}

// Parses one `graph { ... }`. A subgraph has a parser, and names, of its own.
class Parser {
 public:
  // `values` counts those of the whole text, with each result of a tuple as one.
  Parser(Lexer& lexer, int nesting, size_t& values)
      : lexer_(lexer), nesting_(nesting), values_(values) {}

  Graph Parse() && {
    const Token start = lexer_.Peek();
    lexer_.At(start, [&] { limits::kSubgraphDepth.Check(nesting_); });
    lexer_.Expect("graph");
    lexer_.Expect("{");
    while (graph_.output() == nullptr) ParseStatement();
    lexer_.Expect("}");
    lexer_.At(start, [&] { ThrowIfError(Verify(graph_)); });
    return std::move(graph_);
  }

 private:
  void ParseStatement() {
    const Token word = lexer_.Expect(Token::Kind::kWord, "a statement or 'return'");
    if (lexer_.Accept("=")) {
      ParseCall(word);
    } else if (word.text == "input" || word.text == "capture") {
      ParseInput(word.text == "capture");
    } else if (word.text == "symbol") {
      const Token name = lexer_.Expect(Token::Kind::kWord, "a name");
      lexer_.Expect("in");
      if (symbols_.contains(name.text))
        lexer_.FailAt(name, "a symbol must be declared once, before its first use");
      DeclareSymbol(name, SizeParser(lexer_, by_symbol_).ParseRange());
    } else if (word.text == "guard") {
      const SymBool guard = SizeParser(lexer_, by_symbol_).ParseCondition();
      lexer_.At(word, [&] { graph_.sizes().Assume(guard); });
    } else if (word.text == "return") {
      Nodes results;
      if (lexer_.Peek().text == "(") {
        lexer_.ExpectList("(", ")", [&] { results.push_back(ParseOperand()); });
      } else {
        do results.push_back(ParseOperand());
        while (lexer_.Accept(","));
      }
      lexer_.At(word, [&] { graph_.SetOutputs(std::move(results)); });
    } else {
      lexer_.FailExpected("'='");
    }
  }

  void CheckNewName(const Token& name) const {
    if (IsReservedWord(name.text))
      lexer_.FailAt(name, absl::StrCat(name.text, " cannot be a name"));
    if (nodes_.contains(name.text) || tuples_.contains(name.text))
      lexer_.FailAt(name, absl::StrCat(name.text, " is defined twice"));
  }

  void ParseInput(bool capture) {
    const Token name = lexer_.Expect(Token::Kind::kWord, "a name");
    CheckNewName(name);
    lexer_.Expect(":");
    const Type type = ParseType();
    lexer_.At(name, [&] {
      nodes_[name.text] =
          capture ? graph_.AddCapture(name.text, type, {}) : graph_.AddPlaceholder(name.text, type);
    });
  }

  Type ParseType() {
    if (lexer_.Accept("none")) return {};
    if (lexer_.Accept("number")) {
      lexer_.Expect("[");
      const Scalar value = SizeParser(lexer_, by_symbol_).ParseScalar();
      lexer_.Expect("]");
      return Type::Number(value);
    }
    const Token start = lexer_.Peek();
    const DType dtype = ParseDType();
    Shape shape = SizeParser(lexer_, by_symbol_).ParseShape();
    Type type;
    lexer_.At(start, [&] { type = Type(dtype, std::move(shape)); });
    return type;
  }

  DType ParseDType() {
    const std::optional<DType> dtype = DTypeFromName(lexer_.Peek().text);
    if (!dtype) lexer_.FailExpected("a dtype such as f32 or i64");
    lexer_.Take();
    return *dtype;
  }

  std::string ParseString() {
    const Token token = lexer_.Expect(Token::Kind::kString, "a string");
    std::string text, problem;
    if (!absl::CUnescape(token.text.substr(1, token.text.size() - 2), &text, &problem)) {
      lexer_.FailAt(token, problem);
    }
    return text;
  }

  Node* ParseOperand() {
    if (lexer_.Accept("none")) return graph_.Literal(Type());
    Lexer ahead = lexer_;
    const auto named = nodes_.find(ahead.Take().text);
    const std::string_view next = ahead.Peek().text;
    const bool alone = next == "," || next == ")" || next == "]" || next == "}";
    if (named != nodes_.end() && alone) {
      lexer_.Take();
      return named->second;
    }
    return graph_.Literal(SizeParser(lexer_, by_node_).ParseScalar());
  }

  Attr ParseAttr(const Param& param) {
    if (lexer_.Accept("none")) return {};
    switch (param.kind) {
      case Param::Kind::kIntList:
      case Param::Kind::kSymIntList:
        return SizeParser(lexer_, by_node_).ParseShape();
      case Param::Kind::kDType:
        return ParseDType();
      case Param::Kind::kString:
        return ParseString();
      case Param::Kind::kGraph:
        return std::make_shared<const Graph>(Parser(lexer_, nesting_ + 1, values_).Parse());
      default: {
        const Scalar value = SizeParser(lexer_, by_node_).ParseScalar();
        const bool whole = param.kind == Param::Kind::kFloat && value.is_constant();
        return whole ? Scalar(value.ToDouble()) : value;
      }
    }
  }

  struct Arguments {
    Nodes inputs;
    Attrs attrs;
    std::string_view tuple;  // The operand of a `getitem`, if it is one of `tuples_`.
  };

  // Arguments come in schema order. Any may have its name, and optional ones may be left out.
  Arguments ParseArguments(const Op& op) {
    Nodes inputs;
    Attrs attrs;
    std::string_view tuple;
    auto param = op.params().begin();
    const auto skip_to = [&](std::string_view name) {
      for (; param != op.params().end() && param->name != name; ++param) {
        if (!param->optional) {
          lexer_.FailAt(lexer_.Peek(),
                        absl::StrCat("'", param->name, "' is missing from ", op.schema()));
        }
        if (param->is_operand()) {
          inputs.push_back(graph_.Literal(Type()));
        } else {
          attrs.emplace_back();
        }
      }
    };
    lexer_.ExpectList("(", ")", [&] {
      Lexer ahead = lexer_;
      if (const Token name = ahead.Take(); ahead.Accept("=")) {
        skip_to(name.text);
        if (param != op.params().end()) lexer_ = ahead;
      }
      if (param == op.params().end()) {
        lexer_.FailAt(lexer_.Peek(), absl::StrCat("this argument has no place in ", op.schema()));
      }
      if (param->kind == Param::Kind::kTensorList) {
        lexer_.ExpectList("[", "]", [&] { inputs.push_back(ParseOperand()); });
      } else if (param->is_operand() && op == prim::getitem &&
                 tuples_.contains(lexer_.Peek().text)) {
        tuple = lexer_.Take().text;
      } else if (param->is_operand()) {
        inputs.push_back(ParseOperand());
      } else {
        attrs.push_back(ParseAttr(*param));
      }
      ++param;
    });
    skip_to("");
    return {std::move(inputs), std::move(attrs), tuple};
  }

  void ParseCall(const Token& name) {
    CheckNewName(name);
    const Token target = lexer_.Expect(Token::Kind::kWord, "an op");
    const Op* op = Op::Find(target.text);
    if (op == nullptr) {
      lexer_.FailAt(target, absl::StrCat("there is no op named ", target.text,
                                         "; an op from outside isotrace must be linked in"));
    }
    Arguments arguments = ParseArguments(*op);
    std::optional<internal::OpenedCall> opened;
    lexer_.At(target, [&] { opened = Open(*op, arguments); });
    const Nodes calls = opened ? NameResults(name, target, *op, *std::move(opened))
                               : Nodes{AddCall(name, target, *op, std::move(arguments))};
    if (!lexer_.Accept("@")) return;
    const Origin origin = {.scope = std::make_shared<std::string>(ParseString())};
    for (Node* call : calls) graph_.SetOrigin(call, origin);
  }

  std::optional<Types> ParseWrittenTypes(const Op& op) {
    if (!lexer_.Accept(":")) return std::nullopt;
    Types written;
    if (op.returns_tuple()) {
      lexer_.ExpectList("(", ")", [&] { written.push_back(ParseType()); });
    } else {
      written.push_back(ParseType());
    }
    return written;
  }

  Node* AddCall(const Token& name, const Token& target, const Op& op, Arguments arguments) {
    std::optional<Types> written = ParseWrittenTypes(op);
    lexer_.At(target, [&] {
      Types types = CheckTypes(op, arguments.inputs, arguments.attrs, std::move(written));
      limits::kNodes.Check(values_ += types.size());
      nodes_[name.text] = graph_.AddTypedCall(
          op, std::move(arguments.inputs), std::move(arguments.attrs), std::move(types), name.text);
    });
    return nodes_[name.text];
  }

  // For a call that gets no node of its own: of an op that always opens, or a `getitem` of one.
  std::optional<internal::OpenedCall> Open(const Op& op, const Arguments& arguments) {
    if (!arguments.tuple.empty()) {
      const Nodes& all = tuples_.at(arguments.tuple);
      return {{.results = {all[ResultIndex(arguments.attrs[0], arguments.tuple, all.size())]}}};
    }
    if (call_opener == nullptr) return std::nullopt;
    return call_opener(graph_, op, arguments.inputs, arguments.attrs);
  }

  // Returns the calls. In the written types, new names stand for the sizes that those read.
  Nodes NameResults(const Token& name, const Token& target, const Op& op,
                    internal::OpenedCall opened) {
    for (const Node* call : opened.calls) {
      values_ += call->types().size();
      if (call->op().traits().binds_symbol)
        unnamed_.push_back(call->type().number().integer().symbols().front());
    }
    const std::optional<Types> written = ParseWrittenTypes(op);
    for (const Symbol& symbol : std::exchange(unnamed_, {}))
      symbols_.emplace(symbol.name(), symbol);
    lexer_.At(target, [&] {
      limits::kNodes.Check(values_);
      Types types;
      for (const Node* result : opened.results) types.push_back(result->type());
      if (written) CheckWritten(*written, types);
    });
    if (op.returns_tuple()) {
      tuples_[name.text] = std::move(opened.results);
    } else {
      nodes_[name.text] = opened.results[0];
    }
    return std::move(opened.calls);
  }

  // The written types if there are any, and the shape rule's otherwise. What the rule requires
  // joins the guards, so that a graph written by hand can leave them out.
  Types CheckTypes(const Op& op, const Nodes& inputs, const Attrs& attrs,
                   std::optional<Types> written) {
    if (op.traits().binds_symbol && written) return *std::move(written);
    Types types;
    if (op == prim::getitem) {
      const Types& all = inputs[0]->types();
      types = {
          all[ResultIndex(attrs[0], inputs[0]->name(), inputs[0]->is_tuple() ? all.size() : 0)]};
    } else {
      OperandTypes operands;
      for (const Node* input : inputs) operands.push_back(input->type());
      const ShapeEnv::Scope scope(&graph_.sizes());
      types = op.Infer(operands, attrs);
    }
    if (!written) {
      if (op.traits().binds_symbol) {
        for (const Symbol& symbol : types[0].number().integer().symbols())
          symbols_.emplace(symbol.name(), symbol);
      }
      return types;
    }
    CheckWritten(*written, types);
    return *std::move(written);
  }

  void CheckWritten(const Types& written, const Types& types) const {
    if (written.size() != types.size()) Fail("the op gives ", types.size(), " results");
    for (size_t i = 0; i < types.size(); ++i) {
      if (!EqualTypes(written[i], types[i], graph_.sizes()))
        Fail("the op gives ", types[i], ", not ", written[i]);
    }
  }

  Symbol DeclareSymbol(const Token& name, Range range) {
    if (IsReservedWord(name.text))
      lexer_.FailAt(name, absl::StrCat(name.text, " cannot be a size"));
    Symbol symbol(std::string(name.text), range);
    lexer_.At(name, [&] { graph_.sizes().Adopt(symbol); });
    symbols_.emplace(name.text, symbol);
    return symbol;
  }

  // In types and guards a name is a symbol, declared by its first use.
  SymInt ResolveSymbol(const Token& name) {
    const auto found = symbols_.find(name.text);
    if (found != symbols_.end()) return found->second;
    if (unnamed_.empty()) return DeclareSymbol(name, Range());
    const Symbol symbol = unnamed_.front();
    unnamed_.erase(unnamed_.begin());
    return symbols_.emplace(name.text, symbol).first->second;
  }

  // In arguments it is a node that is a size, or else a symbol.
  SymInt ResolveNode(const Token& name) {
    const auto node = nodes_.find(name.text);
    if (node == nodes_.end()) {
      if (tuples_.contains(name.text)) {
        lexer_.FailAt(name, absl::StrCat(name.text, " has several results; take one with getitem(",
                                         name.text, ", 0)"));
      }
      if (!symbols_.contains(name.text))
        lexer_.FailAt(name, absl::StrCat(name.text, " is not defined"));
      return ResolveSymbol(name);
    }
    const Type& type = node->second->type();
    if (!type.is_number() || type.dtype() != DType::kInt64) {
      lexer_.FailAt(name, absl::StrCat(name.text, " is ", type, ", not a size"));
    }
    return type.number().integer();
  }

  Lexer& lexer_;
  int nesting_;
  size_t& values_;
  Graph graph_;
  absl::flat_hash_map<std::string_view, Node*> nodes_;
  absl::flat_hash_map<std::string, Symbol> symbols_;
  // The results of each opened call that has several.
  absl::flat_hash_map<std::string_view, Nodes> tuples_;
  // While the types of an opened call are read, its new symbols that they have yet to name.
  std::vector<Symbol> unnamed_;
  std::function<SymInt(const Token&)> by_symbol_ = [this](const Token& name) {
    return ResolveSymbol(name);
  };
  std::function<SymInt(const Token&)> by_node_ = [this](const Token& name) {
    return ResolveNode(name);
  };
};

}  // namespace

void internal::SetCallOpener(CallOpener opener) { call_opener = opener; }

absl::StatusOr<Graph> ParseGraph(std::string_view text) {
  return Catch([&] {
    limits::kHeaderBytes.Check(text.size());
    Lexer lexer(text);
    size_t values = 0;
    Graph graph = Parser(lexer, 0, values).Parse();
    lexer.Expect(Token::Kind::kEnd, "the end of the text");
    return graph;
  });
}

}  // namespace isotrace
