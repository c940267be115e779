// The subcommands for packages and instances, each with its parsed flags.

#ifndef TRIMTAB_CMD_PACKAGES_COMMANDS_H_
#define TRIMTAB_CMD_PACKAGES_COMMANDS_H_

#include <string>
#include <vector>

#include "absl/status/status.h"

namespace trimtab::cmd {

// In these structs, a member has the name of its command-line flag. flags.cc has the help texts.
struct CommonFlags {
  std::string kubeconfig;
  std::string context;
  std::string namespace_;
  std::string name;
  std::string timeout;  // A duration, or empty.
  bool wait = true;
};

// The flags that an install, an upgrade and a rollback share.
struct RolloutFlags : CommonFlags {
  bool replace = false;
  bool no_hooks = false;
};

struct InstallFlags : RolloutFlags {
  std::string path;
  std::string version;
  bool dry_run = false;
  bool adopt = false;
  bool rollback = true;
};
absl::Status InstallPackage(const InstallFlags& flags);
absl::Status PrintPackedObjects(const InstallFlags& flags);

struct RollbackFlags : RolloutFlags {
  std::string version;
};
absl::Status RollBackPackage(const RollbackFlags& flags);

struct UninstallFlags : CommonFlags {
  bool cascade = false;
  bool orphan = false;
  bool yes = false;
  bool no_hooks = false;
};
absl::Status UninstallPackage(const UninstallFlags& flags);

absl::Status SuspendPackage(const CommonFlags& flags);
absl::Status ResumePackage(const CommonFlags& flags);

absl::Status ListPackages(const CommonFlags& flags);
absl::Status PrintHistory(const CommonFlags& flags);

struct InstanceFlags : CommonFlags {
  std::string binding;
  std::string kind;
  std::string values_file;
  std::vector<std::string> value_overrides;
  bool adopt = false;
};
absl::Status CreateInstance(const InstanceFlags& flags);
absl::Status DeleteInstance(const CommonFlags& flags);

}  // namespace trimtab::cmd

#endif  // TRIMTAB_CMD_PACKAGES_COMMANDS_H_
