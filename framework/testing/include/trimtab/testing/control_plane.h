// A real control plane on loopback: etcd, kube-apiserver and kube-controller-manager, so garbage
// collection, namespace deletion and Deployments work. It has no kubelet; see pod_stand_in.h.
//
//   TRIMTAB_ASSIGN_OR_RETURN(auto plane, ControlPlane::Start());
//   TRIMTAB_RETURN_IF_ERROR(plane->Apply("crds/webapps.yaml"));
//   Cluster cluster(plane->client());
//
// The executables are searched in the KUBEBUILDER_ASSETS directory, in PATH, and in the cache
// directory of Trimtab's `./dev test`; Start returns NotFound if one is missing. The processes are
// killed when this object is destroyed or the thread that started them exits. The user's kubeconfig
// is never read or written.

#ifndef TRIMTAB_TESTING_CONTROL_PLANE_H_
#define TRIMTAB_TESTING_CONTROL_PLANE_H_

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "trimtab/client/client.h"
#include "trimtab/testing/scratch.h"

namespace trimtab::testing {

struct ControlPlaneOptions {
  bool controller_manager = true;  // Whether to run kube-controller-manager.
  std::string etcd{};  // The path of the etcd executable. If empty, Start searches for it.
  std::vector<std::string> api_server_flags{};
  Cancellation cancellation{};  // Cancels startup.
};

// Returns a kubeconfig with one context, for the server, CA certificate and token of `config`.
std::string BuildKubeconfig(const Config& config);

class ControlPlane {
 public:
  static absl::StatusOr<std::unique_ptr<ControlPlane>> Start(ControlPlaneOptions options = {});

  // The config, the client and the kubeconfig file authenticate as a cluster administrator, with a
  // token.
  const Config& config() const { return config_; }
  const Client& client() const { return *client_; }  // NOLINT(bugprone-unchecked-optional-access)
  std::string kubeconfig() const { return dir_ / "kubeconfig"; }

  // Returns KUBECONFIG, and a PATH that contains the matching kubectl.
  std::map<std::string, std::string> environment() const;

  int port() const { return port_; }
  // Returns the CA that signs the serving certificate and client certificates.
  const KeyPair& authority() const { return ca_key_pair_; }
  const KeyPair& serving_certificate() const { return serving_key_pair_; }

  // Applies a manifest file, and waits until its CRDs can be used.
  absl::Status Apply(const std::string& manifest_file) const;

  // Returns a token for `service_account`. Creates the account, with no permissions, if it does not
  // exist.
  absl::StatusOr<std::string> TokenFor(const ObjectKey& service_account) const;

  // Kills the API server and starts another, which has no watch history.
  absl::Status RestartApiServer();

  // Takes a snapshot of etcd's data. Restarts etcd and the API server.
  absl::Status SaveEtcd();

  // Restores SaveEtcd's snapshot, which rolls resourceVersions back. Restarts etcd and the API
  // server.
  absl::Status RestoreEtcd();

 private:
  explicit ControlPlane(ControlPlaneOptions options) : options_(std::move(options)) {}

  absl::Status CreateCredentials();
  absl::Status StartEtcd();
  absl::Status StartApiServer();
  absl::Status StartControllerManager();
  absl::Status WaitForHttpPath(Subprocess& process, std::string_view name,
                               const std::string& path) const;
  absl::Status CopyEtcd(std::string_view from, std::string_view to);

  const ControlPlaneOptions options_;
  TempDir dir_;
  KeyPair ca_key_pair_;
  KeyPair serving_key_pair_;
  const int port_ = FindFreePort();
  const int etcd_port_ = FindFreePort();
  const int etcd_peer_port_ = FindFreePort();
  Config config_;
  std::optional<Client> client_;
  std::unique_ptr<Subprocess> etcd_;
  std::unique_ptr<Subprocess> api_server_;
  std::unique_ptr<Subprocess> controller_manager_;
};

}  // namespace trimtab::testing

#endif  // TRIMTAB_TESTING_CONTROL_PLANE_H_
