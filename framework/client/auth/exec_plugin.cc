#include <unistd.h>

#include "absl/strings/escaping.h"
#include "auth/credentials.h"
#include "trimtab/api/status.h"
#include "trimtab/api/text.h"
#include "trimtab/api/time.h"
#include "trimtab/base/subprocess.h"

namespace trimtab::client_internal {
namespace {

Json BuildClusterInfo(const Config& config, const ExecPlugin& plugin,
                      const CredentialSnapshot& snapshot) {
  Json cluster = Json::Map{{"server", config.server}, {"config", plugin.cluster_config}};
  const auto add_if_not_empty = [&](std::string_view name, const std::string& value) {
    if (!value.empty()) cluster.Mutable(name) = value;
  };
  add_if_not_empty("tls-server-name", config.tls_server_name);
  add_if_not_empty("certificate-authority-data", absl::Base64Escape(snapshot.ca_bundle));
  add_if_not_empty("proxy-url", config.proxy_url);
  if (config.insecure_skip_tls_verify) cluster.Mutable("insecure-skip-tls-verify") = true;
  if (config.compression == false) cluster.Mutable("disable-compression") = true;
  return cluster;
}

// Parses the plugin's `output` into `snapshot`. An error never quotes `output`, which may hold a
// credential.
absl::Status ParseExecCredential(const ExecPlugin& plugin, const std::string& output,
                                 CredentialSnapshot& snapshot) {
  const Json credential = Json::Parse(output).value_or(Json());
  if (credential["kind"] != "ExecCredential") {
    return absl::UnauthenticatedError("did not print an ExecCredential in JSON");
  }
  if (credential["apiVersion"] != plugin.api_version) {
    return absl::UnauthenticatedError(StrCat("printed apiVersion ",
                                             credential["apiVersion"].AsString(),
                                             ", but exec.apiVersion in the kubeconfig is ",
                                             plugin.api_version, "; set both to the same version"));
  }
  const Json& status = credential["status"];
  snapshot.token = status["token"].AsString();
  snapshot.certificate = status["clientCertificateData"].AsString();
  snapshot.key = status["clientKeyData"].AsString();
  if (snapshot.certificate.empty() != snapshot.key.empty() ||
      (snapshot.token.empty() && snapshot.key.empty())) {
    return absl::UnauthenticatedError("printed neither a token nor a certificate with its key");
  }
  snapshot.plugin_expiry = absl::InfiniteFuture();
  if (const Json& expiry = status["expirationTimestamp"]; !expiry.is_null()) {
    TRIMTAB_ASSIGN_OR_RETURN(const MicroTime time, MicroTime::Parse(expiry.AsString()));
    if (time) snapshot.plugin_expiry = time.time();
  }
  return absl::OkStatus();
}

absl::Status RunPluginCommand(const Config& config, const ExecPlugin& plugin,
                              const Cancellation& cancellation, CredentialSnapshot& snapshot) {
  const bool is_interactive = plugin.interactive_mode != "Never" && isatty(STDIN_FILENO) != 0;
  if (plugin.interactive_mode == "Always" && !is_interactive) {
    return absl::UnauthenticatedError("interactiveMode is Always, but stdin is not a terminal");
  }
  Json spec = Json::Map{{"interactive", is_interactive}};
  if (plugin.provide_cluster_info)
    spec.Mutable("cluster") = BuildClusterInfo(config, plugin, snapshot);

  Command command{.argv = plugin.args,
                  .env = plugin.env,
                  .inherit_stdin = is_interactive,
                  .err = Command::Stream::kInherit};
  command.argv.insert(command.argv.begin(), plugin.command);
  command.env["KUBERNETES_EXEC_INFO"] =
      Json(
          Json::Map{{"apiVersion", plugin.api_version}, {"kind", "ExecCredential"}, {"spec", spec}})
          .Dump();
  // An interactive plugin may wait for the user to log in, so it ignores the caller's deadline. The
  // stop token and `plugin.timeout` still apply.
  const Cancellation caller_cancellation =
      is_interactive ? Cancellation(cancellation.token()) : cancellation;
  const absl::StatusOr<CommandResult> result =
      RunCommand(command, caller_cancellation.WithTimeout(plugin.timeout));
  if (absl::IsDeadlineExceeded(result.status()) && !caller_cancellation.cancelled()) {
    return absl::DeadlineExceededError(
        StrCat("did not exit within its timeout of ", absl::FormatDuration(plugin.timeout)));
  }
  if (absl::IsNotFound(result.status())) {
    return absl::UnauthenticatedError(StrCat(
        "command is not installed; ",
        plugin.install_hint.empty() ? "install it, or add it to PATH" : plugin.install_hint));
  }
  if (!result.ok()) return result.status();
  if (result->exit_status != 0) {
    return absl::UnauthenticatedError(
        StrCat("exited with status ", result->exit_status, "; see its stderr output above"));
  }
  return ParseExecCredential(plugin, result->out, snapshot);
}

}  // namespace

absl::Status RunExecPlugin(const Config& config, const ExecPlugin& plugin,
                           const Cancellation& cancellation, CredentialSnapshot& snapshot) {
  return Annotate(RunPluginCommand(config, plugin, cancellation, snapshot),
                  StrCat("credential plugin ", plugin.command));
}

}  // namespace trimtab::client_internal
