// The settings file of `trimtab run`. docs/running.md lists its keys.

#ifndef TRIMTAB_RUNTIME_SETTINGS_H_
#define TRIMTAB_RUNTIME_SETTINGS_H_

#include <map>
#include <string>
#include <vector>

#include "trimtab/base/log.h"
#include "trimtab/runtime/manager_options.h"
#include "trimtab/runtime/processor_map.h"

namespace trimtab {

class Settings {
 public:
  // Reads and validates the YAML file at `path`. The error for an unknown key suggests the most
  // similar known key.
  static absl::StatusOr<Settings> Load(const std::string& path);

  // Overrides `config` with the file's `client` section.
  void ApplyTo(Config& config) const;

  // Overrides each processor's settings with the file's `tuning` and `settings` sections. Fails if
  // a section names a processor that is neither in `processors` nor in the file's `processors`
  // list.
  absl::Status ApplyTo(ProcessorMap& processors) const;

  ManagerOptions manager;
  // The plugin paths. Load resolves a relative path against the settings file's directory.
  std::vector<std::string> plugins;
  std::vector<std::string> namespaces;
  std::string namespace_selector;
  // The other clusters, by name. Load resolves their kubeconfig paths in the same way as `plugins`.
  std::map<std::string, ConfigOptions> clusters;
  LogFormat log_format = LogFormat::kText;
  Severity log_level = Severity::kInfo;

 private:
  std::string path_;
  Json file_;
};

}  // namespace trimtab

#endif  // TRIMTAB_RUNTIME_SETTINGS_H_
