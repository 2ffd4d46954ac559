// The special functions, in double precision.
#ifndef ISOTRACE_KERNELS_REFERENCE_SPECIAL_H_
#define ISOTRACE_KERNELS_REFERENCE_SPECIAL_H_

#include <array>
#include <string_view>

namespace isotrace::reference {

// Operands that it does not take are 0.
using SpecialFunction = double (*)(const std::array<double, 3>& operands);

// By a name that prim::special accepts.
SpecialFunction FindSpecial(std::string_view name);

}  // namespace isotrace::reference

#endif  // ISOTRACE_KERNELS_REFERENCE_SPECIAL_H_
