#include "isotrace/formats/io/zip_file.h"

#include <zip.h>

#include <algorithm>
#include <cstddef>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "isotrace/formats/io/text.h"
#include "isotrace/ir/base/limits.h"
#include "isotrace/ir/error.h"
#include "isotrace/tracer/run_limits.h"

namespace isotrace::formats {
namespace {

// libzip does not tell where an entry's data is, so it reads through this, which sees where.
struct Source {
  Source() { zip_error_init(&error); }
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;
  ~Source() { zip_error_fini(&error); }

  static zip_int64_t Serve(void* self, void* data, zip_uint64_t length, zip_source_cmd_t command);

  std::string_view bytes;
  size_t position = 0;
  size_t last_read = 0;  // Where it began.
  zip_error_t error;
};

zip_int64_t Source::Serve(void* self, void* data, zip_uint64_t length, zip_source_cmd_t command) {
  Source& source = *static_cast<Source*>(self);
  switch (command) {
    case ZIP_SOURCE_OPEN:
      source.position = 0;
      return 0;
    case ZIP_SOURCE_CLOSE:
    case ZIP_SOURCE_FREE:
      return 0;
    case ZIP_SOURCE_READ: {
      const size_t count = source.bytes.copy(static_cast<char*>(data), length, source.position);
      source.last_read = std::exchange(source.position, source.position + count);
      return static_cast<zip_int64_t>(count);
    }
    case ZIP_SOURCE_SEEK: {
      const zip_int64_t target = zip_source_seek_compute_offset(
          source.position, source.bytes.size(), data, length, &source.error);
      if (target < 0) return -1;
      source.position = target;
      return 0;
    }
    case ZIP_SOURCE_TELL:
      return static_cast<zip_int64_t>(source.position);
    case ZIP_SOURCE_STAT: {
      auto* const stat = static_cast<zip_stat_t*>(data);
      stat->size = source.bytes.size();
      stat->valid |= ZIP_STAT_SIZE;
      return sizeof(zip_stat_t);
    }
    case ZIP_SOURCE_ERROR:
      return zip_error_to_data(&source.error, data, length);
    case ZIP_SOURCE_SUPPORTS:
      return ZIP_SOURCE_SUPPORTS_SEEKABLE;
    default:
      zip_error_set(&source.error, ZIP_ER_OPNOTSUPP, 0);
      return -1;
  }
}

[[noreturn]] void FailOnEntry(const std::string& name, std::string_view reason) {
  FailWith(absl::StatusCode::kDataLoss, "cannot read the entry ", Quoted(name), ": ", reason);
}

using Entry = std::unique_ptr<zip_file_t, int (*)(zip_file_t*)>;

struct EntryCopy {
  internal::MemoryCharge charge;
  std::string content;
};

}  // namespace

struct ZipFile::State {
  // Throws for an entry that states a size above `limit`, or that cannot be read.
  zip_stat_t Stat(const std::string& name, const limits::Limit& limit) const {
    zip_stat_t stat;
    if (zip_stat(archive.get(), name.c_str(), 0, &stat) != 0) {
      Fail("the archive has no entry ", Quoted(name));
    }
    constexpr zip_uint64_t kNeeded =
        ZIP_STAT_SIZE | ZIP_STAT_COMP_SIZE | ZIP_STAT_COMP_METHOD | ZIP_STAT_ENCRYPTION_METHOD;
    if ((stat.valid & kNeeded) != kNeeded) FailOnEntry(name, "its description is incomplete");
    // Other methods can grow a few bytes into gigabytes, and depend on how libzip was built.
    const bool known = stat.comp_method == ZIP_CM_STORE || stat.comp_method == ZIP_CM_DEFLATE;
    if (!known || stat.encryption_method != ZIP_EM_NONE) {
      FailWith(absl::StatusCode::kUnimplemented, "the entry ", Quoted(name), " is ",
               known ? "encrypted" : "compressed with a method other than deflate",
               "; use the archive as torch.export.save wrote it");
    }
    limit.Check(stat.size, "the entry " + Quoted(name));
    return stat;
  }

