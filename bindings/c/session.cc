// Running, on the caller's memory or through DLPack.
#include <algorithm>
#include <cstring>
#include <memory>
#include <mutex>
#include <stop_token>
#include <tuple>
#include <utility>
#include <vector>

#include "dlpack/dlpack.h"
#include "isotrace/bindings/c/boundary.h"
#include "isotrace/bindings/c/objects.h"
#include "isotrace/formats/dlpack.h"
#include "isotrace/runtime/runner.h"

namespace isotrace::c {
namespace {

Tensor Borrow(const isotrace_tensor& given) {
  if (given.dtype < 0 || given.dtype > ISOTRACE_U64) Fail(given.dtype, " is no dtype");
  if (given.rank < 0 || given.rank > 64) Fail("the rank is ", given.rank);
  if (given.rank > 0) Required(given.sizes, "sizes");
  const Type type(static_cast<DType>(given.dtype), Shape(given.sizes, given.sizes + given.rank));
  if (ByteCount(type) == 0) return Tensor::Uninitialized(type);
  // An output of the run before has 0.
  if (given.bytes != 0 && given.bytes < ByteCount(type))
    Fail(type, " needs ", ByteCount(type), " bytes, but `bytes` is ", given.bytes);
  return Tensor::Borrow(type.dtype(), type.shape(),
                        &Required(static_cast<const char*>(given.data), "data"));
}

Tensor Borrow(DLManagedTensorVersioned* given) {
  auto lent = std::make_unique<DLManagedTensorVersioned>(Required(given, "the tensor"));
  lent->deleter = [](DLManagedTensorVersioned* self) { delete self; };
  const Tensor tensor = ValueOrThrow(FromDLPack(lent.get()));
  std::ignore = lent.release();
  return tensor;
}

// C has tensors alone.
Tensor AsTensor(const Tensor& result) {
  if (!result.type().is_number()) return result;
  const Scalar& number = result.type().number();
  if (IsFloating(number.dtype())) return Tensor::FromVector<double>({number.ToDouble()}, {});
  const int64_t value = number.integer().value();
  return number.dtype() == DType::kBool ? Tensor::FromVector<bool>({value != 0}, {})
                                        : Tensor::FromVector<int64_t>({value}, {});
}

}  // namespace

class Session {
 public:
  explicit Session(const isotrace_executable& source)
      : executable_(source.executable),
        runner_(ValueOrThrow(Runner::Create(executable_, source.state.buffers))),
        stateful_(!source.state.buffers.empty()) {
    const Graph& graph = executable_.program().graph();
    for (const Node* input : graph.placeholders()) {
      if (!source.state.buffers.contains(input->name())) inputs_.push_back(input);
    }
    const Nodes& results = graph.output()->inputs();
    output_count_ = results.size() - source.state.buffers.size();
    own_outputs_ = output_count_ - source.state.changed_inputs.size();
    gives_numbers_ =
        std::ranges::any_of(results, [](const Node* result) { return result->type().is_number(); });
  }

  void Reset() { runner_.Reset(); }

  void SetLimits(size_t memory_bytes, double seconds) {
    if (!(seconds >= 0)) Fail("`seconds` is ", seconds);
    memory_bytes_ = memory_bytes == 0 ? SIZE_MAX : memory_bytes;
    time_ = seconds == 0 ? absl::InfiniteDuration() : absl::Seconds(seconds);
  }

  void SetCancelled(bool cancelled) {
    const std::scoped_lock lock(mutex_);
    if (cancelled) {
      stop_.request_stop();
    } else if (stop_.stop_requested()) {
      stop_ = {};
    }
  }

  void Run(absl::Span<const isotrace_tensor> given, absl::Span<isotrace_tensor> outputs) {
    const std::vector<Tensor> inputs = Inputs(given, outputs.size());
    std::vector<OutputBuffer> buffers;
    for (const isotrace_tensor& output : outputs) {
      if (output.bytes > 0)
        buffers.push_back(
            {&Required(static_cast<char*>(output.data), "an output's data"), output.bytes});
    }
    const bool in_place = buffers.size() == outputs.size() && !stateful_ && !gives_numbers_;
    if (stateful_ && !buffers.empty()) CheckRoomBeforehand(inputs, outputs);
    std::vector<Tensor> results =
        ValueOrThrow(in_place ? executable_.RunIntoBuffers(inputs, buffers, Limits())
                              : runner_.Run(inputs, Limits()));
    for (size_t i = 0; i < results.size(); ++i)
      CheckRoom(i, (results[i] = AsTensor(results[i])).type(), outputs[i]);

    std::vector<std::vector<int64_t>> sizes(results.size());
    for (size_t i = 0; i < results.size(); ++i) {
      const Tensor& result = results[i];
      isotrace_tensor& output = outputs[i];
      for (const SymInt& size : result.shape()) sizes[i].push_back(size.value());
      if (output.bytes == 0) {
        output.data = result.mutable_data();
      } else if (!in_place) {
        std::memcpy(output.data, result.data(), ByteCount(result.type()));
      }
      output.dtype = static_cast<int32_t>(result.dtype());
      output.rank = static_cast<int32_t>(result.dim());
      output.sizes = sizes[i].data();
    }
    results_ = std::move(results);
    sizes_ = std::move(sizes);
  }

