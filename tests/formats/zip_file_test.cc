#include "isotrace/formats/io/zip_file.h"

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>

#include "gtest/gtest.h"
#include "isotrace/tests/formats/exported.h"
#include "isotrace/tests/support/status.h"
#include "isotrace/tracer/run_limits.h"

namespace isotrace::formats {
namespace {

// Offsets in an entry's record in the central directory.
constexpr size_t kFlags = 8, kMethod = 10, kSize = 24;

template <typename T>
ZipFile WithField(size_t offset, T value) {
  std::string bytes = exported::ReadFile(exported::WriteZip({{"a", std::string(100, 'x')}}, true));
  std::memcpy(&bytes[bytes.find("PK\1\2") + offset], &value, sizeof(value));
  return ZipFile(MapFile(exported::WriteFile("changed.zip", bytes)));
}

TEST(ZipFile, ReadsOnlyWhatIsStoredOrDeflated) {
  EXPECT_EQ(WithField(kMethod, uint16_t{8}).Read("a"), std::string(100, 'x'));
  EXPECT_FAILS(WithField(kMethod, uint16_t{12}).Read("a"), "other than deflate");
  EXPECT_FAILS(WithField(kMethod, uint16_t{93}).Map("a"), "other than deflate");
  EXPECT_FAILS(WithField(kFlags, uint16_t{1}).Map("a"), "encrypted");
}

TEST(ZipFile, DoesNotTrustAStatedSize) {
  EXPECT_FAILS(WithField(kSize, uint32_t{1} << 31).Read("a"), "\"a\" has too many bytes");
  EXPECT_FAILS(WithField(kSize, uint32_t{1} << 31).Map("a"), "cannot read the entry");
  EXPECT_FAILS(WithField(kSize, uint32_t{99}).Map("a"), "cannot read the entry");
}

TEST(ZipFile, AnInflatedEntryCountsAgainstTheBudgetWhileItLives) {
  const std::string large(kChunkBytes + 5, 'x');
  const ZipFile zip(MapFile(exported::WriteZip({{"a", large}}, true)));
  const LimitScope scope({.memory_bytes = large.size()});
  MappedFile first = zip.Map("a");
  EXPECT_TRUE(first.bytes == large);
  EXPECT_TRUE(absl::IsResourceExhausted(Catch([&] { zip.Map("a"); })));
  first = {};
  EXPECT_TRUE(zip.Read("a") == large);
}

}  // namespace
}  // namespace isotrace::formats
