#include "trimtab/proxy/readiness_probe.h"

#include "trimtab/api/json.h"
#include "trimtab/api/status.h"
#include "trimtab/api/text.h"

namespace trimtab {
namespace {

absl::StatusOr<ReadinessProbe> ParseReadinessProbe(const Json& json, int named_port_number) {
  const bool is_http = json["httpGet"].is_map();
  const Json& action = json[is_http ? "httpGet" : "tcpSocket"];
  if (!action.is_map()) {
    return absl::InvalidArgumentError(
        "a probe must have httpGet or tcpSocket; exec and grpc are not supported");
  }
  ReadinessProbe probe;
  const int64_t port = action["port"].is_string() ? named_port_number : action["port"].AsInt();
  if (port < 1 || port > UINT16_MAX) {
    return absl::InvalidArgumentError(
        StrCat("port must be a name or from 1 to 65535, got ", action["port"].Dump()));
  }
  probe.port = static_cast<int>(port);
  if (const std::string& host = action["host"].AsString(); !host.empty()) probe.host = host;
  if (const int64_t seconds = json["timeoutSeconds"].AsInt(); seconds > 0) {
    probe.timeout = absl::Seconds(seconds);
  }
  if (!is_http) return probe;
  const std::string& scheme = action["scheme"].AsString();
  if (!scheme.empty() && scheme != "HTTP" && scheme != "HTTPS") {
    return absl::InvalidArgumentError(StrCat("httpGet.scheme must be HTTP or HTTPS, got ", scheme));
  }
  probe.protocol =
      scheme == "HTTPS" ? ReadinessProbe::Protocol::kHttps : ReadinessProbe::Protocol::kHttp;
  probe.path = action["path"].AsString();
  for (const Json& header : action["httpHeaders"].AsArray()) {
    probe.headers.emplace_back(header["name"].AsString(), header["value"].AsString());
  }
  return probe;
}

}  // namespace

absl::StatusOr<std::vector<ReadinessProbe>> ParseReadinessProbes(std::string_view json,
                                                                 int named_port_number) {
  TRIMTAB_ASSIGN_OR_RETURN(const Json document, Json::Parse(json));
  std::vector<ReadinessProbe> probes;
  for (const Json& item : document.is_array() ? document.AsArray() : Json::Array(1, document)) {
    TRIMTAB_ASSIGN_OR_RETURN(ReadinessProbe probe, ParseReadinessProbe(item, named_port_number));
    probes.push_back(std::move(probe));
  }
  return probes;
}

}  // namespace trimtab
