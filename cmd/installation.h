// Builds the settings and processors from the flags that `run` and `manifests` share.

#ifndef TRIMTAB_CMD_INSTALLATION_H_
#define TRIMTAB_CMD_INSTALLATION_H_

#include "commands.h"
#include "trimtab/host/host.h"
#include "trimtab/runtime/settings.h"

namespace trimtab::cmd {

absl::StatusOr<Settings> LoadSettings(const InstallationFlags& flags);

// Loads the named plugins, and the bundled ones that the named processors need.
absl::Status LoadProcessors(const InstallationFlags& flags, const Settings& settings,
                            ProcessorMap& processors);

absl::StatusOr<Installation> BuildInstallation(const InstallationFlags& flags,
                                               const Settings& settings);

}  // namespace trimtab::cmd

#endif  // TRIMTAB_CMD_INSTALLATION_H_