  void Run(absl::Span<DLManagedTensorVersioned* const> given,
           absl::Span<DLManagedTensorVersioned*> outputs) {
    const std::vector<Tensor> held = Inputs(given, outputs.size());
    // The runtime lets neither a result nor the state refer to what is borrowed.
    std::vector<Tensor> inputs = held;
    for (Tensor& input : inputs) {
      if (input.type().is_tensor() && !input.numel().Is(0))
        input = Tensor::Borrow(input.dtype(), input.shape(), input.data());
    }
    const auto release = [](DLManagedTensorVersioned* managed) { managed->deleter(managed); };
    std::vector<std::unique_ptr<DLManagedTensorVersioned, decltype(release)>> made;
    made.reserve(outputs.size());
    for (const Tensor& result : ValueOrThrow(runner_.Run(inputs, Limits())))
      made.emplace_back(ValueOrThrow(ToDLPack(AsTensor(result))));
    for (size_t i = 0; i < made.size(); ++i) outputs[i] = made[i].release();
  }

 private:
  template <typename Given>
  std::vector<Tensor> Inputs(absl::Span<const Given> given, size_t output_count) const {
    if (given.size() != inputs_.size() || output_count != output_count_) {
      Fail("the model has ", inputs_.size(), " inputs and ", output_count_,
           " outputs, but the call has ", given.size(), " and ", output_count);
    }
    std::vector<Tensor> inputs;
    for (size_t i = 0; i < given.size(); ++i) {
      const absl::StatusOr<Tensor> input = Catch([&] { return Borrow(given[i]); });
      if (!input.ok())
        FailWith(input.status().code(), "the input ", inputs_[i]->name(), ": ",
                 input.status().message());
      const bool is_number =
          inputs_[i]->type().is_number() && input->dim() == 0 && !IsComplex(input->dtype());
      inputs.push_back(is_number ? Tensor::Number(input->ElementAt(0)) : *input);
    }
    return inputs;
  }

  static void CheckRoom(size_t index, const Type& type, const isotrace_tensor& output) {
    if (output.bytes != 0 && output.bytes < ByteCount(type)) {
      Fail("output ", index, " is ", type, ", which needs ", ByteCount(type), " bytes, but it has ",
           output.bytes);
    }
  }

  // Afterwards, the state would have moved on. A copy of the runner would cost a copy of its
  // caches.
  void CheckRoomBeforehand(const std::vector<Tensor>& inputs,
                           absl::Span<const isotrace_tensor> outputs) const {
    const auto value_of = [&](const Symbol& symbol) -> SymInt {
      for (size_t i = 0; i < inputs.size(); ++i) {
        const Type &wanted = inputs_[i]->type(), &given = inputs[i].type();
        if (wanted.is_number() && given.is_number() && wanted.number().integer().Is(symbol))
          return given.number().integer();
        for (int64_t dim = 0; dim < std::min(wanted.rank(), given.rank()); ++dim) {
          if (wanted.size(dim).Is(symbol)) return given.size(dim);
        }
      }
      Fail(
          "the model has state, and the size of an output depends on data; leave `bytes` of that "
          "output at 0");
    };
    const Nodes& results = executable_.program().graph().output()->inputs();
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (outputs[i].bytes == 0) continue;
      const Type& type =
          results[i < own_outputs_ ? i : results.size() - (outputs.size() - i)]->type();
      CheckRoom(i, type.is_number() ? Type(type.dtype(), {}) : type.Substitute(value_of),
                outputs[i]);
    }
  }

  RunLimits Limits() {
    const std::scoped_lock lock(mutex_);
    return {memory_bytes_,
            time_ == absl::InfiniteDuration() ? absl::InfiniteFuture() : absl::Now() + time_,
            stop_.get_token()};
  }

  Executable executable_;
  Runner runner_;
  bool stateful_, gives_numbers_;
  std::vector<const Node*> inputs_;
  size_t output_count_, own_outputs_;
  size_t memory_bytes_ = SIZE_MAX;
  absl::Duration time_ = absl::InfiniteDuration();
  std::mutex mutex_;  // For the stop source.
  std::stop_source stop_;
  // What the latest outputs point to.
  std::vector<Tensor> results_;
  std::vector<std::vector<int64_t>> sizes_;
};

template <typename T>
static absl::Span<T> SpanOf(T* first, size_t count, const char* name) {
  return {count == 0 ? first : &Required(first, name), count};
}

}  // namespace isotrace::c

using isotrace::c::Guarded;
using isotrace::c::Required;
using isotrace::c::SpanOf;

struct isotrace_session : isotrace::c::Session {
  using Session::Session;
};

isotrace_error* isotrace_session_create(const isotrace_executable* executable,
                                        isotrace_session** session) {
  return Guarded([&] {
    isotrace_session*& result = Required(session, "session");
    result = new isotrace_session(Required(executable, "executable"));
  });
}

void isotrace_session_free(isotrace_session* session) { delete session; }

isotrace_error* isotrace_session_reset(isotrace_session* session) {
  return Guarded([&] { Required(session, "session").Reset(); });
}

isotrace_error* isotrace_session_set_limits(isotrace_session* session, size_t memory_bytes,
                                            double seconds) {
  return Guarded([&] { Required(session, "session").SetLimits(memory_bytes, seconds); });
}

isotrace_error* isotrace_session_set_cancelled(isotrace_session* session, int cancelled) {
  return Guarded([&] { Required(session, "session").SetCancelled(cancelled != 0); });
}

isotrace_error* isotrace_run(isotrace_session* session, const isotrace_tensor* inputs,
                             size_t input_count, isotrace_tensor* outputs, size_t output_count) {
  return Guarded([&] {
    Required(session, "session")
        .Run(SpanOf(inputs, input_count, "inputs"), SpanOf(outputs, output_count, "outputs"));
  });
}

isotrace_error* isotrace_run_dlpack(isotrace_session* session,
                                    DLManagedTensorVersioned* const* inputs, size_t input_count,
                                    DLManagedTensorVersioned** outputs, size_t output_count) {
  return Guarded([&] {
    Required(session, "session")
        .Run(SpanOf(inputs, input_count, "inputs"), SpanOf(outputs, output_count, "outputs"));
  });
}
