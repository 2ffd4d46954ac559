// The three transforms of Winograd's F(4x4, 3x3), as vector routines over channels.
#ifndef ISOTRACE_KERNELS_SIMD_CONV_WINOGRAD_TRANSFORMS_H_
#define ISOTRACE_KERNELS_SIMD_CONV_WINOGRAD_TRANSFORMS_H_

#include <cstdint>

#include "isotrace/kernels/simd/gemm/finish.h"

namespace isotrace::kernels {

// A square of output pixels is made from a square of points, whose side is that of its input.
inline constexpr int64_t kWinogradOutputs = 4;
inline constexpr int64_t kWinogradSide = 6;
inline constexpr int64_t kWinogradPoints = kWinogradSide * kWinogradSide;

// A square's place in a dense [height, width, pixel] image. It may reach outside.
struct ImageSquare {
  int64_t height;
  int64_t width;
  int64_t pixel;
  int64_t y;
  int64_t x;
};

// Every count of channels or columns is a whole number of vectors.
struct WinogradRoutines {
  // Writes all channels of each point, `point` floats apart.
  void (*input)(const float* image, const ImageSquare& square, float* points, int64_t point);
  // Writes one row of the points, `point` floats apart, of `count` consecutive filters whose nine
  // taps are `tap` floats apart.
  void (*filter)(int64_t point_row, const float* weights, int64_t tap, int64_t count, float* points,
                 int64_t point);
  // A bit for each output, row by row, whose whole window of the input is 0.
  uint32_t (*blanks)(const float* image, const ImageSquare& square);
  // Reads dense [kWinogradPoints, columns], and returns whether all that it made of them is finite.
  // It stops short of a smooth activation. The sums of `blanks` are taken to be 0.
  bool (*output)(const float* points, int64_t columns, uint32_t blanks, const Finish& finish,
                 const ImageSquare& square, float* image);
};

WinogradRoutines ChooseWinogradRoutines();

}  // namespace isotrace::kernels

#endif  // ISOTRACE_KERNELS_SIMD_CONV_WINOGRAD_TRANSFORMS_H_
