// The interpreter behind the fused kernel, which runs each step over one cache-sized tile.
#ifndef ISOTRACE_KERNELS_SIMD_LOOP_TILE_H_
#define ISOTRACE_KERNELS_SIMD_LOOP_TILE_H_

#include <array>
#include <cstdint>

#include "absl/types/span.h"
#include "isotrace/kernels/simd/loop/fused.h"
#include "isotrace/kernels/simd/target.h"

namespace isotrace::kernels {

// Where a value's tile is. Rows are padded to whole vectors. A value that is constant along a row
// is one splatted vector with `step` 0, so one loop serves every kind of broadcast.
struct TileValue {
  const float* data;
  int64_t row;   // Floats from one row to the next.
  int64_t step;  // Floats from one vector to the next.
};

// An input's or an output's part of the tile.
struct TileArray {
  void* data;
  int64_t row;
  int64_t column;
  bool is_bool;
};

struct TileStep {
  enum class Kind : uint8_t {
    kCompute,
    kStore,       // Copies args[0] to `array`, unless it was computed there.
    kAccumulate,  // Adds args[0] to `array`, which holds doubles.
  };

  Kind kind = Kind::kCompute;
  Instruction instruction;
  int value = 0;       // The one that it computes.
  bool wide = false;   // Whether that varies along a row.
  int64_t offset = 0;  // Of its register.
  int array = -1;      // For kCompute, an output that may stand in for the register.
  int prefetch = -1;   // A dense f32 array whose next tile this step fetches.
};

struct Tile {
  int64_t rows;
  int64_t columns;
  const TileArray* arrays;
  TileValue* values;
  float* registers;
};

struct TileRoutines {
  TargetInfo target;
  void (*run)(absl::Span<const TileStep> steps, const Tile& tile);
};

TileRoutines ChooseTileRoutines();

}  // namespace isotrace::kernels

#endif  // ISOTRACE_KERNELS_SIMD_LOOP_TILE_H_
