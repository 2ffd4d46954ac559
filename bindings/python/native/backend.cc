// What the torch.compile back end needs beyond the public interface.
#include <algorithm>
#include <cstring>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/hash/hash.h"
#include "isotrace/bindings/python/native/executables.h"
#include "isotrace/bindings/python/native/interrupt.h"
#include "isotrace/bindings/python/native/trees.h"
#include "isotrace/formats/aten/binding.h"
#include "isotrace/tracer/capture/stages.h"
#include "isotrace/tracer/generator.h"
#include "isotrace/tracer/mode_stack.h"
#include "nanobind/stl/string.h"
#include "nanobind/stl/vector.h"

namespace isotrace::python {
namespace {

// A part of an FX graph. It takes and gives flat lists, and its last inputs may be constants.
class Part {
 public:
  Part(const formats::Model& model, std::vector<Tensor> constants, const nb::dict& given)
      : constants_(std::move(constants)) {
    const CompileOptions options = ToCompileOptions(given);
    Interruptibly([&] {
      executable_ = ValueOrThrow(
          Compile(ValueOrThrow(model.program.Edit([&](Graph& graph) { Freeze(graph); })), options));
    });
  }

  nb::list Run(const nb::list& given) {
    std::vector<Tensor> inputs, results;
    inputs.reserve(given.size() + constants_.size());
    for (const nb::handle input : given) {
      const std::optional<Array> array =
          PyLong_Check(input.ptr()) ? std::nullopt : ReadArray(input, MemoryForCall());
      inputs.push_back(array ? array->tensor : ToOperand(input));
    }
    inputs.insert(inputs.end(), constants_.begin(), constants_.end());
    // Random numbers follow torch.manual_seed.
    const uint64_t seed =
        executable_->program().graph().draws() ? nb::cast<uint64_t>(Interop("torch_seed")()) : 0;
    etiquette_.Before();
    Interruptibly([&] {
      // PyTorch takes only plain results, so no trace of ours may see the call.
      const Isolation isolation(Isolation::Keep::kNothing);
      Generator generator(seed);
      const GeneratorScope scope(generator);
      results = ValueOrThrow(executable_->Run(inputs));
    });
    etiquette_.After();
    nb::list outputs;
    for (Tensor& result : results) outputs.append(ToPython(std::move(result), Family::kTorch));
    return outputs;
  }

  // Of a few evenly spread words of each constant, whose memory is PyTorch's.
  size_t SampleHash() const {
    constexpr size_t kSamples = 8;
    std::vector<uint64_t> words;
    words.reserve(kSamples * constants_.size());
    for (const Tensor& constant : constants_) {
      const size_t bytes = ByteCount(constant.type()), width = std::min(bytes, sizeof(uint64_t));
      const auto* const data = static_cast<const char*>(constant.data());
      for (size_t i = 0; i < kSamples && width > 0; ++i)
        std::memcpy(&words.emplace_back(), data + (bytes - width) * i / (kSamples - 1), width);
    }
    return absl::HashOf(words);
  }

 private:
  // The placeholders stay, since sizes may be read from them.
  void Freeze(Graph& graph) const {
    const std::vector<Node*> inputs = graph.placeholders();
    for (size_t i = 0; i < constants_.size(); ++i) {
      Node* const input = inputs.at(inputs.size() - constants_.size() + i);
      if (!input->users().empty())
        graph.ReplaceAllUses(input, graph.AddCapture("weight", input->type(), constants_[i]));
    }
  }

  std::vector<Tensor> constants_;
  std::optional<Executable> executable_;
  TorchEtiquette etiquette_;
};

}  // namespace

void BindBackend(nb::module_& module) {
  nb::class_<Part>(module, "Part")
      .def(nb::init<const formats::Model&, std::vector<Tensor>, const nb::dict&>())
      .def("run", &Part::Run)
      .def("sample_hash", &Part::SampleHash);
  module.def("has_overload",
             [](const std::string& name) { return aten::FindOverload(name).exists(); });
  module.def("stages",
             [](const std::vector<bool>& supported, const std::vector<std::vector<size_t>>& uses) {
               internal::Stages stages(supported.size());
               std::vector<size_t> result;
               for (size_t call = 0; call < supported.size(); ++call)
                 result.push_back(stages.Place(call, supported[call], uses.at(call)));
               return result;
             });
}

}  // namespace isotrace::python
