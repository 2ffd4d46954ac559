// Checks the text of README.md and docs/. docs/contributing.md says how code gets into them.
#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "gtest/gtest.h"
#include "isotrace/tests/docs/read_text.h"

namespace isotrace {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> Lines(const std::string& text) { return absl::StrSplit(text, '\n'); }

std::vector<fs::path> FilesIn(const fs::path& folder, std::string_view extension) {
  std::vector<fs::path> paths;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (entry.path().extension() == extension) paths.push_back(entry.path());
  }
  return paths;
}

std::vector<fs::path> AllPages() {
  std::vector<fs::path> pages = FilesIn("docs", ".md");
  pages.emplace_back("README.md");
  return pages;
}

// GitHub's rule.
std::string AnchorOf(std::string_view heading) {
  std::string anchor;
  for (const char c : heading.substr(heading.find(' ') + 1)) {
    if (absl::ascii_isalnum(c) || c == '_' || c == '-') anchor += absl::ascii_tolower(c);
    if (c == ' ') anchor += '-';
  }
  return anchor;
}

struct Page {
  explicit Page(const std::string& text) {
    std::string fence;  // The line that opened the block which we are in.
    for (const std::string& indented : Lines(text)) {
      const std::string line(absl::StripAsciiWhitespace(indented));
      if (line.starts_with("```")) {
        fence = fence.empty() ? line : "";
        if (fence == "```cpp") blocks.emplace_back();
      } else if (fence == "```cpp") {
        blocks.back() += line + "\n";
      } else if (fence.empty()) {
        ReadProse(line);
      }
    }
  }

  void ReadProse(const std::string& line) {
    if (line.starts_with('#')) anchors.insert(AnchorOf(line));
    bool in_code = false;
    for (size_t i = 0; i < line.size(); ++i) {
      if (line[i] == '`') in_code = !in_code;
      if (in_code || line.compare(i, 2, "](") != 0) continue;
      links.push_back(line.substr(i + 2, line.find(')', i) - i - 2));
    }
  }

  std::vector<std::string> blocks, links;
  std::set<std::string> anchors;
};

// Without white space and comments, which the formatter moves.
std::string Bare(const std::string& code) {
  std::string bare;
  for (const std::string& line : Lines(code)) {
    bool in_string = false;
    for (size_t i = 0; i < line.size() && (in_string || line.compare(i, 2, "//") != 0); ++i) {
      if (line[i] == '"') in_string = !in_string;
      if (!absl::ascii_isspace(line[i])) bare += line[i];
    }
  }
  return bare;
}

// Whether `bare_source` has each #include of the block, and each run of lines between blank ones.
bool Holds(const std::string& bare_source, const std::string& block) {
  std::vector<std::string> pieces(1);
  for (const std::string& line : Lines(block)) {
    pieces.back() += Bare(line);
    if (line.empty() || line.starts_with("#include")) pieces.emplace_back();
  }
  return std::ranges::all_of(
      pieces, [&](const std::string& piece) { return absl::StrContains(bare_source, piece); });
}

bool Resolves(const fs::path& from, const std::string& link) {
  const auto [file, anchor] = std::pair<std::string, std::string>(absl::StrSplit(link, '#'));
  const fs::path target = file.empty() ? from : from.parent_path() / file;
  return fs::exists(target) && (anchor.empty() || Page(ReadText(target)).anchors.contains(anchor));
}

std::string PrintedBy(const char* program) {
  FILE* pipe = popen(program, "r");
  if (pipe == nullptr) return "";
  std::string text;
  for (int c = 0; (c = std::fgetc(pipe)) != EOF;) text += static_cast<char>(c);
  EXPECT_EQ(pclose(pipe), 0);
  return text;
}

TEST(Pages, EveryBlockOfCodeIsCompiled) {
  std::vector<std::string> sources;
  for (const fs::path& path : FilesIn("tests/docs", ".cc")) sources.push_back(Bare(ReadText(path)));
  for (const fs::path& path : AllPages()) {
    for (const std::string& block : Page(ReadText(path)).blocks) {
      EXPECT_TRUE(std::ranges::any_of(sources, [&](const auto& s) { return Holds(s, block); }))
          << "No source in tests/docs has this block of " << path << ":\n"
          << block;
    }
  }
}

TEST(Pages, EveryRelativeLinkResolves) {
  for (const fs::path& path : AllPages()) {
    for (const std::string& link : Page(ReadText(path)).links) {
      EXPECT_TRUE(absl::StrContains(link, "://") || Resolves(path, link)) << path << ": " << link;
    }
  }
}

TEST(Pages, TheReadmeLinksToEveryPage) {
  const std::vector<std::string> links = Page(ReadText("README.md")).links;
  for (const fs::path& path : FilesIn("docs", ".md")) {
    EXPECT_GT(std::ranges::count(links, path.string()), 0) << path;
  }
}

// A new composite may be missing, so that adding one takes no edit here.
TEST(Pages, TheOpTableIsCurrent) {
  constexpr char kAdvice[] = "\nRun: tools/bazel run //tools/op_table > docs/ops.md";
  const std::vector<std::string> page = Lines(ReadText("docs/ops.md"));
  const std::vector<std::string> fresh = Lines(PrintedBy("tools/op_table/op_table"));
  for (const std::string& line : page) {
    EXPECT_GT(std::ranges::count(fresh, line), 0) << "docs/ops.md is wrong in: " << line << kAdvice;
  }
  for (const std::string& line : fresh) {
    if (absl::StrContains(line, "| composite |")) continue;
    EXPECT_GT(std::ranges::count(page, line), 0) << "docs/ops.md lacks: " << line << kAdvice;
  }
}

TEST(Checks, FindBlocksLinksAndAnchors) {
  const Page page(
      "## `Jit`, and more\n[a](b.md#c) `[](int)`\n```cpp\n#if\n[](T t)\n```\n```\nx\n```");
  EXPECT_EQ(page.anchors, std::set<std::string>{"jit-and-more"});
  EXPECT_EQ(page.links, std::vector<std::string>{"b.md#c"});
  EXPECT_EQ(page.blocks, std::vector<std::string>{"#if\n[](T t)\n"});
}

TEST(Checks, NoticeChangedCodeAndBrokenLinks) {
  const std::string source = Bare("f(1,\n  2);  // Why.\ncheck();\ng(\"a//b\");");
  EXPECT_TRUE(Holds(source, "f(1, 2);\n\ng(\"a//b\");  // How.\n"));
  EXPECT_FALSE(Holds(source, "f(1, 2);\ng(\"a//b\");\n"));
  EXPECT_FALSE(Holds(source, "g(\"a//c\");\n"));
  EXPECT_TRUE(Resolves("README.md", "docs/tour.md#trace"));
  EXPECT_FALSE(Resolves("README.md", "docs/tour.md#absent"));
  EXPECT_FALSE(Resolves("docs/tour.md", "absent.md"));
}

}  // namespace
}  // namespace isotrace
