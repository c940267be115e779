#include "trimtab/client/config.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "auth/credentials.h"
#include "config/kubeconfig.h"
#include "config/plugin_policy.h"
#include "trimtab/api/files.h"
#include "trimtab/api/status.h"
#include "trimtab/api/text.h"
#include "trimtab/base/environment.h"
#include "trimtab/base/url.h"

namespace trimtab {
namespace {

using internal::GetEnvironmentVariable;

// Selects a kubeconfig or the pod's service account, in the order of `options.precedence`.
absl::StatusOr<Config> FindConfig(const ConfigOptions& options) {
  const bool has_kubectl_precedence = options.precedence == ConfigPrecedence::kKubectl;
  const bool is_in_pod = !GetEnvironmentVariable("KUBERNETES_SERVICE_HOST").empty();
  std::vector<std::string> paths = {options.kubeconfig};
  if (options.kubeconfig.empty())
    paths = absl::StrSplit(GetEnvironmentVariable("KUBECONFIG"), ':', absl::SkipEmpty());
  if (paths.empty()) {
    paths = {GetEnvironmentVariable("HOME") + "/.kube/config"};
    if (is_in_pod && options.context.empty()) {
      absl::StatusOr<Config> config = InClusterConfig();
      if ((config.ok() && !has_kubectl_precedence) || absl::IsNotFound(ReadFile(paths[0]).status()))
        return config;
    }
  }
  client_internal::Kubeconfig kubeconfig;
  absl::Status not_found_status;
  bool has_kubeconfig = false;
  for (const std::string& path : paths) {
    const absl::Status status = kubeconfig.Merge(path);
    if (!status.ok() && !absl::IsNotFound(status)) return status;
    not_found_status.Update(status);
    has_kubeconfig = has_kubeconfig || status.ok();
  }
  std::string default_namespace = "default";
  if (has_kubectl_precedence && (has_kubeconfig || options.kubeconfig.empty())) {
    if (absl::StatusOr<Config> pod_config = InClusterConfig(); pod_config.ok()) {
      default_namespace = pod_config->namespace_;
      if (kubeconfig.SelectsNoCluster(options.context)) {
        pod_config->namespace_ =
            kubeconfig.GetNamespace(options.context).value_or(default_namespace);
        return pod_config;
      }
    }
  }
  if (has_kubeconfig) return kubeconfig.Resolve(options.context, default_namespace);
  return absl::FailedPreconditionError(StrCat("no kubeconfig: ", not_found_status.message(),
                                              "; name one with --kubeconfig or KUBECONFIG"));
}

}  // namespace

absl::StatusOr<Config> LoadConfig(const ConfigOptions& options) {
  TRIMTAB_ASSIGN_OR_RETURN(Config config, FindConfig(options));
  if (!options.namespace_.empty()) config.namespace_ = options.namespace_;
  if (config.exec) {
    const absl::Status policy_status = client_internal::ApplyPluginPolicy(*config.exec);
    if (client_internal::UsesExecPlugin(config)) TRIMTAB_RETURN_IF_ERROR(policy_status);
    if (!policy_status.ok()) config.exec.reset();
  }
  return config;
}

absl::StatusOr<Config> InClusterConfig(const std::string& directory) {
  const std::string host = GetEnvironmentVariable("KUBERNETES_SERVICE_HOST");
  const std::string port = GetEnvironmentVariable("KUBERNETES_SERVICE_PORT");
  if (host.empty() || port.empty()) {
    return absl::FailedPreconditionError(
        "not in a cluster: KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT are not set");
  }
  Config config{.server = StrCat("https://", internal::FormatUrlHost(host), ":", port),
                .namespace_ = GetEnvironmentVariable("POD_NAMESPACE"),
                .certificate_authority = {.file = directory + "/ca.crt"},
                .token = {.file = directory + "/token"}};
  TRIMTAB_RETURN_IF_ERROR(WithRemedy(ReadFile(config.token.file).status(),
                                     "set automountServiceAccountToken: true on the pod"));
  if (config.namespace_.empty())
    config.namespace_ = ReadFile(directory + "/namespace").value_or("");
  absl::StripAsciiWhitespace(&config.namespace_);
  if (config.namespace_.empty()) config.namespace_ = "default";
  return config;
}

}  // namespace trimtab