  Entry Open(const std::string& name) const {
    Entry entry(zip_fopen(archive.get(), name.c_str(), 0), zip_fclose);
    if (entry == nullptr) FailOnEntry(name, zip_strerror(archive.get()));
    return entry;
  }

  EntryCopy Copy(const std::string& name, size_t size) const {
    EntryCopy copy = {internal::MemoryCharge(size)};
    std::string& content = copy.content;
    const Entry entry = Open(name);
    // The stated size may be false, so beyond the archive's own, memory grows only as data comes.
    content.reserve(std::min(size, file.bytes.size()) + 1);
    size_t filled = 0;
    while (filled <= size) {
      ThrowIfStopped();
      content.resize(std::min(size + 1, filled + kChunkBytes));
      const zip_int64_t count = zip_fread(entry.get(), &content[filled], content.size() - filled);
      if (count < 0) FailOnEntry(name, zip_file_strerror(entry.get()));
      if (count == 0) break;
      filled += count;
    }
    if (filled != size) FailOnEntry(name, "it does not have its stated size");
    content.resize(filled);
    return copy;
  }

  MappedFile file;
  Source source;
  std::unique_ptr<zip_t, void (*)(zip_t*)> archive = {nullptr, zip_discard};
};

ZipFile::ZipFile(MappedFile file) : state_(std::make_unique<State>()) {
  state_->file = std::move(file);
  state_->source.bytes = state_->file.bytes;
  zip_error_t error;
  zip_error_init(&error);
  const absl::Cleanup free_error = [&error] { zip_error_fini(&error); };
  zip_source_t* const source = zip_source_function_create(Source::Serve, &state_->source, &error);
  if (source != nullptr) state_->archive.reset(zip_open_from_source(source, ZIP_RDONLY, &error));
  if (state_->archive != nullptr) return;
  zip_source_free(source);
  if (zip_error_code_zip(&error) == ZIP_ER_MEMORY) {
    FailWith(absl::StatusCode::kResourceExhausted, "there is no memory for the zip archive");
  }
  FailWith(absl::StatusCode::kDataLoss, "the zip archive is cut off or damaged (",
           zip_error_strerror(&error), "); copy or export it again");
}

ZipFile::~ZipFile() = default;

std::vector<std::string_view> ZipFile::names() const {
  std::vector<std::string_view> names;
  for (zip_int64_t i = 0; i < zip_get_num_entries(state_->archive.get(), 0); ++i) {
    if (const char* name = zip_get_name(state_->archive.get(), i, 0)) names.emplace_back(name);
  }
  return names;
}

bool ZipFile::Has(const std::string& name) const {
  return zip_name_locate(state_->archive.get(), name.c_str(), 0) >= 0;
}

std::string ZipFile::Read(const std::string& name) const {
  return state_->Copy(name, state_->Stat(name, limits::kJsonBytes).size).content;
}

MappedFile ZipFile::Map(const std::string& name) const {
  const zip_stat_t stat = state_->Stat(name, limits::kTensorBytes);
  if (stat.comp_method != ZIP_CM_STORE || stat.size < 2) {
    const auto copy = std::make_shared<const EntryCopy>(state_->Copy(name, stat.size));
    return {copy->content, copy};
  }
  const Entry entry = state_->Open(name);
  char first = 0;
  if (zip_fread(entry.get(), &first, 1) != 1) FailOnEntry(name, zip_file_strerror(entry.get()));
  const std::string_view bytes = state_->file.bytes.substr(state_->source.last_read, stat.size);
  if (bytes.size() != stat.size || stat.size != stat.comp_size) {
    FailOnEntry(name, "it does not have its stated size");
  }
  // Should a version of libzip read ahead, the position would not be the data's.
  if (state_->source.position != state_->source.last_read + 1) {
    FailOnEntry(name, "libzip did not show where it is");
  }
  return {bytes, state_->file.owner};
}

}  // namespace isotrace::formats
