#include "isotrace/tests/fuzz/targets.h"

#include <algorithm>

#include "isotrace/formats/npy.h"
#include "isotrace/formats/onnx.h"
#include "isotrace/formats/pt2.h"
#include "isotrace/formats/pt2/expression.h"
#include "isotrace/formats/safetensors.h"
#include "isotrace/formats/saved_program.h"
#include "isotrace/ir/parser.h"
#include "isotrace/ir/text/size_parser.h"
#include "isotrace/tests/formats/exported.h"
#include "isotrace/tests/fuzz/exercise.h"
#include "isotrace/tests/fuzz/mutations.h"
#include "isotrace/tests/fuzz/onnx.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/run_limits.h"
#include "isotrace/tracer/trace.h"

namespace isotrace::fuzz {
namespace {

// A short file can ask for a million pieces, which takes long but can be stopped.
RunLimits ReadingLimits() {
  return {.memory_bytes = 4 << 20, .deadline = absl::Now() + absl::Seconds(1)};
}

template <typename Load>
auto LoadFrom(std::string_view bytes, const Load& load) {
  const LimitScope scope(ReadingLimits());
  return load(exported::WriteFile("input", bytes));
}

// What was read must be written, and read again, as it is.
void ExpectTextParsesBack(const Graph& graph) {
  const std::string text = graph.ToString();
  const absl::Status status = ParseGraph(text).status();
  if (status.ok() || absl::IsDeadlineExceeded(status)) return;
  throw Finding{absl::StrCat(text, "does not parse: ", status.message())};
}

bool RunGraphText(std::string_view text) {
  const LimitScope scope(ReadingLimits());
  absl::StatusOr<Graph> graph = ParseGraph(text);
  if (!Accepted(graph.status())) return false;
  ExpectTextParsesBack(*graph);
  graph->ToTable();
  graph->LiftCaptures();
  const absl::StatusOr<Program> program = Program::FromGraph(*std::move(graph));
  if (Accepted(program.status())) Exercise(*program);
  return true;
}

// The simplified form must have the value that plain arithmetic gives.
void CheckSimplified(absl::FunctionRef<SymInt(const SymInt& a, const SymInt& b)> read) {
  const Symbol a("a"), b("b", Range::All());
  const absl::StatusOr<SymInt> size = Catch([&] { return read(a, b); });
  if (!Accepted(size.status())) return;
  for (const auto& values : {std::pair{0, -3}, {1, 1}, {7, -1}, {12, 5}, {100, 0}}) {
    const auto plain = Catch([&] { return read(values.first, values.second); });
    const auto simplified = Catch([&] {
      return size->Substitute(
          [&](const Symbol& s) { return s == a ? values.first : values.second; });
    });
    if (plain.ok() && simplified.ok() &&
        (!plain->Is(*simplified) ||
         !size->range().Contains(std::max(plain->value(), -INT64_MAX)))) {
      throw Finding{absl::StrCat(*size, " in ", size->range(), " is ", *simplified, ", not ",
                                 *plain, ", at ", values.first, " and ", values.second)};
    }
  }
}

// The input goes to the reader of our sizes and to that of an archive's.
bool RunSizeExpression(std::string_view text) {
  bool accepted = false;
  CheckSimplified([&](const SymInt& a, const SymInt& b) {
    Lexer lexer(text);
    const auto resolve = [&](const Token& name) { return name.text == "a" ? a : b; };
    SymInt size = SizeParser(lexer, resolve).ParseSize();
    lexer.Expect(Token::Kind::kEnd, "the end");
    return size;
  });
  CheckSimplified([&](const SymInt& a, const SymInt& b) {
    const auto lookup = [&](const pt2::Path& path) -> pt2::Number {
      return path[0] == "a" ? a : b;
    };
    const pt2::Number number = pt2::Evaluate(text, pt2::Arithmetic::kExact, lookup);
    if (number.is_float()) Fail("it is no size");
    accepted = true;
    return number.integer();
  });
  return RunGraphText(absl::StrCat("graph { input x: f32[a] input y: i64[b] z = arange(", text,
                                   ", dtype=i64) w = slice(x, 0, ", text,
                                   ", none, 2) return (z, w) }")) ||
         accepted;
}

bool RunImported(const absl::StatusOr<Program>& program) {
  if (!Accepted(program.status())) return false;
  const LimitScope scope(ReadingLimits());
  ExpectTextParsesBack(program->graph());
  Exercise(*program);
  return true;
}

bool RunPt2(std::string_view bytes) {
  return RunImported(LoadFrom(bytes, [](const std::string& path) { return LoadPt2(path); }));
}

bool RunOnnx(std::string_view bytes) {
  return RunImported(LoadFrom(bytes, [](const std::string& path) { return LoadOnnx(path); }));
}

bool RunSavedProgram(std::string_view bytes) {
  ModelState state;
  const auto program = LoadFrom(bytes, [&](const std::string& path) {
    return Load(path, &state, {.map = bytes.size() % 2 == 0});
  });
  if (!Accepted(program.status())) return false;
  Exercise(*program);
  return true;
}

void ExerciseTensor(const Tensor& tensor) {
  tensor.ToString();
  const auto read = [&] { return std::vector{amax(tensor), tensor * 2, flip(tensor, -1)}; };
  const absl::StatusOr<Program> program = Trace({.mode = TraceMode::kFake}, read);
  if (Accepted(program.status())) Exercise(*program);
}

bool RunSafetensors(std::string_view bytes) {
  const absl::StatusOr<Safetensors> file = LoadFrom(bytes, LoadSafetensors);
  if (!Accepted(file.status())) return false;
  for (const auto& [name, tensor] : file->tensors) ExerciseTensor(tensor);
  return true;
}

bool RunNpy(std::string_view bytes) {
  const absl::StatusOr<Tensor> tensor = LoadFrom(bytes, LoadNpy);
  if (Accepted(tensor.status())) ExerciseTensor(*tensor);
  return tensor.ok();
}

constexpr Target kTargets[] = {
    {"graph_text", RunGraphText, MutateGraphText},
    {"size_expression", RunSizeExpression, MutateWords},
    {"pt2", RunPt2, MutatePt2},
    {"onnx", RunOnnx, MutateOnnx},
    {"safetensors", RunSafetensors, MutateSafetensors},
    {"npy", RunNpy, MutateNpy},
    {"saved_program", RunSavedProgram, MutateSavedProgram},
};

}  // namespace

absl::Span<const Target> Targets() { return kTargets; }

}  // namespace isotrace::fuzz
