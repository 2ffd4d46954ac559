#include "isotrace/formats/saved_program.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "isotrace/formats/io/file.h"
#include "isotrace/formats/io/saved_fields.h"
#include "isotrace/formats/io/stored_tensor.h"
#include "isotrace/formats/io/text.h"
#include "isotrace/formats/safetensors/file.h"
#include "isotrace/formats/saved/checksums.h"
#include "isotrace/formats/saved/interface.h"
#include "isotrace/formats/saved/reader.h"
#include "isotrace/ir/error.h"
#include "isotrace/ir/parser.h"
#include "isotrace/tracer/interpreter.h"
#include "isotrace/tracer/level.h"

namespace isotrace {
namespace {

using formats::DescribeTensor;
using formats::Quoted;
using formats::SafetensorsIndex;
using formats::SavedInterface;
using NamedTensors = std::map<std::string, Tensor>;

// Version 2 adds packed weights, and only a file that has some needs it.
constexpr int kVersion = 2;
// No name in a graph has a space.
constexpr std::string_view kPacked = "packed ";

struct Content {
  Program program;
  ModelState state;
};

[[noreturn]] void FailAsDamaged(std::string_view reason) {
  FailWith(absl::StatusCode::kDataLoss, "the file is damaged: ", reason, "; copy or save it again");
}

const std::string& Field(const SafetensorsIndex& index, const char* name) {
  const auto found = index.metadata.find(name);
  if (found == index.metadata.end()) Fail("the metadata has no ", name);
  return found->second;
}

// Whether `value` can be an argument for `type`, as far as that shows without the other arguments.
bool Fits(const Tensor& value, const Type& type) {
  if (!type.is_tensor() || type.dtype() != value.dtype() || type.rank() != value.dim())
    return false;
  for (int64_t dim = 0; dim < type.rank(); ++dim) {
    if (type.size(dim).is_constant() && !type.size(dim).Is(value.size(dim))) return false;
  }
  return true;
}

void CheckCounts(const Graph& graph, const SavedInterface& interface) {
  const size_t inputs = graph.placeholders().size(), results = graph.output()->inputs().size();
  if (const size_t leaves = interface.arguments.LeafCount(); leaves != inputs) {
    Fail("the graph has ", inputs, " inputs, but the structure of its arguments has ", leaves);
  }
  if (const size_t leaves = interface.results.LeafCount(); leaves != results) {
    Fail("the graph has ", results, " results, but their structure has ", leaves);
  }
  const size_t changed = interface.buffers.size() + interface.changed_inputs.size();
  if (changed > results) {
    Fail("the state needs ", changed, " new values, but the graph has ", results, " results");
  }
}

// A complex tensor is stored as pairs, since safetensors has only one complex dtype.
Tensor AsStored(const Tensor& value) {
  if (!IsComplex(value.dtype())) return value;
  Shape shape = value.shape();
  shape.push_back(2);
  return value.WithType({RealDType(value.dtype()), shape});
}

Tensor FromStored(const Tensor& value, DType dtype) {
  const bool holds_pairs =
      value.dtype() == RealDType(dtype) && value.dim() > 0 && value.size(-1).Is(2);
  if (!IsComplex(dtype) || !holds_pairs) return value;
  return value.WithType({dtype, Shape(value.shape().begin(), value.shape().end() - 1)});
}

// Hands out a file's tensors by name, and notices those that nothing asks for.
class TensorSupply {
 public:
  TensorSupply(NamedTensors stored, const SavedInterface& interface) : unused_(stored) {
    for (const auto& [name, original] : interface.tied) {
      const auto found = stored.find(original);
      if (found == stored.end()) {
        Fail(DescribeTensor(name), " is tied to ", Quoted(original), ", which is not stored");
      }
      if (!unused_.emplace(name, found->second).second) {
        Fail(DescribeTensor(name), " is both stored and tied");
      }
    }
  }

  Tensor Take(const Node& input) {
    const auto entry = unused_.extract(input.name());
    if (entry.empty()) Fail("the file has no ", DescribeTensor(input.name()));
    Tensor value = FromStored(entry.mapped(), input.type().dtype());
    if (!Fits(value, input.type()))
      Fail(DescribeTensor(input.name()), " must be ", input.type(), ", but is ", value.type());
    return value;
  }

