// The instruction set that Highway's run-time dispatch has chosen.
#ifndef ISOTRACE_KERNELS_SIMD_TARGET_H_
#define ISOTRACE_KERNELS_SIMD_TARGET_H_

#include <string>

#include "hwy/base.h"
#include "hwy/targets.h"

#if HWY_MAJOR * 100 + HWY_MINOR < 103
#error "isotrace needs Highway 1.3 or later."
#endif

namespace isotrace::kernels {

// A kernel takes its routines when it is prepared, so that they match the sizes it chose.
struct TargetInfo {
  int64_t id = 0;
  int64_t lanes = 0;

  std::string KernelName(const std::string& family) const {
    return "simd:" + family + ":" + hwy::TargetName(id);
  }
};

}  // namespace isotrace::kernels

#endif  // ISOTRACE_KERNELS_SIMD_TARGET_H_
