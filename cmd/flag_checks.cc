#include "flag_checks.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "package/package.h"
#include "traffic_commands.h"
#include "trimtab/api/status.h"
#include "trimtab/api/text.h"
#include "trimtab/codegen/generate.h"
#include "trimtab/host/host.h"
#include "trimtab/host/names.h"
#include "trimtab/server/http_server.h"
#include "trimtab/webhook/registration.h"
#include "usage_error.h"

namespace trimtab::cmd {
namespace {

struct FlagCheck {
  const char* flag;
  const std::string& value;  // Not checked if empty, which selects the default.
  absl::Status (*check_value)(const std::string&);
};

// Runs `checks` in order, and returns the first failure as a usage error that names the flag.
absl::Status RunChecks(std::initializer_list<FlagCheck> checks) {
  for (const auto& [flag, value, check_value] : checks) {
    if (!value.empty()) TRIMTAB_RETURN_IF_ERROR(MarkUsageError(Annotate(check_value(value), flag)));
  }
  return absl::OkStatus();
}

absl::Status RequireSyntax(bool is_valid, const std::string& value, std::string_view requirement) {
  if (is_valid) return absl::OkStatus();
  return absl::InvalidArgumentError(StrCat("\"", value, "\" must be ", requirement));
}

bool IsAlphanumericOr(const std::string& text, std::string_view punctuation) {
  return std::ranges::all_of(
      text, [&](char c) { return absl::ascii_isalnum(c) || punctuation.contains(c); });
}

absl::Status CheckNamespace(const std::string& name) { return CheckNamespaceName(name); }

absl::Status CheckSubdomain(const std::string& name) {
  constexpr size_t kMaxLength = 253;
  const std::vector<std::string> labels = absl::StrSplit(name, '.');
  const auto is_label = [](const std::string& label) {
    return !label.empty() && IsAlphanumericOr(label, "-") && !label.starts_with('-') &&
           !label.ends_with('-') && std::ranges::none_of(label, absl::ascii_isupper);
  };
  return RequireSyntax(name.size() <= kMaxLength && std::ranges::all_of(labels, is_label), name,
                       "at most 253 lower-case letters, digits, and inner dashes and dots");
}

absl::Status CheckKind(const std::string& kind) {
  return RequireSyntax(IsAlphanumericOr(kind, "-./"), kind, "a kind, such as Database");
}

absl::Status CheckImage(const std::string& image) {
  return RequireSyntax(IsAlphanumericOr(image, "-._/:@[]") && !image.contains("://") &&
                           image.find_last_of("/:@") != image.size() - 1,
                       image, "an image reference, such as example.com/operator:1.0");
}

absl::Status CheckSelector(const std::string& text) { return Selector::Parse(text).status(); }

absl::Status CheckBindAddress(const std::string& address) {
  return address == "0" ? absl::OkStatus() : HttpServer::IsLoopback(address).status();
}

absl::Status CheckDialAddress(const std::string& address) {
  uint32_t port = 0;
  const bool has_port = absl::SimpleAtoi(address.substr(address.rfind(':') + 1), &port);
  return RequireSyntax(has_port && port > 0 && port <= UINT16_MAX, address,
                       "HOST:PORT, with a port from 1 to 65535");
}

absl::Status CheckWebhookUrl(const std::string& url) {
  return HookSite{.url = url}.GetHost().status();
}

absl::Status CheckServiceName(const std::string& name) { return CheckInstallationName(name); }

absl::Status CheckLeaseFlag(const std::string& name) { return CheckLeaseName(name); }

absl::Status CheckInstallationFlags(const InstallationFlags& flags, bool has_service) {
  for (const std::string& name : flags.namespaces)
    TRIMTAB_RETURN_IF_ERROR(RunChecks({{"--namespace", name, CheckNamespace}}));
  return RunChecks(
      {{"--name", flags.name, CheckServiceName},
       {"--leader-election-id", flags.lease_name, has_service ? CheckServiceName : CheckLeaseFlag},
       {"--own-namespace", flags.own_namespace, CheckNamespace},
       {"--namespace-selector", flags.namespace_selector, CheckSelector}});
}

absl::Status CheckElectionFlags(const RunFlags& flags) {
  if (!flags.lease_duration && !flags.renew_deadline && !flags.retry_period)
    return absl::OkStatus();
  constexpr std::string_view kFlagNames =
      "--leader-elect-lease-duration, --leader-elect-renew-deadline and "
      "--leader-elect-retry-period";
  if (!flags.leader_elect && !flags.shard)
    return absl::InvalidArgumentError(StrCat(kFlagNames, " require --leader-elect or --shard"));
  const ElectionTiming defaults;
  return Annotate(CheckElectionTiming({flags.lease_duration.value_or(defaults.lease),
                                       flags.renew_deadline.value_or(defaults.renew_deadline),
                                       flags.retry_period.value_or(defaults.retry)}),
                  StrCat(kFlagNames, " give an invalid Lease"));
}

absl::Status CheckCertificateDirectory(const char* flag, const std::string& directory,
                                       const std::string& bind_address) {
  if (directory.empty() || bind_address == "0") return absl::OkStatus();
  return Annotate(CertificateFiles(directory)().status(), flag);
}

}  // namespace

absl::Status CheckFlags(const RunFlags& flags) {
  TRIMTAB_RETURN_IF_ERROR(CheckInstallationFlags(flags, flags.webhook_service));
  TRIMTAB_RETURN_IF_ERROR(MarkUsageError(CheckElectionFlags(flags)));
  TRIMTAB_RETURN_IF_ERROR(
      RunChecks({{"--health-probe-bind-address", flags.health_address, CheckBindAddress},
                 {"--metrics-bind-address", flags.metrics_address, CheckBindAddress},
                 {"--webhook-bind-address", flags.webhook_address, CheckBindAddress},
                 {"--webhook-url", flags.webhook_url, CheckWebhookUrl},
                 {"--event-sink", flags.event_sink,
                  [](const std::string& url) { return CheckSinkUrl(url); }}}));
  TRIMTAB_RETURN_IF_ERROR(CheckCertificateDirectory("--metrics-cert-dir", flags.metrics_cert_dir,
                                                    flags.metrics_address));
  return CheckCertificateDirectory("--webhook-cert-dir", flags.webhook_cert_dir,
                                   flags.webhook_address);
}

absl::Status CheckFlags(const ManifestsFlags& flags) {
  TRIMTAB_RETURN_IF_ERROR(CheckInstallationFlags(flags, flags.workload));
  return RunChecks({{"--image", flags.image, CheckImage},
                    {"--webhook-url", flags.webhook_url, CheckWebhookUrl}});
}

absl::Status CheckFlags(const WhyFlags& flags) {
  return RunChecks({{"KIND", flags.kind, CheckKind},
                    {"--namespace", flags.namespace_, CheckNamespace},
                    {"--own-namespace", flags.own_namespace, CheckNamespace},
                    {"--address", flags.address, CheckDialAddress}});
}

absl::Status CheckFlags(const ResolveFlags& flags) {
  return RunChecks({{"--namespace", flags.cluster.namespace_, CheckNamespace}});
}

absl::Status CheckFlags(const GenerateFlags& flags) {
  return RunChecks({{"--cpp-namespace", flags.cpp_namespace, codegen::CheckCppNamespace}});
}

absl::Status CheckFlags(const CommonFlags& flags) {
  return RunChecks(
      {{"NAME", flags.name, CheckSubdomain}, {"--namespace", flags.namespace_, CheckNamespace}});
}

absl::Status CheckFlags(const InstallFlags& flags) {
  return RunChecks({{"--name", flags.name, package::CheckPackageName},
                    {"--version", flags.version, package::CheckPackageVersion},
                    {"--namespace", flags.namespace_, CheckNamespace}});
}

absl::Status CheckFlags(const RollbackFlags& flags) {
  TRIMTAB_RETURN_IF_ERROR(CheckFlags(static_cast<const CommonFlags&>(flags)));
  return RunChecks({{"--version", flags.version, package::CheckPackageVersion}});
}

absl::Status CheckFlags(const InstanceFlags& flags) {
  TRIMTAB_RETURN_IF_ERROR(CheckFlags(static_cast<const CommonFlags&>(flags)));
  return RunChecks(
      {{"--binding", flags.binding, CheckSubdomain}, {"--kind", flags.kind, CheckKind}});
}

}  // namespace trimtab::cmd