  void CheckAllTaken() const {
    if (!unused_.empty())
      Fail("the program has no use for ", DescribeTensor(unused_.begin()->first));
  }

 private:
  NamedTensors unused_;
};

ModelState AssembleState(const Graph& graph, const SavedInterface& interface,
                         TensorSupply& tensors) {
  std::map<std::string, const Node*> inputs;
  for (const Node* input : graph.placeholders()) inputs[input->name()] = input;
  std::set<std::string_view> seen;
  const auto find = [&](const std::string& name) -> const Node& {
    const auto found = inputs.find(name);
    if (found == inputs.end() || !found->second->type().is_tensor()) {
      Fail("the state names ", Quoted(name), ", which is no tensor input of the program");
    }
    if (!seen.insert(name).second) Fail("the state names ", Quoted(name), " twice");
    return *found->second;
  };
  ModelState state = {.changed_inputs = interface.changed_inputs};
  for (const std::string& name : interface.buffers) state.buffers[name] = tensors.Take(find(name));
  for (const std::string& name : interface.changed_inputs) find(name);
  return state;
}

void RequireStaticTensor(const Node& capture) {
  if (!capture.type().is_tensor() || !capture.type().is_static()) {
    Fail("the capture ", capture.name(), " is ", capture.type(),
         ", but only a tensor of fixed shape can be saved; make it an argument");
  }
}

// The program that a file's metadata and tensors describe. Throws unless they fit each other.
Content Assemble(const SafetensorsIndex& index, NamedTensors stored) {
  SavedInterface interface = SavedInterface::FromJson(Field(index, formats::kInterfaceField));
  const std::string& text = Field(index, formats::kGraphField);
  Graph graph = ValueOrThrow(
      formats::CatchForFile("its graph", [&] { return ValueOrThrow(ParseGraph(text)); }));
  CheckCounts(graph, interface);

  internal::WeightTable table = {std::move(interface.names)};
  while (Field(index, formats::kVersionField) != "1") {
    const auto packed = stored.lower_bound(std::string(kPacked));
    if (packed == stored.end() || !packed->first.starts_with(kPacked)) break;
    table.packed[packed->first.substr(kPacked.size())] = packed->second;
    stored.erase(packed);
  }
  TensorSupply tensors(std::move(stored), interface);
  for (Node* capture : graph.captures()) {
    RequireStaticTensor(*capture);
    graph.SetPayload(capture, tensors.Take(*capture));
  }
  ModelState state = AssembleState(graph, interface, tensors);
  tensors.CheckAllTaken();
  return {Program(std::move(graph), std::move(interface.arguments), std::move(interface.results),
                  std::move(table)),
          std::move(state)};
}

// The tensors to write. Each that is the same memory as an earlier one goes to `tied` instead.
NamedTensors TensorsToStore(const Graph& graph, const ModelState& state,
                            std::map<std::string, std::string>& tied) {
  NamedTensors stored;
  std::map<std::pair<const void*, std::string>, std::string> names;
  const auto add = [&](const std::string& name, const Tensor& given) {
    // What a finished trace or transform left behind is an ordinary value.
    const Tensor& value = given.has_data() ? Revive(given) : given;
    formats::RequirePlainData(DescribeTensor(name), value);
    const auto [first, is_new] = names.try_emplace({value.data(), value.type().ToString()}, name);
    if (is_new) {
      stored[name] = AsStored(value);
    } else {
      tied[name] = first->second;
    }
  };
  for (const Node* capture : graph.captures()) {
    RequireStaticTensor(*capture);
    add(capture->name(), CapturedValue(*capture));
  }
  for (const auto& [name, value] : state.buffers) add(name, value);
  return stored;
}

// The version comes first, since a newer one may differ in all else.
void CheckHeader(std::string_view file) {
  const std::string_view header = formats::RawHeader(file);
  int version = 0;
  const std::optional<std::string_view> stated =
      formats::FindRawField(header, formats::kVersionField);
  if (stated && absl::SimpleAtoi(*stated, &version) && version > kVersion) {
    FailWith(absl::StatusCode::kUnimplemented, "it is a saved program of version ", version,
             ", and this isotrace reads only up to version ", kVersion, "; use a newer isotrace");
  }
  if (!formats::IsSavedProgram(file)) {
    const std::string_view text = formats::SafetensorsHeaderText(file, "a saved program");
    if (!absl::StripTrailingAsciiWhitespace(text).ends_with('}')) {
      FailAsDamaged("its header does not end where it should");
    }
    Fail(
        "not a saved program: it is a safetensors file, which holds tensors but no graph; read it "
        "with LoadSafetensors");
  }
  if (header.size() == file.size() && !absl::StripTrailingAsciiWhitespace(header).ends_with('}')) {
    FailWith(absl::StatusCode::kDataLoss, "the file is cut off: it ends within its header");
  }
  if (!formats::HeaderIsIntact(header)) FailAsDamaged("its header does not match its checksum");
  if (version < 1 || stated != absl::StrCat(version))
    Fail("it has no valid ", formats::kVersionField);
}

// Rough shares of a load's time: copying, then the checksum, and the rest for the graph.
double CopyingShare(const LoadOptions& options) { return options.map ? 0 : 0.6; }
constexpr double kCheckedShare = 0.9;

auto Between(const LoadOptions& options, double start, double end) {
  return [&options, start, end](double fraction) {
    if (options.on_progress) options.on_progress(std::lerp(start, end, fraction));
  };
}

}  // namespace

absl::Status Save(const std::string& path, const Program& program, const ModelState& state) {
  return formats::CatchForFile(path, [&] {
    SavedInterface interface = {.arguments = program.argument_structure(),
                                .results = program.result_structure(),
                                .changed_inputs = state.changed_inputs};
    for (const auto& [name, value] : state.buffers) interface.buffers.push_back(name);
    const internal::WeightTable& table = program.weight_table();
    interface.names = table.names;
    if (interface.names)
      std::erase_if(*interface.names, [](const auto& name) { return name.second.input.empty(); });
    NamedTensors stored = TensorsToStore(program.graph(), state, interface.tied);
    for (const auto& [key, bytes] : table.packed) stored[absl::StrCat(kPacked, key)] = bytes;
    SafetensorsIndex index = {
        .metadata = {{formats::kVersionField, table.packed.empty() ? "1" : "2"},
                     {formats::kGraphField, program.ToString()},
                     {formats::kInterfaceField, interface.ToJson()}}};
    // Load's own checks, so that no good file is replaced with one that cannot load.
    Assemble(index, stored);

    for (const auto& [name, value] : stored) index.entries.push_back(formats::ToEntry(name, value));
    formats::SortForAlignment(index);
    // Kernels need them on cache lines, and each is a whole number of those.
    std::ranges::stable_partition(index.entries, [](const SafetensorsIndex::Entry& entry) {
      return entry.name.starts_with(kPacked);
    });
    std::vector<std::string_view> data;
    for (const SafetensorsIndex::Entry& entry : index.entries) data.push_back(entry.data);
    index.metadata[formats::kDataChecksumField] = formats::Checksum(data);
    index.metadata[formats::kHeaderChecksumField] = formats::kBlankChecksum;
    std::string header = formats::SafetensorsHeader(index);
    formats::StampHeaderChecksum(header);
    formats::WriteEntries(path, header, index);
  });
}

Program formats::ReadSaved(const MappedFile& file, ModelState* state, const LoadOptions& options) {
  CheckHeader(file.bytes);
  const SafetensorsIndex index = ParseSafetensors(file.bytes);
  const std::string& expected = Field(index, kDataChecksumField);
  const std::string_view data = file.bytes.substr(RawHeader(file.bytes).size());
  if (options.check_weights &&
      Checksum({data}, Between(options, CopyingShare(options), kCheckedShare)) != expected) {
    FailAsDamaged("its weights do not match their checksum");
  }
  Content content = Assemble(index, ReadEntries(index, file));
  if (options.on_progress) options.on_progress(1);
  if (state != nullptr) *state = std::move(content.state);
  return content.program;
}

absl::StatusOr<Program> Load(const std::string& path, ModelState* state,
                             const LoadOptions& options) {
  return formats::CatchForFile(path, [&] {
    return formats::ReadSaved(
        options.map ? formats::MapFile(path)
                    : formats::CopyFile(path, Between(options, 0, CopyingShare(options))),
        state, options);
  });
}

}  // namespace isotrace
