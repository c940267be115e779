#include "config/plugin_policy.h"

#include <unistd.h>

#include <filesystem>

#include "absl/strings/str_split.h"
#include "trimtab/api/files.h"
#include "trimtab/api/status.h"
#include "trimtab/api/text.h"
#include "trimtab/api/yaml.h"
#include "trimtab/base/environment.h"
#include "trimtab/base/log.h"

namespace trimtab::client_internal {
namespace {

constexpr std::string_view kKubercAlpha = "kubectl.config.k8s.io/v1alpha1";
constexpr std::string_view kKubercBeta = "kubectl.config.k8s.io/v1beta1";
constexpr std::string_view kKubercStable = "kubectl.config.k8s.io/v1";

// Returns the first Preference document with a known apiVersion in the kuberc file `path`. Returns
// null if the file is empty, or if the version is v1alpha1, which has no policy fields.
absl::StatusOr<Json> ReadPreference(const std::string& path) {
  TRIMTAB_ASSIGN_OR_RETURN(const std::string text, ReadFile(path));
  TRIMTAB_ASSIGN_OR_RETURN(const std::vector<YamlDocument> documents, ParseYamlDocuments(text));
  for (const YamlDocument& document : documents) {
    if (document.value["kind"] != "Preference") continue;
    const std::string& version = document.value["apiVersion"].AsString();
    if (version == kKubercAlpha) return Json();
    if (version == kKubercBeta || version == kKubercStable) return document.value;
  }
  if (documents.empty()) return Json();
  return absl::InvalidArgumentError(StrCat("no document is a Preference of ", kKubercStable));
}

std::string NormalizePath(const std::filesystem::path& path) {
  std::string normalized_path = path.lexically_normal();
  if (normalized_path.size() > 1 && normalized_path.ends_with('/')) normalized_path.pop_back();
  return normalized_path;
}

// Returns the executable that `command` names, or "" if there is none. Symbolic links aren't
// resolved, and a match in a relative directory of PATH is rejected.
std::string FindExecutable(const std::string& command) {
  const auto is_executable = [](const std::string& path) {
    std::error_code ignored_error;
    return std::filesystem::is_regular_file(path, ignored_error) && access(path.c_str(), X_OK) == 0;
  };
  if (command.contains('/')) return is_executable(command) ? command : "";
  const std::vector<std::string> directories =
      absl::StrSplit(internal::GetEnvironmentVariable("PATH"), ':');
  for (const std::string& directory : directories) {
    const std::string path = NormalizePath(std::filesystem::path(directory) / command);
    if (is_executable(path)) return path.starts_with('/') ? path : "";
  }
  return "";
}

absl::StatusOr<std::vector<std::string>> ReadAllowlist(const Json& preference) {
  const bool accepts_name = preference["apiVersion"].AsString() == kKubercBeta;
  std::vector<std::string> commands;
  for (const Json& entry : preference["credentialPluginAllowlist"].AsArray()) {
    const auto make_error = [&](std::string_view cause) {
      return absl::InvalidArgumentError(
          StrCat("credentialPluginAllowlist[", commands.size(), "] ", cause));
    };
    const std::string name = accepts_name ? entry["name"].AsString() : "";
    std::string command = entry["command"].AsString();
    if (command.empty()) command = name;
    if (command.empty()) return make_error("has no command");
    if (!name.empty() && name != command) return make_error("has a name and a different command");
    if (const std::string normalized_path = NormalizePath(command); normalized_path != command)
      return make_error(
          StrCat("has the command \"", command, "\"; write \"", normalized_path, "\""));
    commands.push_back(std::move(command));
  }
  if (commands.empty()) {
    return absl::InvalidArgumentError(
        "credentialPluginPolicy is Allowlist, but credentialPluginAllowlist has no entry");
  }
  return commands;
}

absl::Status EnforcePolicy(const Json& preference, ExecPlugin& plugin) {
  const Json& policy = preference["credentialPluginPolicy"];
  if (policy == "Allowlist") {
    TRIMTAB_ASSIGN_OR_RETURN(const std::vector<std::string> allowlist, ReadAllowlist(preference));
    const std::string command = NormalizePath(plugin.command);
    const std::string executable = FindExecutable(command);
    for (const std::string& entry : allowlist) {
      if (entry != command && (executable.empty() || FindExecutable(entry) != executable)) continue;
      plugin.command = executable.empty() ? command : executable;
      return absl::OkStatus();
    }
    return absl::PermissionDeniedError(
        StrCat("credential plugin ", plugin.command, " is not in credentialPluginAllowlist"));
  }
  if (!policy.is_null() && policy != "" && policy != "AllowAll" && policy != "DenyAll") {
    return absl::InvalidArgumentError(StrCat(
        "credentialPluginPolicy must be AllowAll, DenyAll or Allowlist, got ", policy.Dump()));
  }
  if (!preference["credentialPluginAllowlist"].is_null()) {
    return absl::InvalidArgumentError(
        "credentialPluginAllowlist requires credentialPluginPolicy: Allowlist");
  }
  if (policy != "DenyAll") return absl::OkStatus();
  return absl::PermissionDeniedError(StrCat("credential plugin ", plugin.command,
                                            " is forbidden by credentialPluginPolicy: DenyAll"));
}

}  // namespace

absl::Status ApplyPluginPolicy(ExecPlugin& plugin) {
  const std::string explicit_path = internal::GetEnvironmentVariable("KUBERC");
  if (explicit_path == "off") return absl::OkStatus();
  const std::string path = explicit_path.empty()
                               ? internal::GetEnvironmentVariable("HOME") + "/.kube/kuberc"
                               : explicit_path;
  const absl::StatusOr<Json> preference = ReadPreference(path);
  if (preference.ok()) return Annotate(EnforcePolicy(*preference, plugin), StrCat("kuberc ", path));
  // As in kubectl, an unreadable file is an error only if KUBERC names it. An unreadable default
  // file is ignored.
  if (!explicit_path.empty()) {
    return absl::InvalidArgumentError(StrCat("kuberc ", path, ": ", preference.status().message()));
  }
  if (!absl::IsNotFound(preference.status()))
    LogWarning(StrCat("ignoring kuberc ", path, ": ", preference.status().message()));
  return absl::OkStatus();
}

}  // namespace trimtab::client_internal
