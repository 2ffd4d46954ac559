#include "isotrace/distributed/mpi/library.h"

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>
#include <system_error>

#include "isotrace/ir/error.h"

namespace isotrace::distributed {
namespace {

namespace fs = std::filesystem;

constexpr int kThreadSerialized = 2;

bool IsOpenMpi() { return std::getenv("OMPI_COMM_WORLD_SIZE") != nullptr; }

// The lib folders beside the programs that started this one, nearest first. The launcher is among
// them.
std::vector<fs::path> LauncherFolders() {
  std::vector<fs::path> folders;
  for (int process = getppid(); process > 1;) {
    const fs::path facts = absl::StrCat("/proc/", process);
    std::error_code error;
    folders.push_back(fs::read_symlink(facts / "exe", error).parent_path().parent_path() / "lib");
    process = 0;
    std::ifstream status(facts / "status");
    for (std::string word; status >> word;) {
      if (word == "PPid:") status >> process;
    }
  }
  return folders;
}

void* Open() {
  const char* const named = std::getenv("ISOTRACE_MPI_LIBRARY");
  std::string path = named != nullptr ? named : IsOpenMpi() ? "libmpi.so.40" : "libmpi.so.12";
  for (const fs::path& folder : named == nullptr ? LauncherFolders() : std::vector<fs::path>()) {
    std::error_code error;
    if (!folder.is_absolute() || !fs::exists(folder / path, error)) continue;
    path = folder / path;
    break;
  }
  // Its plugins look for its symbols.
  void* const library = dlopen(path.c_str(), RTLD_NOW | RTLD_GLOBAL);
  if (library == nullptr)
    FailWith(absl::StatusCode::kNotFound,
             "a launcher started this program, but MPI does not load: ", dlerror(),
             "; set ISOTRACE_MPI_LIBRARY to the path of its libmpi");
  return library;
}

int Count(size_t bytes) {
  if (bytes > INT_MAX)
    FailWith(absl::StatusCode::kResourceExhausted,
             "a collective has too many bytes for one rank: the limit is ", INT_MAX);
  return static_cast<int>(bytes);
}

}  // namespace

bool IsLaunched() {
  return IsOpenMpi() || std::getenv("PMI_SIZE") != nullptr || std::getenv("PMIX_RANK") != nullptr;
}

template <typename... Arguments>
void Mpi::Call(const char* function, Arguments... arguments) {
  auto* const found = reinterpret_cast<int (*)(Arguments...)>(dlsym(library_, function));
  if (found == nullptr)
    FailWith(absl::StatusCode::kUnimplemented, "the MPI library has no ", function);
  if (const int code = found(arguments...))
    FailWith(absl::StatusCode::kInternal, function, " failed with the code ", code);
}

Mpi::Mpi()
    : library_(Open()), test_(reinterpret_cast<decltype(test_)>(dlsym(library_, "MPI_Test"))) {
  world_ = reinterpret_cast<Handle>(dlsym(library_, "ompi_mpi_comm_world"));
  const bool is_open_mpi = world_ != 0;
  if (!is_open_mpi) world_ = 0x44000000;
  byte_ = is_open_mpi ? reinterpret_cast<Handle>(dlsym(library_, "ompi_mpi_byte")) : 0x4c00010d;
  in_place_ = is_open_mpi ? 1 : ~Handle{0};
  int provided = 0;
  Call("MPI_Init_thread", nullptr, nullptr, kThreadSerialized, &provided);
  if (provided < kThreadSerialized)
    FailWith(absl::StatusCode::kUnimplemented, "the MPI library was built without threads");
  Call("MPI_Comm_rank", world_, &rank_);
  Call("MPI_Comm_size", world_, &size_);
}

Handle Mpi::Communicator(const std::vector<int64_t>& ranks) {
  if (std::ssize(ranks) == size_ && std::ranges::is_sorted(ranks)) return world_;
  const std::vector<int> members(ranks.begin(), ranks.end());
  Handle all = 0, some = 0, communicator = 0;
  Call("MPI_Comm_group", world_, &all);
  Call("MPI_Group_incl", all, static_cast<int>(members.size()), members.data(), &some);
  Call("MPI_Comm_create_group", world_, some, /*tag=*/0, &communicator);
  Call("MPI_Group_free", &some);
  Call("MPI_Group_free", &all);
  return communicator;
}

Handle Mpi::AllGather(const void* input, void* output, size_t bytes, Handle group) {
  Handle request = 0;
  Call("MPI_Iallgather", input == nullptr ? in_place_ : reinterpret_cast<Handle>(input),
       Count(bytes), byte_, output, Count(bytes), byte_, group, &request);
  return request;
}

Handle Mpi::AllToAll(const void* input, void* output, size_t bytes, Handle group) {
  Handle request = 0;
  Call("MPI_Ialltoall", input, Count(bytes), byte_, output, Count(bytes), byte_, group, &request);
  return request;
}

Handle Mpi::Broadcast(void* data, size_t bytes, int64_t root, Handle group) {
  Handle request = 0;
  Call("MPI_Ibcast", data, Count(bytes), byte_, static_cast<int>(root), group, &request);
  return request;
}

bool Mpi::Test(Handle& request) {
  std::array<int64_t, 8> status;
  int done = 0;
  if (const int code = test_(&request, &done, status.data()))
    FailWith(absl::StatusCode::kUnavailable, "a rank cannot be reached: MPI gives the code ", code);
  return done != 0;
}

void Mpi::Finalize() { Call("MPI_Finalize"); }

void Mpi::Abort(int status) {
  Call("MPI_Abort", world_, status);
  std::_Exit(status);
}

}  // namespace isotrace::distributed
