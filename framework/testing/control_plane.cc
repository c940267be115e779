#include "trimtab/testing/control_plane.h"

#include <csignal>
#include <filesystem>

#include "absl/strings/escaping.h"
#include "trimtab/api/authentication_v1.h"
#include "trimtab/api/core_v1.h"
#include "trimtab/api/files.h"
#include "trimtab/api/text.h"
#include "trimtab/base/environment.h"
#include "trimtab/base/random.h"
#include "trimtab/client/api.h"
#include "trimtab/client/discovery.h"

namespace trimtab::testing {
namespace {

namespace fs = std::filesystem;

constexpr absl::Duration kStartTimeout = absl::Minutes(3);
constexpr absl::Duration kPollInterval = absl::Milliseconds(50);

std::string GetExecutableSearchPath() {
  using trimtab::internal::GetEnvironmentVariable;
  const std::string assets_directory = GetEnvironmentVariable("KUBEBUILDER_ASSETS");
  const std::string cache_home = GetEnvironmentVariable("XDG_CACHE_HOME");
  const std::string cache_directory = StrCat(
      cache_home.empty() ? GetEnvironmentVariable("HOME") + "/.cache" : cache_home, "/trimtab");
  return StrCat(assets_directory, assets_directory.empty() ? "" : ":",
                GetEnvironmentVariable("PATH"), ":", cache_directory,
                "/kubernetes-1.34/bin:", cache_directory, "/etcd-server/usr/bin");
}

absl::StatusOr<std::unique_ptr<Subprocess>> StartProcess(std::vector<std::string> argv) {
  // NO_PROXY keeps the process from sending any request through an HTTP proxy.
  return Subprocess::Start(WithParentDeathSignal(
      {.argv = std::move(argv),
       .env = {{"PATH", GetExecutableSearchPath()}, {"NO_PROXY", "*"}, {"no_proxy", "*"}}}));
}

absl::Status CheckProcessRunning(Subprocess& process, std::string_view name) {
  constexpr size_t kMaxLogTailBytes = 2000;
  const std::optional<int> status = process.Poll();
  if (!status) return absl::OkStatus();
  if (*status == 127) {
    return absl::NotFoundError(StrCat(name,
                                      " is neither in KUBEBUILDER_ASSETS nor on PATH; "
                                      "run `./dev test` in Trimtab's source tree to download it"));
  }
  const std::string log = process.err();
  return absl::InternalError(
      StrCat(name, " exited with status ", *status, ":\n",
             log.substr(log.size() - std::min(log.size(), kMaxLogTailBytes))));
}

}  // namespace

std::string BuildKubeconfig(const Config& config) {
  const auto make_named_list = [](const char* section, Json value) {
    return Json::Array{Json::Map{{"name", "trimtab-local"}, {section, std::move(value)}}};
  };
  const Credential& ca = config.certificate_authority;
  const std::string pem = ca.file.empty() ? ca.data : ReadFile(ca.file).value_or("");
  return DumpYaml(Json::Map{
      {"apiVersion", "v1"},
      {"kind", "Config"},
      {"current-context", "trimtab-local"},
      {"clusters", make_named_list("cluster", Json::Map{{"server", config.server},
                                                        {"certificate-authority-data",
                                                         absl::Base64Escape(pem)}})},
      {"users", make_named_list("user", Json::Map{{"token", config.token.data}})},
      {"contexts", make_named_list("context", Json::Map{{"cluster", "trimtab-local"},
                                                        {"user", "trimtab-local"},
                                                        {"namespace", config.namespace_}})}});
}

absl::StatusOr<std::unique_ptr<ControlPlane>> ControlPlane::Start(ControlPlaneOptions options) {
  std::unique_ptr<ControlPlane> plane(new ControlPlane(std::move(options)));
  TRIMTAB_RETURN_IF_ERROR(plane->CreateCredentials());
  TRIMTAB_RETURN_IF_ERROR(plane->StartEtcd());
  TRIMTAB_RETURN_IF_ERROR(plane->StartApiServer());
  TRIMTAB_RETURN_IF_ERROR(plane->StartControllerManager());
  return plane;
}

absl::Status ControlPlane::CreateCredentials() {
  TRIMTAB_ASSIGN_OR_RETURN(ca_key_pair_, CreateCertificateAuthority(dir_, "authority"));
  TRIMTAB_ASSIGN_OR_RETURN(serving_key_pair_,
                           IssueCertificate(dir_, "server", ca_key_pair_, "/CN=kube-apiserver",
                                            "IP:127.0.0.1,IP:::1,DNS:localhost"));
  // The API server signs service account tokens with this key pair.
  TRIMTAB_RETURN_IF_ERROR(CreateCertificateAuthority(dir_, "accounts").status());
  config_ = {.server = StrCat("https://127.0.0.1:", port_),
             .certificate_authority = {.file = ca_key_pair_.certificate},
             .token = {.data = RandomText(32)}};
  dir_.Write("tokens.csv", StrCat(config_.token.data, ",admin,admin,system:masters\n"));
  dir_.Write("kubeconfig", BuildKubeconfig(config_));
  TRIMTAB_ASSIGN_OR_RETURN(const Client client, Client::Create(config_));
  client_ = client.WithFieldManager("test-admin");
  return absl::OkStatus();
}

absl::Status ControlPlane::StartEtcd() {
  const std::string client_url = StrCat("http://127.0.0.1:", etcd_port_);
  const std::string peer_url = StrCat("http://127.0.0.1:", etcd_peer_port_);
  TRIMTAB_ASSIGN_OR_RETURN(
      etcd_,
      StartProcess({options_.etcd.empty() ? "etcd" : options_.etcd, "--data-dir=" + dir_ / "etcd",
                    "--listen-client-urls=" + client_url, "--advertise-client-urls=" + client_url,
                    "--listen-peer-urls=" + peer_url, "--initial-advertise-peer-urls=" + peer_url,
                    "--initial-cluster=default=" + peer_url, "--heartbeat-interval=10",
                    "--election-timeout=100", "--quota-backend-bytes=8589934592",
                    "--unsafe-no-fsync"}));
  TRIMTAB_ASSIGN_OR_RETURN(const Client etcd, Client::Create({.server = client_url}));
  const Cancellation deadline = options_.cancellation.WithTimeout(kStartTimeout);
  while (!etcd.Stream("/health", [](std::string_view) { return absl::OkStatus(); }).ok()) {
    TRIMTAB_RETURN_IF_ERROR(CheckProcessRunning(*etcd_, "etcd"));
    TRIMTAB_RETURN_IF_ERROR(Annotate(deadline.Sleep(kPollInterval), "waiting for etcd"));
  }
  return absl::OkStatus();
}

absl::Status ControlPlane::StartApiServer() {
  std::vector<std::string> argv = {
      "kube-apiserver", StrCat("--etcd-servers=http://127.0.0.1:", etcd_port_),
      "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", StrCat("--secure-port=", port_),
      "--tls-cert-file=" + serving_key_pair_.certificate,
      "--tls-private-key-file=" + serving_key_pair_.key,
      "--client-ca-file=" + ca_key_pair_.certificate, "--token-auth-file=" + dir_ / "tokens.csv",
      "--authorization-mode=RBAC", "--service-account-key-file=" + dir_ / "accounts.crt",
      "--service-account-signing-key-file=" + dir_ / "accounts.key",
      "--service-account-issuer=https://kubernetes.default.svc",
      "--service-cluster-ip-range=10.96.0.0/16", "--endpoint-reconciler-type=none",
      "--disable-admission-plugins=ServiceAccount",
      // Without this flag, the API server connects to a webhook Service's cluster IP, which outside
      // a cluster belongs to an unrelated host.
      "--enable-aggregator-routing=true"};
  argv.insert(argv.end(), options_.api_server_flags.begin(), options_.api_server_flags.end());
  TRIMTAB_ASSIGN_OR_RETURN(api_server_, StartProcess(std::move(argv)));
  TRIMTAB_RETURN_IF_ERROR(WaitForHttpPath(*api_server_, "kube-apiserver", "/readyz"));
  return WaitForHttpPath(*api_server_, "kube-apiserver", "/api/v1/namespaces/default");
}

absl::Status ControlPlane::StartControllerManager() {
  if (!options_.controller_manager) return absl::OkStatus();
  TRIMTAB_ASSIGN_OR_RETURN(
      controller_manager_,
      StartProcess({"kube-controller-manager", "--kubeconfig=" + kubeconfig(),
                    "--leader-elect=false", "--secure-port=0",
                    "--root-ca-file=" + ca_key_pair_.certificate,
                    "--service-account-private-key-file=" + dir_ / "accounts.key",
                    "--flex-volume-plugin-dir=" + dir_ / "volumes", "--kube-api-qps=1000",
                    "--kube-api-burst=1000"}));
  return WaitForHttpPath(*controller_manager_, "kube-controller-manager",
                         "/api/v1/namespaces/default/serviceaccounts/default");
}

absl::Status ControlPlane::WaitForHttpPath(Subprocess& process, std::string_view name,
                                           const std::string& path) const {
  const Cancellation deadline = options_.cancellation.WithTimeout(kStartTimeout);
  while (true) {
    const absl::Status status = client().WithCancellation(deadline).Stream(
        path, [](std::string_view) { return absl::OkStatus(); });
    if (status.ok()) return status;
    TRIMTAB_RETURN_IF_ERROR(CheckProcessRunning(process, name));
    if (!deadline.Sleep(kPollInterval).ok())
      return Annotate(status, StrCat(name, " did not become ready"));
  }
}

std::map<std::string, std::string> ControlPlane::environment() const {
  return {{"KUBECONFIG", kubeconfig()},
          {"KUBECACHEDIR", dir_ / "kubectl-cache"},
          {"PATH", GetExecutableSearchPath()}};
}

absl::Status ControlPlane::Apply(const std::string& manifest_file) const {
  TRIMTAB_ASSIGN_OR_RETURN(const std::string text, ReadFile(manifest_file));
  const absl::StatusOr<std::vector<Object>> objects = ParseManifest(text);
  if (!objects.ok()) return Annotate(objects.status(), manifest_file);
  const Cancellation deadline = Cancellation().WithTimeout(kStartTimeout);
  Discovery discovery(client());
  for (const Object& object : *objects) {
    TRIMTAB_ASSIGN_OR_RETURN(const Resource resource,
                             discovery.Find(object.api_version, object.kind));
    TRIMTAB_RETURN_IF_ERROR(
        Annotate(Api<Object>(client(), resource).Apply(object).status(), manifest_file));
    if (object.kind != "CustomResourceDefinition") continue;
    const Json& spec = object.fields["spec"];
    for (const Json& version : spec["versions"].AsArray()) {
      const std::string api_version =
          FormatApiVersion(spec["group"].AsString(), version["name"].AsString());
      while (version["served"].AsBool() &&
             !discovery.Find(api_version, spec["names"]["kind"].AsString()).ok()) {
        TRIMTAB_RETURN_IF_ERROR(
            Annotate(deadline.Sleep(kPollInterval), StrCat("waiting for ", object.metadata.name)));
      }
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> ControlPlane::TokenFor(const ObjectKey& service_account) const {
  using authentication::v1::TokenRequest;
  const Api<core::v1::ServiceAccount> accounts(client());
  TRIMTAB_RETURN_IF_ERROR(accounts
                              .Apply({.metadata = {.name = service_account.name,
                                                   .namespace_ = service_account.namespace_}})
                              .status());
  const TokenRequest request;
  TRIMTAB_ASSIGN_OR_RETURN(const RawObject response,
                           accounts.raw().Create(service_account, TokenRequest::kType, &request,
                                                 {.subresource = "token"}));
  TRIMTAB_ASSIGN_OR_RETURN(const TokenRequest issued_token, Decode<TokenRequest>(response));
  return issued_token.status.token;
}

// Also restarts the controller manager, which would otherwise spend up to a minute in backoff.
absl::Status ControlPlane::RestartApiServer() {
  controller_manager_.reset();
  api_server_.reset();
  TRIMTAB_RETURN_IF_ERROR(StartApiServer());
  return StartControllerManager();
}

absl::Status ControlPlane::SaveEtcd() { return CopyEtcd("etcd", "etcd-saved"); }
absl::Status ControlPlane::RestoreEtcd() { return CopyEtcd("etcd-saved", "etcd"); }

absl::Status ControlPlane::CopyEtcd(std::string_view from, std::string_view to) {
  if (!fs::exists(dir_ / from))
    return absl::FailedPreconditionError("no saved etcd data: call SaveEtcd before RestoreEtcd");
  controller_manager_.reset();
  api_server_.reset();
  etcd_->Signal(SIGTERM);  // etcd runs without fsync, so it needs a graceful shutdown.
  TRIMTAB_RETURN_IF_ERROR(etcd_->Wait(Cancellation().WithTimeout(kStartTimeout)).status());
  fs::remove_all(dir_ / to);
  fs::copy(dir_ / from, dir_ / to, fs::copy_options::recursive);
  TRIMTAB_RETURN_IF_ERROR(StartEtcd());
  return RestartApiServer();
}

}  // namespace trimtab::testing
