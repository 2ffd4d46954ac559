// Writes the archives that Python's tests load, to the two paths that it is given.
#include <filesystem>

#include "isotrace/tests/formats/stateful.h"

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  std::filesystem::copy_file(isotrace::exported::SaveAccumulator(false), argv[1]);
  std::filesystem::copy_file(isotrace::exported::SaveAccumulator(true), argv[2]);
}
