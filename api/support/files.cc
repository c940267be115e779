#include "trimtab/api/files.h"

#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>

#include "trimtab/api/text.h"

namespace trimtab {
namespace {

struct FileCloser {
  void operator()(FILE* file) const { (void)std::fclose(file); }
};
using File = std::unique_ptr<FILE, FileCloser>;

absl::Status MakeFileError(std::string_view verb, const std::string& path) {
  const int error = errno;
  return absl::ErrnoToStatus(error, StrCat("cannot ", verb, " ", path));
}

absl::StatusOr<std::string> ReadAll(FILE* file, const std::string& name) {
  std::string contents;
  std::array<char, 16384> block{};
  while (const size_t size = std::fread(block.data(), 1, block.size(), file)) {
    if (contents.size() + size > kMaxFileBytes) {
      return absl::InvalidArgumentError(
          StrCat(name, " is larger than the limit of ", kMaxFileBytes >> 20, " MiB"));
    }
    contents.append(block.data(), size);
  }
  if (std::ferror(file) != 0) return MakeFileError("read", name);
  return contents;
}

}  // namespace

absl::StatusOr<std::string> ReadFile(const std::string& path) {
  const File file(std::fopen(path.c_str(), "rbe"));
  if (file == nullptr) return MakeFileError("read", path);
  return ReadAll(file.get(), path);
}

absl::StatusOr<std::string> ReadStandardInput() { return ReadAll(stdin, "standard input"); }

absl::Status WriteFile(const std::string& path, std::string_view contents) {
  const File file(std::fopen(path.c_str(), "wbe"));
  if (file == nullptr ||
      std::fwrite(contents.data(), 1, contents.size(), file.get()) != contents.size() ||
      std::fflush(file.get()) != 0) {
    return MakeFileError("write", path);
  }
  return absl::OkStatus();
}

}  // namespace trimtab
