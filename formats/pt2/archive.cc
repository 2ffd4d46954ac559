#include "isotrace/formats/pt2/archive.h"

#include <algorithm>
#include <cstring>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "isotrace/formats/io/foreign_file.h"
#include "isotrace/formats/io/text.h"
#include "isotrace/ir/error.h"

namespace isotrace::pt2 {
namespace {

using formats::Printable;
using formats::Quoted;

constexpr int64_t kSchemaMajor = 8;
constexpr std::string_view kWeights = "data/weights/", kConstants = "data/constants/";

[[noreturn]] void FailAsForeign(std::string_view bytes) {
  const std::optional<std::string_view> kind = formats::DescribeForeignFile(bytes);
  if (kind) Fail("not a .pt2 archive: it is ", *kind);
  Fail("not a .pt2 archive: it starts with ", Quoted(bytes.substr(0, 16)));
}

formats::MappedFile RequireZip(formats::MappedFile file) {
  if (!file.bytes.starts_with("PK")) FailAsForeign(file.bytes);
  return file;
}

// The position of the quote that closes a string whose content starts at `start`, or npos.
size_t EndOfString(std::string_view text, size_t start) {
  size_t end = text.find('"', start);
  while (end != std::string_view::npos && (end - text.find_last_not_of('\\', end - 1)) % 2 == 0) {
    end = text.find('"', end + 1);
  }
  return end;
}

// Empties the strings of the fields named in `opening`. Stack traces are most of the text, and
// skipping them here is far quicker than parsing them.
void EmptyStrings(std::string& text, std::string_view opening) {
  const auto find = [&](size_t from) {
    const void* found = memmem(&text[from], text.size() - from, opening.data(), opening.size());
    return found == nullptr ? text.size()
                            : static_cast<const char*>(found) - text.data() + opening.size();
  };
  size_t kept = 0;
  for (size_t next = 0; next < text.size();) {
    const size_t content = find(next), after = EndOfString(text, content);
    std::memmove(&text[kept], &text[next], content - next);
    kept += content - next;
    next = after;
  }
  text.resize(kept);
}

// The outermost folders that hold an export. PyTorch writes one at the top, but an archive that was
// zipped again may have it deeper, or have no folder.
std::vector<std::string_view> Roots(const std::vector<std::string_view>& names) {
  std::vector<std::string_view> marked, roots;
  for (std::string_view name : names) {
    if (absl::ConsumeSuffix(&name, "archive_format") && (name.empty() || name.ends_with('/')))
      marked.push_back(name);
  }
  std::ranges::sort(marked);
  for (const std::string_view folder : marked) {
    if (roots.empty() || !folder.starts_with(roots.back())) roots.push_back(folder);
  }
  return roots;
}

Dims StaticSizes(const Json& sizes) {
  Dims dims;
  for (const Json& size : sizes.list()) dims.push_back(size["as_int"].integer());
  return dims;
}

}  // namespace

bool Place::Overlaps(const Place& other) const {
  const auto before = [](const Place& a, const Place& b) -> bool {
    return SymInt(a.layout.End()) * ByteSize(a.dtype) <=
           SymInt(b.layout.offset) * ByteSize(b.dtype);
  };
  return entry == other.entry && !before(*this, other) && !before(other, *this);
}

Archive::Archive(formats::MappedFile file, std::string_view wanted)
    : file_(RequireZip(std::move(file))), zip_(file_) {
  const std::string model = FindModel(file_.bytes, wanted);
  if (zip_.Has(root_ + "byteorder") && zip_.Read(root_ + "byteorder") != "little") {
    Fail("the archive is big-endian; export the model on a little-endian machine");
  }

  program_ = &Parse(absl::StrCat("models/", model, ".json"));
  const Json& version = program()["schema_version"];
  if (version["major"].integer() != kSchemaMajor) {
    FailWith(absl::StatusCode::kUnimplemented, "version ", version["major"].integer(), ".",
             version["minor"].integer(), " of the export schema is unsupported: isotrace reads ",
             kSchemaMajor, ".x, which PyTorch 2.10 to 2.14 write");
  }

  if (zip_.Has(absl::StrCat(root_, kWeights, model, ".pt"))) {
    FailWith(absl::StatusCode::kUnimplemented,
             "pickled weights, as PyTorch 2.8 saves them, are unsupported: export the model again "
             "with PyTorch 2.10 or newer");
  }
  for (const std::string_view folder : {kWeights, kConstants}) {
    const std::string entry =
        absl::StrCat(folder, model, folder == kWeights ? "_weights" : "_constants", "_config.json");
    if (!zip_.Has(root_ + entry)) continue;
    for (const Json& config : Parse(entry)["config"].fields()) {
      payloads_.try_emplace(config.key(), folder, &config);
    }
  }
}

// Sets the root too.
std::string Archive::FindModel(std::string_view bytes, std::string_view wanted) {
  const std::vector<std::string_view> names = zip_.names();
  const std::vector<std::string_view> roots = Roots(names);
  if (roots.empty()) FailAsForeign(bytes);
  if (roots.size() > 1) {
    Fail("the zip archive holds several exports (", Printable(absl::StrJoin(roots, ", ")),
         "); zip each of those folders alone");
  }
  root_ = roots[0];

  std::vector<std::string_view> models;
  bool compiled = false;
  for (std::string_view name : names) {
    if (!absl::ConsumePrefix(&name, root_)) continue;
    compiled = compiled || name.starts_with("data/aotinductor/");
    // macOS keeps the attributes of a file in one with "._" before its name.
    if (absl::ConsumePrefix(&name, "models/") && absl::ConsumeSuffix(&name, ".json") &&
        !name.starts_with("._")) {
      models.push_back(name);
    }
  }
  if (models.empty() && compiled) {
    Fail(
        "it is an AOTInductor package, which holds machine code but no graph; save the exported "
        "program itself with torch.export.save");
  }
  if (models.empty()) Fail("the archive has no exported program in its folder models");
  if (std::ranges::count(models, wanted) > 0) return std::string(wanted);
  std::ranges::sort(models);
  if (!wanted.empty())
    Fail("the archive has no program named ", Quoted(wanted), ", only ",
         Printable(absl::StrJoin(models, ", ")));
  if (std::ranges::count(models, "model") > 0) return "model";
  if (models.size() > 1) {
    Fail("the archive has several programs (", Printable(absl::StrJoin(models, ", ")),
         "); name one with --program, or in code with the option `program`");
  }
  return std::string(models[0]);
}

const Json& Archive::Parse(const std::string& entry) {
  std::string text = zip_.Read(root_ + entry);
  EmptyStrings(text, R"("stack_trace": ")");
  EmptyStrings(text, R"("from_node": ")");
  return documents_.emplace_back(text, entry).root();
}

Place Archive::Locate(std::string_view name, bool as_pairs) const {
  const auto found = payloads_.find(name);
  if (found == payloads_.end()) Fail("the archive has no data for the weight ", Quoted(name));
  const Json& config = *found->second.config;
  if (config["use_pickle"].boolean()) {
    FailWith(absl::StatusCode::kUnimplemented,
             "a pickled weight, such as a quantized tensor or another subclass: save plain tensors "
             "with torch.export.save(exported.run_decompositions({}), path)");
  }
  const Json& meta = config["tensor_meta"];
  const std::optional<DType> dtype = FindDType(meta["dtype"]);
  if (!dtype) Fail("the weight ", Quoted(name), " has ", DescribeDType(meta["dtype"]));
  Place place = {absl::StrCat(root_, found->second.folder, config["path_name"].string()),
                 *dtype,
                 {StaticSizes(meta["sizes"]), StaticSizes(meta["strides"]),
                  meta["storage_offset"]["as_int"].integer()}};
  if (place.layout.sizes.size() != place.layout.strides.size()) {
    Fail("the weight ", Quoted(name), " needs a stride for each size");
  }
  if (as_pairs && IsComplex(*dtype)) {
    place.dtype = RealDType(*dtype);
    for (int64_t& stride : place.layout.strides) stride = (SymInt(stride) * 2).value();
    place.layout.offset = (SymInt(place.layout.offset) * 2).value();
    place.layout.sizes.push_back(2);
    place.layout.strides.push_back(1);
  }
  return place;
}

Tensor Archive::Read(std::string_view name, const Place& place) {
  auto found = storages_.find(place.entry);
  if (found == storages_.end()) found = storages_.emplace(place.entry, zip_.Map(place.entry)).first;
  const std::string what = absl::StrCat("the weight ", Quoted(name));
  if (found->second.bytes.empty() && place.layout.End() > 0) {
    Fail(what, " was saved without data, as a fake or meta tensor is; export with real weights");
  }
  return formats::ReadTensor(what, place.dtype, place.layout, found->second);
}

}  // namespace isotrace::pt2
