#include "trimtab/diagnostics/why.h"

#include <iostream>

#include "commands.h"
#include "trimtab/api/status.h"
#include "trimtab/base/log.h"

namespace trimtab::cmd {
namespace {

// Fetches the object's sync history from --address, or else from the operator in the cluster.
absl::StatusOr<Json> QueryOperator(const WhyFlags& flags) {
  const absl::StatusOr<Config> config =
      LoadConfig({flags.kubeconfig, flags.context, flags.namespace_, ConfigPrecedence::kKubectl});
  WhyQuery query{flags.kind, ObjectKey::Parse(flags.name)};
  if (query.key.namespace_.empty())
    query.key.namespace_ = config.ok() ? config->namespace_ : flags.namespace_;
  // Querying a local operator with --address needs no kubeconfig.
  const bool needs_config =
      flags.address.empty() || !flags.kubeconfig.empty() || !flags.context.empty();
  if (needs_config) TRIMTAB_RETURN_IF_ERROR(config.status());
  if (!flags.address.empty()) return FetchExplanationsAtAddress(flags.address, query);
  TRIMTAB_ASSIGN_OR_RETURN(const Client client, Client::Create(*config));
  return FetchExplanationsInCluster(client, flags.own_namespace, query);
}

}  // namespace

absl::Status ExplainObject(const WhyFlags& flags) {
  InitLogging(LogFormat::kText, Severity::kWarning);
  TRIMTAB_ASSIGN_OR_RETURN(const Json response, QueryOperator(flags));
  std::cout << (flags.output == "json" ? response.DumpIndented() + "\n"
                                       : FormatExplanations(response));
  return absl::OkStatus();
}

}  // namespace trimtab::cmd
