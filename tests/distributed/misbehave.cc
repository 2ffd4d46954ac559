// Rank 1 does what its argument says, and the others call all_reduce.
#include <chrono>
#include <iostream>
#include <string_view>
#include <thread>
#include <vector>

#include "isotrace/distributed/collectives.h"
#include "isotrace/ir/error.h"

int main(int argc, char** argv) try {
  using namespace isotrace;
  const std::string_view given = argc == 2 ? argv[1] : "", how = WorldRank() == 1 ? given : "";
  const Tensor x = Tensor::FromVector(std::vector<float>(how == "shape" ? 3 : 2));
  if (how == "leave") return 0;
  if (how.starts_with("stall")) std::this_thread::sleep_for(std::chrono::hours(1));
  how == "order"
      ? all_gather(x)
      : all_reduce(x, "sum",
                   given == "stall-group" ? ProcessGroup::Of({1, 0}) : ProcessGroup::World());
} catch (const isotrace::Error& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
