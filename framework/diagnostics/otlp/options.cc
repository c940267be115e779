#include "options.h"

#include <algorithm>

#include "../query.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "trimtab/api/status.h"
#include "trimtab/api/text.h"
#include "trimtab/base/environment.h"
#include "trimtab/runtime/version.h"

namespace trimtab::diagnostics_internal {
namespace {

// An OTEL_* environment variable, which the constructor reads.
struct OtelVariable {
  explicit OtelVariable(std::string variable_name)
      : name(std::move(variable_name)),
        value(absl::StripAsciiWhitespace(internal::GetEnvironmentVariable(name.c_str()))) {}

  std::string GetLowerCaseValue() const { return absl::AsciiStrToLower(value); }

  absl::Status MakeError(std::string_view expected) const {
    return absl::InvalidArgumentError(StrCat(name, " is \"", value, "\"; expected ", expected));
  }

  std::string name;
  std::string value;
};

// Reads OTEL_EXPORTER_OTLP_TRACES_`suffix` or, if that is empty, the variable for all signals.
OtelVariable ReadExporterVariable(std::string_view suffix) {
  OtelVariable variable(StrCat("OTEL_EXPORTER_OTLP_TRACES_", suffix));
  return variable.value.empty() ? OtelVariable(StrCat("OTEL_EXPORTER_OTLP_", suffix)) : variable;
}

absl::StatusOr<int64_t> ParsePositiveInteger(const OtelVariable& variable, int64_t default_value) {
  int64_t number = default_value;
  if (variable.value.empty() || (absl::SimpleAtoi(variable.value, &number) && number > 0))
    return number;
  return variable.MakeError("a positive integer");
}

absl::StatusOr<absl::Duration> ParseMilliseconds(const OtelVariable& variable,
                                                 absl::Duration default_value) {
  TRIMTAB_ASSIGN_OR_RETURN(
      const int64_t milliseconds,
      ParsePositiveInteger(variable, absl::ToInt64Milliseconds(default_value)));
  return absl::Milliseconds(milliseconds);
}

// Parses "KEY=VALUE,KEY=VALUE". An error doesn't quote the value, which can be a credential.
absl::StatusOr<std::map<std::string, std::string>> ParseKeyValueList(const OtelVariable& variable) {
  std::map<std::string, std::string> entries;
  for (const absl::string_view item : absl::StrSplit(variable.value, ',', absl::SkipWhitespace())) {
    const std::pair<absl::string_view, absl::string_view> pair =
        absl::StrSplit(item, absl::MaxSplits('=', 1));
    const std::string key(absl::StripAsciiWhitespace(pair.first));
    const std::string value = PercentDecode(std::string(absl::StripAsciiWhitespace(pair.second)));
    if (key.empty() || !ToStdStringView(item).contains('=') ||
        std::ranges::any_of(key + value, absl::ascii_iscntrl)) {
      return absl::InvalidArgumentError(StrCat(
          variable.name, " must be a list of KEY=VALUE with commas and no control characters"));
    }
    entries[key] = value;
  }
  return entries;
}

// Returns the fraction of traces to sample. Every trace starts in this process, so a parent-based
// sampler is treated as its root sampler.
absl::StatusOr<double> ReadSamplingRatio() {
  const OtelVariable sampler("OTEL_TRACES_SAMPLER");
  const std::string name(absl::StripPrefix(sampler.GetLowerCaseValue(), "parentbased_"));
  if (name.empty() || name == "always_on") return 1;
  if (name == "always_off") return 0;
  if (name != "traceidratio")
    return sampler.MakeError("always_on, always_off, traceidratio or a parentbased_ form of them");
  const OtelVariable argument("OTEL_TRACES_SAMPLER_ARG");
  double ratio = 1;
  if (argument.value.empty() ||
      (absl::SimpleAtod(argument.value, &ratio) && ratio >= 0 && ratio <= 1))
    return ratio;
  return argument.MakeError("a number from 0 to 1");
}

absl::Status ReadTransportOptions(const OtelVariable& endpoint, OtlpOptions& options) {
  if (!endpoint.value.starts_with("http://") && !endpoint.value.starts_with("https://"))
    return absl::InvalidArgumentError(
        StrCat(endpoint.name, " must start with http:// or https://"));
  options.url = endpoint.name.contains("_TRACES_")
                    ? endpoint.value
                    : StrCat(absl::StripSuffix(endpoint.value, "/"), "/v1/traces");
  const OtelVariable protocol = ReadExporterVariable("PROTOCOL");
  if (!protocol.value.empty() && protocol.GetLowerCaseValue() != "http/protobuf")
    return protocol.MakeError("http/protobuf, which collectors serve on port 4318");
  const OtelVariable compression = ReadExporterVariable("COMPRESSION");
  options.use_gzip = compression.GetLowerCaseValue() == "gzip";
  if (!options.use_gzip && !compression.value.empty() && compression.GetLowerCaseValue() != "none")
    return compression.MakeError("gzip or none");
  options.ca_file = ReadExporterVariable("CERTIFICATE").value;
  options.client_certificate_file = ReadExporterVariable("CLIENT_CERTIFICATE").value;
  options.client_key_file = ReadExporterVariable("CLIENT_KEY").value;
  TRIMTAB_ASSIGN_OR_RETURN(options.headers, ParseKeyValueList(ReadExporterVariable("HEADERS")));
  TRIMTAB_ASSIGN_OR_RETURN(
      options.request_timeout,
      ParseMilliseconds(ReadExporterVariable("TIMEOUT"), options.request_timeout));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::optional<OtlpOptions>> ReadOtlpOptions(std::string_view default_service_name) {
  const OtelVariable endpoint = ReadExporterVariable("ENDPOINT");
  const std::string exporters = OtelVariable("OTEL_TRACES_EXPORTER").GetLowerCaseValue();
  if (endpoint.value.empty() || OtelVariable("OTEL_SDK_DISABLED").GetLowerCaseValue() == "true" ||
      (!exporters.empty() && !exporters.contains("otlp"))) {
    return std::nullopt;
  }
  OtlpOptions options;
  TRIMTAB_RETURN_IF_ERROR(ReadTransportOptions(endpoint, options));
  TRIMTAB_ASSIGN_OR_RETURN(options.sampling_ratio, ReadSamplingRatio());
  TRIMTAB_ASSIGN_OR_RETURN(
      options.export_interval,
      ParseMilliseconds(OtelVariable("OTEL_BSP_SCHEDULE_DELAY"), options.export_interval));
  TRIMTAB_ASSIGN_OR_RETURN(
      options.max_queue_size,
      ParsePositiveInteger(OtelVariable("OTEL_BSP_MAX_QUEUE_SIZE"), options.max_queue_size));
  TRIMTAB_ASSIGN_OR_RETURN(
      options.max_batch_size,
      ParsePositiveInteger(OtelVariable("OTEL_BSP_MAX_EXPORT_BATCH_SIZE"), options.max_batch_size));
  options.max_batch_size = std::min(options.max_batch_size, options.max_queue_size);

  auto& resource = options.resource_attributes;
  TRIMTAB_ASSIGN_OR_RETURN(resource, ParseKeyValueList(OtelVariable("OTEL_RESOURCE_ATTRIBUTES")));
  if (const OtelVariable service("OTEL_SERVICE_NAME"); !service.value.empty())
    resource["service.name"] = service.value;
  resource.emplace("service.name", default_service_name);
  resource.insert({{"telemetry.sdk.name", "trimtab"},
                   {"telemetry.sdk.language", "cpp"},
                   {"telemetry.sdk.version", TRIMTAB_VERSION}});
  return options;
}

}  // namespace trimtab::diagnostics_internal
