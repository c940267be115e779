#include "installation.h"

#include <algorithm>
#include <filesystem>
#include <map>

#include "absl/strings/str_join.h"
#include "trimtab/api/text.h"
#include "trimtab/runtime/plugin.h"
#include "usage_error.h"

namespace trimtab::cmd {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> GetDefaultProcessors() { return {"operator", "instance"}; }

// The path of each plugin that is installed with the command, by name.
std::map<std::string, std::string> FindBundledPlugins() {
  std::error_code ignored_error;
  std::map<std::string, std::string> plugins;
  const fs::path directory =
      fs::read_symlink("/proc/self/exe", ignored_error).parent_path() / "../lib/trimtab";
  for (const fs::path& file : fs::directory_iterator(directory, ignored_error)) {
    if (file.extension() == ".so") plugins[file.stem()] = file.lexically_normal();
  }
  return plugins;
}

}  // namespace

absl::StatusOr<Settings> LoadSettings(const InstallationFlags& flags) {
  Settings settings;
  if (!flags.config.empty()) {
    TRIMTAB_ASSIGN_OR_RETURN(settings, Settings::Load(flags.config));
  }
  if (!flags.processors.empty()) settings.manager.processors = flags.processors;
  if (!flags.namespaces.empty() || !flags.namespace_selector.empty()) {
    settings.namespaces = flags.namespaces;
    settings.namespace_selector = flags.namespace_selector;
  }
  settings.plugins.insert(settings.plugins.end(), flags.plugins.begin(), flags.plugins.end());
  if (settings.manager.processors.empty() && settings.plugins.empty() &&
      flags.linked_plugin == nullptr) {
    settings.manager.processors = GetDefaultProcessors();
  }
  return settings;
}

absl::Status LoadProcessors(const InstallationFlags& flags, const Settings& settings,
                            ProcessorMap& processors) {
  if (flags.linked_plugin != nullptr) flags.linked_plugin(processors);
  for (const std::string& path : settings.plugins)
    TRIMTAB_RETURN_IF_ERROR(LoadPlugin(path, processors));
  const std::map<std::string, std::string> bundled_plugins = FindBundledPlugins();
  std::vector<std::string> available_names = processors.names();
  for (const auto& [name, path] : bundled_plugins) available_names.push_back(name);
  const std::string remedy = StrCat("name one of ", absl::StrJoin(available_names, ", "),
                                    " with --processors, or load one with --plugin");
  for (const std::string& name : settings.manager.processors) {
    if (processors.Find(name).ok()) continue;
    if (!bundled_plugins.contains(name)) {
      const absl::Status not_found_error =
          absl::NotFoundError(StrCat("no processor is named \"", name, "\"; ", remedy));
      return flags.processors.empty() ? not_found_error : MarkUsageError(not_found_error);
    }
    TRIMTAB_RETURN_IF_ERROR(LoadPlugin(bundled_plugins.at(name), processors));
  }
  if (processors.names().empty())
    return absl::InvalidArgumentError(StrCat("there is no processor to run; ", remedy));
  return settings.ApplyTo(processors);
}

absl::StatusOr<Installation> BuildInstallation(const InstallationFlags& flags,
                                               const Settings& settings) {
  const absl::StatusOr<Selector> selector = Selector::Parse(settings.namespace_selector);
  TRIMTAB_RETURN_IF_ERROR(Annotate(selector.status(), "the namespace selector"));
  Installation installation{
      .name = flags.name.empty() ? flags.lease_name : flags.name,
      .namespaces = settings.namespaces,
      .manager = settings.manager,
      .namespace_selector = *selector,
      .shard = flags.shard,
      .shard_by = flags.shard_by == "namespace" ? ShardBy::kNamespace : ShardBy::kKey};
  if (installation.name.empty() &&
      std::ranges::is_permutation(settings.manager.processors, GetDefaultProcessors())) {
    installation.name = "trimtab";
  }
  if (!flags.own_namespace.empty()) {
    installation.own_namespace = flags.own_namespace;
  } else if (settings.namespaces.size() == 1 && !settings.namespaces[0].empty()) {
    installation.own_namespace = settings.namespaces[0];
  }
  return installation;
}

}  // namespace trimtab::cmd
