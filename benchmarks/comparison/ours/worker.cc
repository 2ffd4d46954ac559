#include "isotrace/benchmarks/comparison/ours/worker.h"

#include <chrono>
#include <cstddef>
#include <cstring>
#include <iostream>
#include <vector>

#include "isotrace/formats/safetensors.h"
#include "isotrace/ir/error.h"
#include "nlohmann/json.hpp"

namespace isotrace::comparison {
namespace {

using Json = nlohmann::json;

std::vector<double> SecondsOf(const std::function<void()>& call, size_t calls) {
  std::vector<double> times(calls);
  for (double& time : times) {
    const auto start = std::chrono::steady_clock::now();
    call();
    time = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
  return times;
}

// The rivals copy the tensors into memory of their own too.
Tensor Copy(const Tensor& tensor) {
  Tensor copy = Tensor::Uninitialized(tensor.type());
  std::memcpy(copy.mutable_data(), tensor.data(), tensor.numel().value() * ByteSize(copy.dtype()));
  return copy;
}

Task ReadTask(const std::string& row, const Json& request) {
  Task task = {.model = row.substr(0, row.find('/')),
               .tensors = ValueOrThrow(LoadSafetensors(request.at("tensors"))).tensors,
               .settings = request.at("settings")};
  for (auto& [name, tensor] : task.tensors) tensor = Copy(tensor);
  return task;
}

void Serve() {
  Prepared prepared;
  for (std::string line; std::getline(std::cin, line);) {
    const Json request = Json::parse(line);
    Json reply;
    if (request.contains("prepare")) {
      prepared = {};
      prepared = Prepare(ReadTask(request.at("prepare"), request));
      ThrowIfError(SaveSafetensors(request.at("result"), {{{"result", prepared.result}}}));
      reply = prepared.facts;
      reply["offers"] = Json{"call"};
    } else {
      reply["seconds"] = SecondsOf(prepared.call, request.at("calls"));
    }
    std::cout << reply << std::endl;
  }
}

}  // namespace
}  // namespace isotrace::comparison

int main() {
  const absl::Status status = isotrace::Catch(isotrace::comparison::Serve);
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
