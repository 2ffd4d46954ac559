#include "isotrace/bindings/python/native/module.h"

#include <iostream>
#include <string>
#include <vector>

#include "isotrace/cli/commands.h"
#include "nanobind/stl/string.h"
#include "nanobind/stl/vector.h"

nanobind::object isotrace::python::Interop(const char* name) {
  return nb::module_::import_("isotrace._interop").attr(name);
}

NB_MODULE(_core, module) {
  using namespace isotrace::python;
  // Daemon threads and PyTorch's caches rightly hold our objects until the process ends.
  nb::set_leak_warnings(false);
  module.attr("__version__") = ISOTRACE_VERSION;
  BindErrors(module);
  BindValues(module);
  BindOps(module);
  BindScopes(module);
  BindPrograms(module);
  BindExecutables(module);
  BindTracing(module);
  BindBackend(module);
  module.def("main", [](const std::vector<nb::bytes>& given) {
    std::vector<std::string_view> arguments;
    for (const nb::bytes& argument : given)
      arguments.emplace_back(argument.c_str(), argument.size());
    return isotrace::cli::Main(arguments, std::cout, std::cerr,
                               isotrace::cli::Terminal::OfStandardError());
  });
}
