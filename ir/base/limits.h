// What is refused as too large, before any work or memory is spent on it. docs/serving.md lists
// these too. A limit may rise but never fall, or a saved program might no longer load.
#ifndef ISOTRACE_IR_BASE_LIMITS_H_
#define ISOTRACE_IR_BASE_LIMITS_H_

#include <concepts>
#include <cstdint>
#include <string_view>
#include <utility>

namespace isotrace::limits {

struct Limit {
  // Throws kResourceExhausted for a count above the limit.
  template <std::integral T>
  void Check(T count, std::string_view subject = {}) const {
    if (std::cmp_greater(count, most)) [[unlikely]]
      Refuse(subject);
  }
  [[noreturn]] void Refuse(std::string_view subject = {}) const;

  const char* what;
  int64_t most;
};

inline constexpr Limit kRank = {"dimensions in a tensor", 64};
// A size of 0 counts as 1, since the strides of an empty tensor must not overflow either.
inline constexpr Limit kTensorBytes = {"bytes in a tensor", int64_t{1} << 40};
// For a kernel size, a stride, a padding, a dilation and a count of groups.
inline constexpr Limit kWindow = {"elements in a window's parameter", 1 << 30};

inline constexpr Limit kNodes = {"nodes in a graph", 1 << 22};
// Also for the steps into which an op unrolls.
inline constexpr Limit kPieces = {"pieces or steps in one op", 1 << 20};
inline constexpr Limit kSubgraphDepth = {"levels of subgraphs", 64};
inline constexpr Limit kExpressionDepth = {"levels in a size expression", 256};
inline constexpr Limit kExpressionParts = {"parts in a size expression", 4096};

inline constexpr Limit kFileBytes = {"bytes in a file", int64_t{1} << 40};
// That of the safetensors format.
inline constexpr Limit kHeaderBytes = {"bytes in a header or a graph's text", 100'000'000};
inline constexpr Limit kJsonBytes = {"bytes of JSON", 1 << 30};
inline constexpr Limit kJsonValues = {"values in JSON", 1 << 26};
// A subgraph of a .pt2 archive costs 8 levels.
inline constexpr Limit kJsonDepth = {"levels of JSON", 256};

}  // namespace isotrace::limits

#endif  // ISOTRACE_IR_BASE_LIMITS_H_
