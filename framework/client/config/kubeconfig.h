#ifndef TRIMTAB_CLIENT_CONFIG_KUBECONFIG_H_
#define TRIMTAB_CLIENT_CONFIG_KUBECONFIG_H_

#include <map>
#include <optional>
#include <string>

#include "trimtab/client/config.h"

namespace trimtab::client_internal {

// One or more kubeconfig files, merged as kubectl merges them: the first definition of a name takes
// precedence.
class Kubeconfig {
 public:
  // Adds the entries of the file at `path`. Returns NotFound if the file is missing.
  absl::Status Merge(const std::string& path);

  // Returns the Config of `context`, or of the current context if `context` is empty.
  // `default_namespace` applies if the context names no namespace.
  absl::StatusOr<Config> Resolve(std::string context, const std::string& default_namespace) const;
  // Returns the namespace that `context` names, if any. An empty `context` means the current
  // context.
  std::optional<std::string> GetNamespace(const std::string& context) const;
  // True if no context is selected, or the selected one names neither a cluster nor a user. An
  // empty `context` means the current context.
  bool SelectsNoCluster(const std::string& context) const;

 private:
  // A cluster, user or context, and the path of the file that defines it.
  struct Entry {
    Json value;
    std::string file;
  };
  using Entries = std::map<std::string, Entry>;

  absl::Status MergeFile(const std::string& path, const Json& file);
  absl::StatusOr<const Entry*> FindEntry(const std::string& section, const std::string& name) const;

  std::map<std::string, Entries> sections_;  // The keys are "cluster", "user" and "context".
  std::string current_context_;
  std::string merged_paths_;  // Comma-separated paths, for error messages.
};

}  // namespace trimtab::client_internal

#endif  // TRIMTAB_CLIENT_CONFIG_KUBECONFIG_H_
