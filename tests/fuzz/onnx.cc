#include "isotrace/tests/fuzz/onnx.h"

#include <cstdint>
#include <string_view>

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "isotrace/formats/onnx/call.h"
#include "isotrace/tests/formats/onnx_model.h"

namespace isotrace::fuzz {
namespace {

using namespace onnx_model;

constexpr std::string_view kIntegers =
    "K N align_corners allowzero antialias axis batch_axis batch_dims bits block_size "
    "blocksize ceil_mode center_point_box channels_last count_include_pad detect_negative "
    "detect_positive dilation do_rotary end exclude_outside exclusive fmod gather_axis group "
    "group_size ignore_index input_forget interleaved inverse is_causal is_packed_batching k "
    "keepdims kv_num_heads largest layout left_window_size linear_before_reset "
    "local_window_size new_axis noop_with_empty_axes num_groups num_heads num_outputs "
    "num_scan_inputs onesided opset output_dtype output_height output_width p "
    "past_present_share_buffer periodic q_num_heads qk_matmul_output_mode qk_output "
    "quantize_axis radix reverse right_window_size rotary_embedding_dim rotary_interleaved "
    "sample_size sampling_ratio saturate select_last_index size smooth_softmax sorted spatial "
    "start storage_order time_axis to training_mode transA transB transBatchA transBatchB "
    "unidirectional upper v_num_heads value_int "
    "to";
constexpr std::string_view kLists =
    "axes dilations ends kernel_shape output_padding output_shape pads perm qkv_hidden_sizes "
    "scales scan_input_axes scan_input_directions scan_output_axes scan_output_directions "
    "shape split starts strides value_ints "
    "pads";

// Values of many types, named by the letters from a to l.
std::string Operands() {
  return Input("a", kFloat, {"n", "2", "3", "4"}) + Input("b", kFloat, {"2", "3", "4"}) +
         Input("c", kFloat, {"3", "4"}) + Input("d", kInt64, {"2"}) + Input("e", kInt64) +
         Input("f", kBool) + Input("g", kUInt8, {"4", "4"}) + Input("h", kFloat, {"0"}) +
         Weight("i", Tensor::FromVector<int64_t>({1, -1})) +
         Weight("j", Tensor::FromVector<float>({0.5}, {})) +
         Weight("k", Tensor::FromVector(std::vector<float>(4, 2), {2, 2, 1, 1})) +
         Weight("l", Tensor::FromVector<int64_t>({INT64_MAX}));
}

class Writer {
 public:
  explicit Writer(std::mt19937& random) : random_(random) {}

  // They end in y.
  std::string Nodes(int depth) {
    const std::string first = Below(3) == 0 ? Arbitrary("x", "", depth) : "";
    return first + Arbitrary("y", first.empty() ? "" : "x", depth);
  }

 private:
  size_t Below(size_t count) { return random_() % count; }
  std::string_view Word(std::string_view words) {
    const std::vector<std::string_view> all = absl::StrSplit(words, ' ');
    return all[Below(all.size())];
  }
  int64_t Number() {
    constexpr int64_t kWild[] = {INT64_MIN, INT64_MAX, 1 << 30, -100, 64};
    return Below(8) == 0 ? kWild[Below(std::size(kWild))] : static_cast<int64_t>(Below(7)) - 2;
  }

  std::string Arbitrary(const std::string& output, const std::string& earlier, int depth) {
    static const auto* const ops = new std::vector(onnx::BoundNames());
    const std::string op = absl::StrReplaceAll(
        (*ops)[Below(ops->size())], {{"ms.", "com.microsoft:"}, {"preview.", "ai.onnx.preview:"}});
    Names inputs(Below(4) == 0 ? Below(10) : 1 + Below(3)), outputs = {output};
    for (std::string& name : inputs)
      name = Below(6) == 0 ? earlier : std::string(1, static_cast<char>('a' + Below(12)));
    while (Below(4) == 0) outputs.push_back(output + std::to_string(outputs.size()));
    std::string attributes;
    // A binding reads its own before the others are refused, so having many reaches further.
    for (size_t count = Below(2) * Below(60); count > 0; --count) {
      std::vector<int64_t> list(Below(5));
      for (int64_t& element : list) element = Number();
      attributes += Below(3) == 0 ? Ints(Word(kLists), list) : Int(Word(kIntegers), Number());
    }
    const auto body = [&](const char* name, const std::string& own) {
      std::string graph = own + Nodes(depth + 1);
      for (size_t count = Below(4); count > 0; --count) graph += Output(Word("y y f q"));
      attributes += Subgraph(name, graph);
    };
    if (op == "If" && depth < 2) {
      body("then_branch", "");
      body("else_branch", "");
    } else if ((op == "Loop" || op == "Scan" || op == "SequenceMap") && depth < 2) {
      body("body", Input("e") + Input("q") + Input("b"));
    }
    return Step(op, inputs, outputs, attributes);
  }

  std::mt19937& random_;
};

}  // namespace

std::vector<std::string> OnnxModels() {
  const std::string body = Input("n") + Input("go") + Input("v") + Step("Sin", {"v"}, {"w"}) +
                           Output("go") + Output("w") + Output("v");
  std::vector<std::string> models;
  for (const std::string& nodes :
       {Step("Conv", {"a", "k"}, {"y"}, Ints("pads", {0, 1, 1, 0})),
        Step("Shape", {"a"}, {"s"}) + Step("Expand", {"c", "s"}, {"y"}),
        Step("Loop", {"e", "f", "c"}, {"x", "y"}, Subgraph("body", body))}) {
    models.push_back(Model(Operands() + nodes + Output("y")));
  }
  return models;
}

std::string MutateOnnx(std::string file, std::mt19937& random) {
  if (file.empty() || random() % 4 != 0)
    return Model(Operands() + Writer(random).Nodes(0) + Output("y"),
                 static_cast<int64_t>(7 + random() % 23));
  file[random() % file.size()] = static_cast<char>(random());
  return file;
}

}  // namespace isotrace::fuzz
