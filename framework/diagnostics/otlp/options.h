#ifndef TRIMTAB_DIAGNOSTICS_OTLP_OPTIONS_H_
#define TRIMTAB_DIAGNOSTICS_OTLP_OPTIONS_H_

#include <map>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace trimtab::diagnostics_internal {

// The settings of the span exporter. The defaults are those of the OpenTelemetry specification.
struct OtlpOptions {
  std::string url{};
  std::map<std::string, std::string> headers{};
  std::string ca_file{};
  std::string client_certificate_file{};
  std::string client_key_file{};
  bool use_gzip = false;
  absl::Duration request_timeout = absl::Seconds(10);
  absl::Duration export_interval = absl::Seconds(5);
  size_t max_queue_size = 2048;
  size_t max_batch_size = 512;
  double sampling_ratio = 1;
  std::map<std::string, std::string> resource_attributes{};
};

// Returns nothing if the environment names no collector, or disables tracing.
absl::StatusOr<std::optional<OtlpOptions>> ReadOtlpOptions(std::string_view default_service_name);

}  // namespace trimtab::diagnostics_internal

#endif  // TRIMTAB_DIAGNOSTICS_OTLP_OPTIONS_H_
