#include "trimtab/runtime/plugin.h"

#include <dlfcn.h>
#include <link.h>

#include <filesystem>

#include "trimtab/api/files.h"
#include "trimtab/api/text.h"
#include "trimtab/queue/workers.h"
#include "trimtab/runtime/processor_map.h"

namespace trimtab {
namespace {

// Returns whether the plugin in `file_contents` was built against this library's headers. A header
// stamp is the digest of those headers. A plugin gets it from the linker, from an installed
// version.h, or from both, and every occurrence must match. A plugin without a header stamp was
// built against an older Trimtab, so it does not match.
bool MatchesHeaderStamp(std::string_view file_contents) {
  constexpr std::string_view kPrefix = "TRIMTAB_HEADERS_";
  constexpr size_t kDigestLength = 16;
  for (size_t offset = file_contents.find(kPrefix); offset != std::string_view::npos;
       offset = file_contents.find(kPrefix, offset + 1)) {
    const std::string stamp(file_contents.substr(offset, kPrefix.size() + kDigestLength));
    // This library defines trimtab_header_stamp with its own header stamp as the symbol version, so
    // the lookup fails for any other stamp.
    if (dlvsym(RTLD_DEFAULT, "trimtab_header_stamp", stamp.c_str()) == nullptr) return false;
  }
  return file_contents.contains(kPrefix);
}

// Fails unless `file_contents` is a complete ELF file with a compatible TRIMTAB_PLUGIN block.
absl::Status CheckPluginAbi(const std::string& file_contents) {
  if (file_contents.find(ELFMAG) != 0) {
    return absl::InvalidArgumentError("the file is not a shared library: it has no ELF header");
  }
  // dlopen would crash on a truncated file. The section header table is at the end of an ELF file,
  // so a truncated file lacks part of that table.
  ElfW(Ehdr) header{};
  file_contents.copy(reinterpret_cast<char*>(&header), sizeof(header));
  if (header.e_shoff > file_contents.size() ||
      size_t{header.e_shnum} * header.e_shentsize > file_contents.size() - header.e_shoff) {
    return absl::InvalidArgumentError(
        StrCat("truncated ELF file: the section header table ends at byte ",
               header.e_shoff + size_t{header.e_shnum} * header.e_shentsize,
               ", but the file size is ", file_contents.size(), "; copy or build it again"));
  }
  constexpr std::string_view kStampPrefix = TRIMTAB_INTERNAL_STAMP_MARK;
  const size_t stamp_offset = file_contents.find(StrCat(kStampPrefix, "Trimtab "));
  if (stamp_offset == std::string_view::npos) {
    return absl::InvalidArgumentError(
        "the library is not a Trimtab plugin: it has no TRIMTAB_PLUGIN block");
  }
  const std::string_view stamp = &file_contents[stamp_offset + kStampPrefix.size()];
  if (stamp != TRIMTAB_INTERNAL_ABI) {
    return absl::FailedPreconditionError(StrCat("it was built for ", stamp,
                                                ", but this is " TRIMTAB_INTERNAL_ABI
                                                "; build it again against this one"));
  }
  if (!MatchesHeaderStamp(file_contents)) {
    return absl::FailedPreconditionError(
        "it was built for a Trimtab " TRIMTAB_VERSION
        " whose headers differ from this one's; build it again against this one");
  }
  return absl::OkStatus();
}

absl::Status LoadAndRegisterPlugin(const std::string& path, ProcessorMap& processors) {
  TRIMTAB_ASSIGN_OR_RETURN(const std::string file_contents, ReadFile(path));
  TRIMTAB_RETURN_IF_ERROR(CheckPluginAbi(file_contents));
  // dlopen would search the library path for a name without a slash, and might load another file.
  void* library =
      dlopen(std::filesystem::absolute(path).c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  void* entry_point = library != nullptr ? dlsym(library, "trimtab_register_plugin") : nullptr;
  if (entry_point == nullptr)
    return absl::FailedPreconditionError(dlerror());  // NOLINT(concurrency-mt-unsafe)
  return CatchExceptions([&] {
           reinterpret_cast<decltype(&trimtab_register_plugin)>(entry_point)(processors);
           return processors.status();
         })
      .status();
}

}  // namespace

absl::Status LoadPlugin(const std::string& path, ProcessorMap& processors) {
  return Annotate(LoadAndRegisterPlugin(path, processors), StrCat("plugin ", path));
}

}  // namespace trimtab

const char* trimtab_header_stamp(const char* stamp) { return stamp; }
