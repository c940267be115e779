// Checks of flag values that need no cluster. AddSubcommand calls the overload for a subcommand's
// flags before it runs the subcommand. Each returns a usage error that names the flag.

#ifndef TRIMTAB_CMD_FLAG_CHECKS_H_
#define TRIMTAB_CMD_FLAG_CHECKS_H_

#include "commands.h"
#include "packages/commands.h"

namespace trimtab::cmd {

struct ResolveFlags;

// This overload also reads the certificate directories. A missing file is not a usage error.
absl::Status CheckFlags(const RunFlags& flags);

absl::Status CheckFlags(const ManifestsFlags& flags);
absl::Status CheckFlags(const WhyFlags& flags);
absl::Status CheckFlags(const ResolveFlags& flags);
absl::Status CheckFlags(const GenerateFlags& flags);
absl::Status CheckFlags(const CommonFlags& flags);
absl::Status CheckFlags(const InstallFlags& flags);
absl::Status CheckFlags(const RollbackFlags& flags);
absl::Status CheckFlags(const InstanceFlags& flags);

}  // namespace trimtab::cmd

#endif  // TRIMTAB_CMD_FLAG_CHECKS_H_
