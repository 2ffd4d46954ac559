#include "isotrace/formats/zip_file.h"

#include <zip.h>

#include <algorithm>
#include <utility>

#include "isotrace/formats/text.h"
#include "isotrace/ir/error.h"

namespace isotrace::formats {
namespace {

// libzip does not tell where an entry's data is, so it reads through this, which sees where.
struct Source {
  static zip_int64_t Serve(void* self, void* data, zip_uint64_t length, zip_source_cmd_t command);

  std::string_view bytes;
  size_t position = 0;
  size_t last_read = 0;  // Where it began.
  zip_error_t error = {};
};

zip_int64_t Source::Serve(void* self, void* data, zip_uint64_t length, zip_source_cmd_t command) {
  Source& source = *static_cast<Source*>(self);
  switch (command) {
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
      return 0;
  }
}

[[noreturn]] void FailOnEntry(const std::string& name, std::string_view reason) {
  FailWith(absl::StatusCode::kDataLoss, "cannot read the entry ", Quoted(name), ": ", reason);
}

using Entry = std::unique_ptr<zip_file_t, int (*)(zip_file_t*)>;

}  // namespace

struct ZipFile::State {
  zip_stat_t Stat(const std::string& name) const {
    zip_stat_t stat;
    if (zip_stat(archive.get(), name.c_str(), 0, &stat) != 0) {
      Fail("the archive has no entry ", Quoted(name));
    }
    return stat;
  }

  Entry Open(const std::string& name) const {
    Entry entry(zip_fopen(archive.get(), name.c_str(), 0), zip_fclose);
    if (entry == nullptr) FailOnEntry(name, zip_strerror(archive.get()));
    return entry;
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
  zip_source_t* const source = zip_source_function_create(Source::Serve, &state_->source, &error);
  if (source != nullptr) state_->archive.reset(zip_open_from_source(source, ZIP_RDONLY, &error));
  if (state_->archive != nullptr) return;
  zip_source_free(source);
  const std::string reason = zip_error_strerror(&error);
  zip_error_fini(&error);
  FailWith(absl::StatusCode::kDataLoss, "the zip archive is cut off or damaged (", reason,
           "); copy or export it again");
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
  const zip_uint64_t size = state_->Stat(name).size;
  const Entry entry = state_->Open(name);
  // The stated size may be false, so beyond the archive's own, memory grows only as data comes.
  std::string content;
  size_t filled = 0;
  while (filled <= size) {
    const size_t limit = std::max(2 * filled, state_->file.bytes.size());
    content.resize(std::min<zip_uint64_t>(size, limit) + 1);
    const zip_int64_t count = zip_fread(entry.get(), &content[filled], content.size() - filled);
    if (count < 0) FailOnEntry(name, zip_file_strerror(entry.get()));
    if (count == 0) break;
    filled += count;
  }
  if (filled != size) FailOnEntry(name, "it does not have its stated size");
  content.resize(filled);
  return content;
}

MappedFile ZipFile::Map(const std::string& name) const {
  const zip_stat_t stat = state_->Stat(name);
  if (stat.comp_method != ZIP_CM_STORE || stat.encryption_method != ZIP_EM_NONE || stat.size < 2) {
    auto copy = std::make_shared<const std::string>(Read(name));
    return {*copy, copy};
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
