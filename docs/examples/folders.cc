// Creates the directory ROOT/NAMESPACE/NAME for each Folder, and removes it when the Folder is
// deleted. ROOT is the setting `root`.

#include <trimtab/trimtab.h>

#include <filesystem>
#include <string>
#include <system_error>

#include "folder.h"  // generated from folders.yaml

namespace {

namespace fs = std::filesystem;

// Returns the directory of `folder`, which is always below the root. Returns InvalidArgument if the
// Folder's namespace or name is not a valid file name, in which case it never had a directory.
absl::StatusOr<fs::path> GetDirectoryPath(const trimtab::Context& ctx, const Folder& folder) {
  fs::path path = ctx.settings()["root"].AsString();
  if (!path.is_absolute()) return absl::FailedPreconditionError("root must be an absolute path");
  for (const std::string& name : {folder.metadata.namespace_, folder.metadata.name}) {
    if (name.empty() || name == "." || name == ".." || name.contains('/')) {
      return trimtab::Terminal(
          absl::InvalidArgumentError("\"" + name + "\" is not a valid file name"));
    }
    path /= name;
    std::error_code ignored_error;  // `path` may not exist yet.
    if (fs::is_symlink(path, ignored_error)) {
      return absl::FailedPreconditionError(path.string() + " is a symbolic link");
    }
  }
  return path;
}

absl::StatusOr<fs::path> CreateDirectory(const trimtab::Context& ctx, const Folder& folder) {
  TRIMTAB_ASSIGN_OR_RETURN(fs::path path, GetDirectoryPath(ctx, folder));
  std::error_code error;
  fs::create_directories(path, error);
  if (error) return absl::ErrnoToStatus(error.value(), "creating " + path.string());
  return path;
}

trimtab::Result Sync(trimtab::Context& ctx, const Folder& folder) {
  const auto path = CreateDirectory(ctx, folder);
  if (!path.ok()) {
    ctx.SetCondition("Ready", false, "CreateFailed", path.status().message());
    return path.status();
  }
  ctx.SetCondition("Ready", true, "Created");
  return ctx.SetStatus(folder, {.path = path->string()});
}

trimtab::Result RemoveDirectory(trimtab::Context& ctx, const Folder& folder) {
  const auto path = GetDirectoryPath(ctx, folder);
  if (absl::IsInvalidArgument(path.status())) return trimtab::Done();
  if (!path.ok()) return path.status();
  std::error_code error;
  fs::remove_all(*path, error);  // Succeeds if the directory does not exist.
  if (error) return absl::ErrnoToStatus(error.value(), "removing " + path->string());
  return trimtab::Done();
}

}  // namespace

TRIMTAB_PLUGIN(processors) {
  processors.For<Folder>("folders")
      .Settings({{"root", "/var/lib/folders"}})
      .Resync(absl::Minutes(1))  // Repairs changes on disk, which no watch reports.
      .Cleanup("example.com/folder", RemoveDirectory)
      .Sync(Sync);
}
