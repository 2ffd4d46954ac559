// The isotrace command. docs/cli.md is the guide.
#include <csignal>
#include <iostream>

#include "isotrace/cli/commands.h"

int main(int argc, char** argv) {
  // Exceeding a limit on file size must be a failed write, whose partial file is then removed.
  std::signal(SIGXFSZ, SIG_IGN);
  return isotrace::cli::Main({argv + (argc > 0 ? 1 : 0), argv + argc}, std::cout, std::cerr,
                             isotrace::cli::Terminal::OfStandardError());
}
