#include <algorithm>

#include "absl/strings/ascii.h"
#include "explanation_format.h"
#include "query.h"
#include "trimtab/api/tables.h"
#include "trimtab/api/text.h"
#include "trimtab/api/utf8.h"
#include "trimtab/base/log.h"
#include "trimtab/client/api.h"
#include "trimtab/diagnostics/endpoints.h"
#include "trimtab/diagnostics/why.h"
#include "trimtab/election/shard_member.h"

namespace trimtab {
namespace {

constexpr size_t kMaxResponseBytes = size_t{8} << 20;
constexpr int kTokenExpirationSeconds = 600;  // The API server's minimum.
constexpr absl::Duration kWhyRequestTimeout = absl::Seconds(15);

// Replaces C0, DEL and C1 characters, which could inject terminal escape sequences, with spaces.
std::string ReplaceControlCharacters(std::string_view text) {
  std::string sanitized_text = SanitizeUtf8(text, text.size());
  for (size_t i = 0; i < sanitized_text.size(); ++i) {
    // UTF-8 encodes the C1 characters as C2 80 to C2 9F.
    if (sanitized_text[i] == '\xc2' && static_cast<unsigned char>(sanitized_text[i + 1]) < 0xa0)
      sanitized_text.replace(i, 2, " ");
    if (absl::ascii_iscntrl(sanitized_text[i])) sanitized_text[i] = ' ';
  }
  return sanitized_text;
}

// Collects a response, and fails if its body exceeds kMaxResponseBytes.
class BoundedResponseSink final : public ResponseSink {
 public:
  void OnHeaders(const HttpResponseHeaders& headers) override { status = headers.status; }
  absl::Status OnData(std::string_view data) override {
    body += data;
    return body.size() > kMaxResponseBytes
               ? absl::OutOfRangeError("the /why response exceeds the limit of 8 MiB")
               : absl::OkStatus();
  }

