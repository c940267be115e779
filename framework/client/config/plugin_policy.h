// The credential plugin policy in the user's kuberc, which kubectl enforces since 1.35.

#ifndef TRIMTAB_CLIENT_CONFIG_PLUGIN_POLICY_H_
#define TRIMTAB_CLIENT_CONFIG_PLUGIN_POLICY_H_

#include "trimtab/client/config.h"

namespace trimtab::client_internal {

// Reads the file in KUBERC or else ~/.kube/kuberc, unless KUBERC is "off". Returns PermissionDenied
// if its policy forbids `plugin`, and InvalidArgument if the policy is malformed. If an allowlist
// permits the plugin, replaces `plugin.command` with the path that was checked.
absl::Status ApplyPluginPolicy(ExecPlugin& plugin);

}  // namespace trimtab::client_internal

#endif  // TRIMTAB_CLIENT_CONFIG_PLUGIN_POLICY_H_
