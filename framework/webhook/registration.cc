#include "trimtab/webhook/registration.h"

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "trimtab/api/text.h"
#include "trimtab/base/url.h"

namespace trimtab {
namespace {

Json BuildClientConfig(const HookSite& site, const std::string& path,
                       const std::string& ca_bundle) {
  Json config;
  if (site.url.empty()) {
    config.Mutable("service") = Json::Map{
        {"namespace", site.namespace_}, {"name", site.service()}, {"path", path}, {"port", 443}};
  } else {
    config.Mutable("url") = site.url + path;
  }
  if (!ca_bundle.empty()) config.Mutable("caBundle") = absl::Base64Escape(ca_bundle);
  return config;
}

Json BuildNamespaceSelector(const char* operation, Json::Array names) {
  return Json::Map{
      {"matchExpressions", Json::Array{Json::Map{{"key", "kubernetes.io/metadata.name"},
                                                 {"operator", operation},
                                                 {"values", std::move(names)}}}}};
}

Json BuildWebhook(const Hooks& hooks, const HookSite& site, Json client_config,
                  Json::Array operations) {
  const Resource& resource = hooks.resource;
  Json webhook =
      Json::Map{{"name", StrCat(hooks.name, ".hooks.trimtab.dev")},
                {"admissionReviewVersions", Json::Array{"v1"}},
                {"sideEffects", "NoneOnDryRun"},
                {"failurePolicy", "Fail"},
                {"clientConfig", std::move(client_config)},
                {"rules", Json::Array{Json::Map{{"apiGroups", Json::Array{resource.group}},
                                                {"apiVersions", Json::Array{resource.version}},
                                                {"resources", Json::Array{resource.plural}},
                                                {"operations", std::move(operations)}}}}};
  // Only built-in kinds have a protobuf encoding.
  const bool is_builtin = resource.protobuf;
  if (!site.watched.empty()) {
    webhook.Mutable("namespaceSelector") =
        BuildNamespaceSelector("In", {site.watched.begin(), site.watched.end()});
  } else if (is_builtin) {
    webhook.Mutable("namespaceSelector") =
        BuildNamespaceSelector("NotIn", {"kube-system", site.namespace_});
  }
  for (const auto& [key, selector_operator, values] : site.selected.requirements()) {
    // A LabelSelector cannot compare numbers, so Gt and Lt become Exists, which matches more
    // namespaces than are watched.
    constexpr std::array kOperatorNames = {"In",           "NotIn",  "Exists",
                                           "DoesNotExist", "Exists", "Exists"};
    Json requirement = Json::Map{
        {"key", key}, {"operator", kOperatorNames[static_cast<size_t>(selector_operator)]}};
    if (selector_operator <= Selector::Operator::kNotIn)
      requirement.Mutable("values") = Json::Array(values.begin(), values.end());
    webhook.Mutable("namespaceSelector")
        .Mutable("matchExpressions")
        .MutableArray()
        .push_back(std::move(requirement));
  }
  return webhook;
}

HookRegistration BuildWebhookConfiguration(const std::string& kind, const std::string& plural,
                                           const std::string& name, Json::Array webhooks) {
  const Resource resource{"admissionregistration.k8s.io", "v1", kind, plural};
  return {resource, name,
          Json::Map{{"apiVersion", resource.api_version()},
                    {"kind", kind},
                    {"metadata", Json::Map{{"name", name}}},
                    {"webhooks", std::move(webhooks)}}};
}

HookRegistration BuildConversionRegistration(const Hooks& hooks, Json client_config) {
  Json patch;
  patch.Mutable("spec").Mutable("conversion") =
      Json::Map{{"strategy", "Webhook"},
                {"webhook", Json::Map{{"conversionReviewVersions", Json::Array{"v1"}},
                                      {"clientConfig", std::move(client_config)}}}};
  return {{"apiextensions.k8s.io", "v1", "CustomResourceDefinition", "customresourcedefinitions"},
          hooks.resource.name(),
          std::move(patch),
          /*is_crd=*/true};
}

}  // namespace

absl::StatusOr<std::string> HookSite::GetHost() const {
  if (url.empty()) return StrCat(service(), ".", namespace_, ".svc");
  const absl::Status invalid_url_error = absl::InvalidArgumentError(
      StrCat("invalid webhook URL \"", url, "\": expected https://HOST:PORT"));
  // The API server rejects user information, a query and a fragment.
  if (!url.starts_with("https://") || url.ends_with('/') ||
      url.find_first_of("@?# ") != std::string::npos) {
    return invalid_url_error;
  }
  const auto [url_host, port] = internal::SplitHostPort(internal::SplitUrl(url).host_port);
  uint32_t port_number = 0;
  if (port && (!absl::SimpleAtoi(ToAbslStringView(*port), &port_number) || port_number == 0 ||
               port_number > UINT16_MAX)) {
    return invalid_url_error;
  }
  const std::string_view host = internal::ParseUrlHost(url_host);
  if (host.empty() || host.find_first_of("[]") != std::string_view::npos) return invalid_url_error;
  return std::string(host);
}

std::vector<HookRegistration> RegistrationsFor(const std::vector<Hooks>& hooks,
                                               const HookSite& site, const std::string& ca_bundle) {
  std::vector<HookRegistration> registrations;
  Json::Array validating_webhooks;
  Json::Array mutating_webhooks;
  for (const Hooks& kind_hooks : hooks) {
    const auto build_client_config = [&](const char* verb) {
      return BuildClientConfig(site, StrCat("/", verb, "/", kind_hooks.name), ca_bundle);
    };
    Json::Array validated_operations;
    if (kind_hooks.validate) validated_operations = {"CREATE", "UPDATE"};
    if (kind_hooks.validate_delete) validated_operations.emplace_back("DELETE");
    if (!validated_operations.empty())
      validating_webhooks.push_back(
          BuildWebhook(kind_hooks, site, build_client_config("validate"), validated_operations));
    if (kind_hooks.set_defaults) {
      mutating_webhooks.push_back(
          BuildWebhook(kind_hooks, site, build_client_config("default"), {"CREATE", "UPDATE"}));
    }
    if (!kind_hooks.versions.empty())
      registrations.push_back(
          BuildConversionRegistration(kind_hooks, build_client_config("convert")));
  }
  if (!mutating_webhooks.empty()) {
    registrations.push_back(BuildWebhookConfiguration("MutatingWebhookConfiguration",
                                                      "mutatingwebhookconfigurations", site.name,
                                                      mutating_webhooks));
  }
  if (!validating_webhooks.empty()) {
    registrations.push_back(BuildWebhookConfiguration("ValidatingWebhookConfiguration",
                                                      "validatingwebhookconfigurations", site.name,
                                                      validating_webhooks));
  }
  return registrations;
}

}  // namespace trimtab