  int status = 0;
  std::string body;
};

// Returns NotFound if the operator responds that it has no explanation for the object.
absl::StatusOr<Json> FetchExplanations(const Client& client, const std::string& path_prefix,
                                       const std::string& token, const WhyQuery& query) {
  constexpr size_t kMaxErrorBytes = 500;
  HttpRequest request{
      .target = StrCat(path_prefix, "/why?",
                       diagnostics_internal::FormatQuery({{"kind", query.kind},
                                                          {"namespace", query.key.namespace_},
                                                          {"name", query.key.name}}))};
  if (!token.empty()) request.headers.push_back(StrCat(kTokenHeader, ": ", token));
  TRIMTAB_RETURN_IF_ERROR(client.Prepare(request));
  BoundedResponseSink response;
  TRIMTAB_RETURN_IF_ERROR(client.transport().Send(
      request, client.cancellation().WithTimeout(kWhyRequestTimeout), response));
  Json json = Json::Parse(response.body).value_or(Json());
  if (response.status == 200 && json.is_array()) return json;
  if (response.status == 200)
    return absl::UnavailableError(
        "the /why response is not a JSON array; the server is not a Trimtab operator");
  const std::string message = ReplaceControlCharacters(
      json.contains("message")
          ? json["message"].AsString()
          : StrCat(absl::StripAsciiWhitespace(response.body.substr(0, kMaxErrorBytes))));
  return response.status == 404 && !json.is_map() ? absl::NotFoundError(message)
                                                  : absl::UnavailableError(message);
}

// Returns the Leases that operators hold. If `client` may not list them in all namespaces, uses the
// first of `fallback_namespaces` that has any.
absl::StatusOr<std::vector<Object>> FindOperatorLeases(
    const Client& client, const std::vector<std::string>& fallback_namespaces) {
  const Api<Object> api(client, {"coordination.k8s.io", "v1", "Lease", "leases", true});
  const auto list_leases = [&](const std::string& namespace_) {
    return api.List({.namespace_ = namespace_, .labels = {{kOperatorLabel, "true"}}});
  };
  absl::StatusOr<ObjectList<Object>> leases = list_leases("");
  if (absl::IsPermissionDenied(leases.status())) {
    for (const std::string& namespace_ : fallback_namespaces) {
      absl::StatusOr<ObjectList<Object>> namespace_leases = list_leases(namespace_);
      if (namespace_leases.ok() || namespace_ == fallback_namespaces[0])
        leases = std::move(namespace_leases);
      if (leases.ok() && !leases->items.empty()) break;
    }
  }
  if (!leases.ok()) return leases.status();
  std::erase_if(leases->items, [](const Object& lease) {
    return lease.fields["spec"]["holderIdentity"].AsString().empty();
  });
  return std::move(leases->items);
}

absl::StatusOr<std::string> RequestToken(const Client& client, const ObjectKey& service_account) {
  const Json request =
      Json::Map{{"apiVersion", "authentication.k8s.io/v1"},
                {"kind", "TokenRequest"},
                {"spec", Json::Map{{"expirationSeconds", kTokenExpirationSeconds}}}};
  const absl::StatusOr<RawObject> response =
      RawApi(client, {"", "v1", "ServiceAccount", "serviceaccounts", true})
          .Create(service_account, tables::kScalar<Shape::kJson>, &request,
                  {.subresource = "token"});
  if (!response.ok()) return absl::UnavailableError(response.status().message());
  return Json::Parse(response->bytes).value_or(Json())["status"]["token"].AsString();
}

// Sends `query` to the pod that holds `lease`. The holder's identity is the pod's name, "_" and a
// suffix.
absl::StatusOr<Json> FetchExplanationsFromHolder(const Client& client, Object lease,
                                                 const WhyQuery& query) {
  const std::string& holder = lease.fields["spec"]["holderIdentity"].AsString();
  const std::string& namespace_ = lease.metadata.namespace_;
  const std::string& port = lease.metadata.annotations[kDiagnosticsPortAnnotation];
  if (port.empty()) {
    return absl::UnavailableError(
        "the operator runs outside the cluster, or its metrics listener is on loopback; use "
        "--address");
  }
  const std::string& group = lease.metadata.labels[kShardGroupLabel];
  TRIMTAB_ASSIGN_OR_RETURN(
      const std::string token,
      RequestToken(client, {namespace_, GetWhyServiceAccountName(group.empty() ? lease.metadata.name
                                                                               : group)}));
  TRIMTAB_ASSIGN_OR_RETURN(
      const std::string proxy_path,
      RawApi(client, {"", "v1", "Pod", "pods", true})
          .GetObjectPath(
              {namespace_, StrCat("https:", holder.substr(0, holder.rfind('_')), ":", port)},
              "proxy"));
  return FetchExplanations(client, proxy_path, token, query);
}

}  // namespace

absl::StatusOr<Json> FetchExplanationsAtAddress(const std::string& address, const WhyQuery& query) {
  TRIMTAB_ASSIGN_OR_RETURN(const Client client, Client::Create({.server = "http://" + address}));
  absl::StatusOr<Json> result = FetchExplanations(client, "", "", query);
  if (result.ok()) return result;
  const std::string_view message = ToStdStringView(result.status().message());
  const char* remedy = nullptr;
  if (message.starts_with("cannot reach")) remedy = "cannot connect; is `trimtab run` running?";
  if (message.starts_with("the connection to")) remedy = "the address does not serve plain HTTP.";
  if (message.starts_with("not found: valid paths are /healthz"))
    remedy = "the address is the health probe listener.";
  return Annotate(remedy == nullptr
                      ? result.status()
                      : absl::UnavailableError(StrCat(
                            remedy, " Set --address to the operator's --metrics-bind-address")),
                  StrCat("the operator at ", address));
}

absl::StatusOr<Json> FetchExplanationsInCluster(const Client& client,
                                                const std::string& client_namespace,
                                                const WhyQuery& query) {
  TRIMTAB_ASSIGN_OR_RETURN(const std::vector<Object> leases,
                           FindOperatorLeases(client, {client_namespace, query.key.namespace_}));
  if (leases.empty()) {
    return absl::NotFoundError(
        "no operator holds a Lease in this cluster; for a local operator, pass its metrics "
        "address, as in --address 127.0.0.1:8080");
  }
  Json::Array explanations;
  std::string error_messages;
  std::string not_found_messages;
  for (const Object& lease : leases) {
    const absl::StatusOr<Json> result = FetchExplanationsFromHolder(client, lease, query);
    if (result.ok()) {
      explanations.insert(explanations.end(), result->AsArray().begin(), result->AsArray().end());
    } else {
      (absl::IsNotFound(result.status()) ? not_found_messages : error_messages) +=
          StrCat("\n  ", KeyOf(lease).ToString(), ": ", result.status().message());
    }
  }
  if (explanations.empty())
    return absl::NotFoundError(
        StrCat("no operator returned an explanation:", error_messages, not_found_messages));
  // For a sharded processor, keep only the explanation from the replica that owns the key.
  Json::Array selected_explanations;
  for (const Json& explanation : explanations) {
    const auto is_same_processor = [&](const Json& other) {
      return other["processor"] == explanation["processor"];
    };
    const auto is_owner = [&](const Json& other) {
      return is_same_processor(other) && other["state"] != "elsewhere";
    };
    if (is_owner(explanation) || (std::ranges::none_of(explanations, is_owner) &&
                                  std::ranges::none_of(selected_explanations, is_same_processor))) {
      selected_explanations.push_back(explanation);
    }
  }
  if (!error_messages.empty())
    LogWarning(StrCat("the /why request failed for some operators:", error_messages));
  return selected_explanations;
}

std::string FormatExplanations(const Json& explanations) {
  std::string text;
  const auto append_line = [&](std::string_view indent, std::string_view line) {
    text += StrCat(indent, ReplaceControlCharacters(line), "\n");
  };
  for (const Json& explanation : explanations.AsArray()) {
    if (!text.empty()) text += "\n";
    const std::string object =
        StrCat(explanation["kind"].AsString(), " ", explanation["key"].AsString());
    if (explanation.contains("child"))
      append_line("", StrCat(explanation["child"].AsString(), " is a child of ", object));
    append_line("", StrCat(object, ", processor ", explanation["processor"].AsString()));
    for (const std::string& line : diagnostics_internal::FormatStateLines(explanation))
      append_line("", line);
    if (explanation["syncs"].AsArray().empty()) append_line("", "No syncs are recorded.");
    for (const Json& sync : explanation["syncs"].AsArray()) {
      append_line(
          "\n",
          StrCat(diagnostics_internal::FormatSyncTime(sync), "  queued ",
                 diagnostics_internal::FormatSeconds(sync["queuedSeconds"].AsDouble()), ", ran ",
                 diagnostics_internal::FormatSeconds(sync["runningSeconds"].AsDouble())));
      for (const std::string& line : diagnostics_internal::FormatTriggerLines(sync))
        append_line("  trigger  ", line);
      for (const std::string& line : diagnostics_internal::FormatWriteLines(sync))
        append_line("  write    ", line);
      append_line("  result   ", diagnostics_internal::FormatSyncResult(sync));
    }
  }
  return text;
}

}  // namespace trimtab
