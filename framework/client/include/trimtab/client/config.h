// The address of a cluster and the credentials for it.
//
//   TRIMTAB_ASSIGN_OR_RETURN(Config config, LoadConfig());
//   config.timeout = absl::Seconds(5);

#ifndef TRIMTAB_CLIENT_CONFIG_H_
#define TRIMTAB_CLIENT_CONFIG_H_

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "trimtab/api/json.h"

namespace trimtab {

// An inline value, or a file that is reloaded when it rotates. `file` takes precedence over `data`.
struct Credential {
  bool empty() const { return data.empty() && file.empty(); }

  std::string data{};
  std::string file{};
};

// A program that prints an ExecCredential, as EKS, GKE and AKS use.
struct ExecPlugin {
  std::string api_version{};
  std::string command{};
  std::vector<std::string> args{};
  std::map<std::string, std::string> env{};
  std::string interactive_mode = "Never";  // "Never", "IfAvailable" or "Always".
  std::string install_hint{};
  bool provide_cluster_info = false;
  Json cluster_config{};  // The cluster's exec extension, sent if `provide_cluster_info` is set.
  absl::Duration timeout =
      absl::Minutes(10);  // Limits each run, which may include a browser login.
};

// The identity that requests act as, like kubectl's --as, --as-uid and --as-group.
struct Impersonation {
  std::string user{};
  std::string uid{};
  std::vector<std::string> groups{};
  std::map<std::string, std::vector<std::string>> extra{};
};

// The connection settings of a client, like client-go's rest.Config.
struct Config {
  std::string server{};
  std::string namespace_ = "default";  // Used for keys and objects without a namespace.

  Credential certificate_authority{};  // In PEM format. If empty, the system's CA bundle is used.
  bool insecure_skip_tls_verify = false;
  std::string tls_server_name{};
  std::string proxy_url{};  // If empty, HTTPS_PROXY, HTTP_PROXY and NO_PROXY apply as in kubectl.

  // Credentials are sent only to an https server.
  Credential client_certificate{};
  Credential client_key{};
  Credential token{};
  std::string username{};
  std::string password{};
  std::optional<ExecPlugin> exec{};
  Impersonation impersonate{};

  // Whether to request gzip. The default is true unless the server is on loopback, where
  // compression only adds latency.
  std::optional<bool> compression{};

  // The timeout of each call including its retries, or of each page of a list. It excludes an exec
  // plugin's run time.
  absl::Duration timeout = absl::Seconds(30);

  // The reload interval of credential files. They are also reloaded immediately after a 401 or a
  // failed handshake.
  absl::Duration reread_after = absl::Seconds(30);

  // The client-side rate limit. The default of zero disables it, since API Priority and Fairness
  // throttles on the server. Watches are exempt.
  double requests_per_second = 0;
  // The number of requests that may be sent at once before `requests_per_second` applies.
  int burst = 10;

  // Receives each warning from the server, on the calling thread. By default each is logged once.
  std::function<void(std::string_view)> on_warning{};
};

// The search order of LoadConfig inside a pod. Outside a pod, both values behave the same.
enum class ConfigPrecedence : uint8_t {
  // As controller-runtime: the named file, KUBECONFIG, the service account, ~/.kube/config.
  kController,
  // As kubectl: the named file, KUBECONFIG or ~/.kube/config, and the service account if that
  // selects no cluster. The default namespace is the pod's namespace.
  kKubectl,
};

// The options of LoadConfig, which correspond to kubectl's --kubeconfig, --context and --namespace.
struct ConfigOptions {
  std::string kubeconfig{};
  std::string context{};
  std::string namespace_{};
  ConfigPrecedence precedence = ConfigPrecedence::kController;
};

// Loads a kubeconfig or the pod's service account. Returns PermissionDenied if the kubeconfig needs
// an exec plugin that the user's kuberc forbids.
absl::StatusOr<Config> LoadConfig(const ConfigOptions& options = {});

// Returns the config of the pod's service account, which is mounted at `directory`.
absl::StatusOr<Config> InClusterConfig(
    const std::string& directory = "/var/run/secrets/kubernetes.io/serviceaccount");

}  // namespace trimtab

#endif  // TRIMTAB_CLIENT_CONFIG_H_
