// Loading, describing and compiling.
#include "isotrace/formats/model/model.h"

#include <algorithm>
#include <cstring>
#include <deque>
#include <string>
#include <utility>
#include <vector>

#include "isotrace/bindings/c/boundary.h"
#include "isotrace/bindings/c/objects.h"
#include "isotrace/formats/saved_program.h"

namespace isotrace::c {
namespace {

static_assert(ISOTRACE_F32 == static_cast<int>(DType::kFloat32) &&
              ISOTRACE_U64 == static_cast<int>(DType::kUInt64));

// An isotrace_value_info with what it points to.
class Description {
 public:
  Description(std::string name, const Type& type) : name_(std::move(name)) {
    for (const SymInt& size : type.shape()) {
      sizes_.push_back(size.is_constant() ? size.value() : -1);
      texts_.push_back(size.ToString());
    }
    for (const std::string& text : texts_) pointers_.push_back(text.c_str());
    info_ = {name_.c_str(), static_cast<int32_t>(type.dtype()), static_cast<int32_t>(type.rank()),
             sizes_.data(), pointers_.data()};
  }
  Description(const Description&) = delete;
  Description& operator=(const Description&) = delete;

  const isotrace_value_info* info() const { return &info_; }

 private:
  std::string name_;
  std::vector<int64_t> sizes_;
  std::vector<std::string> texts_;
  std::vector<const char*> pointers_;
  isotrace_value_info info_;
};

formats::ModelOptions OptionsFor(const char* program) {
  return {.native_complex = true, .program = program == nullptr ? "" : program};
}

CompileOptions Convert(const isotrace_compile_options* given) {
  if (given == nullptr) return {};
  isotrace_compile_options options = {};
  if (given->size < sizeof options)
    Fail("set `size` of the options to sizeof(isotrace_compile_options)");
  const auto* const bytes = reinterpret_cast<const char*>(given);
  if (std::any_of(bytes + sizeof options, bytes + given->size,
                  [](char byte) { return byte != 0; })) {
    FailWith(absl::StatusCode::kUnimplemented,
             "an option of a later release is set; this library has ABI version ",
             ISOTRACE_ABI_VERSION);
  }
  std::memcpy(&options, given, sizeof options);
  if (options.compute < 0 || options.compute > ISOTRACE_COMPUTE_INT8)
    Fail("`compute` is ", options.compute, ", which is no ISOTRACE_COMPUTE_ value");
  if (options.weights < 0 || options.weights > ISOTRACE_WEIGHTS_INT4)
    Fail("`weights` is ", options.weights, ", which is no ISOTRACE_WEIGHTS_ value");
  if (options.cached_plans < 0) Fail("`cached_plans` is negative");
  CompileOptions result = {
      .threads = options.threads,
      .compute = static_cast<CompileOptions::Compute>(options.compute),
      .weights = static_cast<CompileOptions::Weights>(options.weights),
      .spill_folder = options.spill_folder == nullptr ? "" : options.spill_folder};
  if (options.cached_plans > 0) result.cached_plans = options.cached_plans;
  return result;
}

}  // namespace
}  // namespace isotrace::c

using isotrace::c::Guarded;
using isotrace::c::Required;

struct isotrace_model {
  explicit isotrace_model(isotrace::formats::Model loaded) : model(std::move(loaded)) {
    const isotrace::Graph& graph = model.program.graph();
    const isotrace::ModelState& state = model.state;
    const std::vector<std::string> input_names = model.InputNames();
    for (size_t i = 0; i < input_names.size(); ++i) {
      if (!state.buffers.contains(input_names[i]))
        inputs.emplace_back(input_names[i], graph.placeholders()[i]->type());
    }
    const std::vector<std::string> names = model.OutputNames();
    const size_t after_buffers = names.size() - state.changed_inputs.size();
    for (size_t i = 0; i < names.size(); ++i) {
      if (i + state.buffers.size() < after_buffers || i >= after_buffers)
        outputs.emplace_back(names[i], graph.output()->input(i)->type());
    }
  }

  isotrace::formats::Model model;
  std::deque<isotrace::c::Description> inputs, outputs;
};

isotrace_error* isotrace_model_load(const char* path, const char* program, isotrace_model** model) {
  return Guarded([&] {
    isotrace_model*& result = Required(model, "model");
    result = new isotrace_model(
        isotrace::formats::LoadModel(&Required(path, "path"), isotrace::c::OptionsFor(program)));
  });
}

isotrace_error* isotrace_model_load_bytes(const void* data, size_t bytes, const char* program,
                                          isotrace_model** model) {
  return Guarded([&] {
    isotrace_model*& result = Required(model, "model");
    const std::string_view content(&Required(static_cast<const char*>(data), "data"), bytes);
    result = new isotrace_model(
        ReadModel(isotrace::formats::CopyBytes(content), isotrace::c::OptionsFor(program)));
  });
}

isotrace_error* isotrace_model_save(const isotrace_model* model, const char* path) {
  return Guarded([&] {
    const isotrace::formats::Model& saved = Required(model, "model").model;
    isotrace::ThrowIfError(Save(&Required(path, "path"), saved.program, saved.state));
  });
}

void isotrace_model_free(isotrace_model* model) { delete model; }

size_t isotrace_model_input_count(const isotrace_model* model) {
  return model == nullptr ? 0 : model->inputs.size();
}

size_t isotrace_model_output_count(const isotrace_model* model) {
  return model == nullptr ? 0 : model->outputs.size();
}

const isotrace_value_info* isotrace_model_input(const isotrace_model* model, size_t index) {
  return index < isotrace_model_input_count(model) ? model->inputs[index].info() : nullptr;
}

const isotrace_value_info* isotrace_model_output(const isotrace_model* model, size_t index) {
  return index < isotrace_model_output_count(model) ? model->outputs[index].info() : nullptr;
}

isotrace_error* isotrace_compile(const isotrace_model* model,
                                 const isotrace_compile_options* options,
                                 isotrace_executable** executable) {
  return Guarded([&] {
    isotrace_executable*& result = Required(executable, "executable");
    const isotrace::formats::Model& source = Required(model, "model").model;
    result = new isotrace_executable{
        isotrace::ValueOrThrow(Compile(source.program, isotrace::c::Convert(options))),
        source.state};
  });
}

void isotrace_executable_free(isotrace_executable* executable) { delete executable; }
