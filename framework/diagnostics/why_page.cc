#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "pages.h"
#include "trimtab/api/text.h"

namespace trimtab::diagnostics_internal {
namespace {

using Role = ProcessorSpec::Role;

constexpr absl::Duration kApiRequestTimeout = absl::Seconds(5);

// Returns whether the lower-case `requested_name` names `resource` in a form that kubectl accepts:
// a kind or a plural, with or without its group.
bool MatchesResourceName(const Resource& resource, const std::string& requested_name) {
  return std::ranges::any_of(
      std::array{absl::AsciiStrToLower(resource.kind), resource.plural},
      [&](const std::string& name) {
        return requested_name == name || requested_name == StrCat(name, ".", resource.group) ||
               requested_name == StrCat(name, ".", resource.version, ".", resource.group);
      });
}

// Asks the API server whether `requested_name` is a short name of `resource`, such as "cm".
bool HasShortName(const Client& client, const Resource& resource,
                  const std::string& requested_name) {
  const absl::StatusOr<RawObject> response =
      client.Get(StrCat(resource.group.empty() ? "/api/" : "/apis/", resource.api_version()));
  const Json resource_list = response.ok() ? Json::Parse(response->bytes).value_or(Json()) : Json();
  return std::ranges::any_of(resource_list["resources"].AsArray(), [&](const Json& entry) {
    return entry["name"] == resource.plural &&
           std::ranges::contains(entry["shortNames"].AsArray(), Json(requested_name));
  });
}

// An owned object has no syncs of its own, so this returns the explanation of its controller.
Json ExplainChild(const DiagnosticsTarget& target, const Client& client, const Processor& processor,
                  const Resource& resource, const ObjectKey& key) {
  const Resource& owner = processor.spec().sources[0].resource;
  const absl::StatusOr<RecordPtr> child = target.cluster->ReadLive(client, resource, key);
  const std::optional<Record::Owner> controller =
      child.ok() ? (*child)->controller() : std::nullopt;
  if (!controller || controller->kind != owner.kind) return nullptr;
  Json explanation = processor.Explain({key.namespace_, std::string(controller->name)});
  explanation.Mutable("child") = StrCat(resource.kind, " ", (*child)->key());
  return explanation;
}

}  // namespace

ServerResponse HandleWhyRequest(const DiagnosticsTarget& target, QueryParameters parameters) {
  const std::string kind = absl::AsciiStrToLower(parameters["kind"]);
  const ObjectKey key{parameters["namespace"].empty() ? "default" : parameters["namespace"],
                      parameters["name"]};
  if (kind.empty() || key.name.empty())
    return {400, "the query parameters kind and name are required\n"};
  const Client client =
      target.cluster->client().WithCancellation(Cancellation().WithTimeout(kApiRequestTimeout));
  Json::Array explanations;
  std::set<std::string> synced_kinds;
  bool is_known_kind = false;
  // Short names cost a discovery request, so they are tried only if no full name matches.
  for (const bool use_short_names : {false, true}) {
    for (const Processor* processor : target.processors) {
      synced_kinds.insert(processor->spec().sources[0].resource.kind);
      for (const ProcessorSpec::Source& source : processor->spec().sources) {
        const Resource& resource = source.resource;
        if (source.role > Role::kOwns || !(use_short_names ? HasShortName(client, resource, kind)
                                                           : MatchesResourceName(resource, kind))) {
          continue;
        }
        is_known_kind = true;
        Json explanation = source.role == Role::kFor
                               ? processor->Explain(key)
                               : ExplainChild(target, client, *processor, resource, key);
        if (!explanation.is_null()) explanations.push_back(std::move(explanation));
      }
    }
    if (is_known_kind) break;
  }
  if (!explanations.empty()) return {200, Json(std::move(explanations)).Dump(), "application/json"};
  const std::string kinds = absl::StrJoin(synced_kinds, ", ");
  return {404, is_known_kind
                   ? StrCat(parameters["kind"], " ", key.ToString(),
                            " is not controlled by an object of kind ", kinds, "\n")
                   : StrCat("no processor syncs ", parameters["kind"], ", only ", kinds, "\n")};
}

}  // namespace trimtab::diagnostics_internal
