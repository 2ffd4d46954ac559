// The isotrace command. docs/cli.md is the guide.
#include <csignal>
#include <iostream>

#include "isotrace/cli/commands.h"

int main(int argc, char** argv) {
  // A trace or standard output that exceeds the limit on file size must be a failed write.
  std::signal(SIGXFSZ, SIG_IGN);
  return isotrace::cli::Main({argv + (argc > 0 ? 1 : 0), argv + argc}, std::cout, std::cerr,
                             isotrace::cli::Terminal::OfStandardError());
}
