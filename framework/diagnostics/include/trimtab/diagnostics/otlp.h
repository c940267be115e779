// Exports spans to an OpenTelemetry collector, as OTLP over HTTP.
//
//   TRIMTAB_ASSIGN_OR_RETURN(options.tracer, StartOtlpTracer("database", processors.metrics()));
//   return RunHost(config, processors, options, stop);

#ifndef TRIMTAB_DIAGNOSTICS_OTLP_H_
#define TRIMTAB_DIAGNOSTICS_OTLP_H_

#include <memory>
#include <string_view>

#include "absl/status/statusor.h"
#include "trimtab/base/metrics.h"
#include "trimtab/base/trace.h"

namespace trimtab {

// Reads the OTEL_* environment variables that docs/tracing.md lists. Returns null if they name no
// collector, and InvalidArgument for an invalid or unsupported value. The tracer's destructor
// exports the remaining spans for up to 3 s.
absl::StatusOr<std::shared_ptr<Tracer>> StartOtlpTracer(std::string_view default_service_name,
                                                        const Metrics& metrics);

}  // namespace trimtab

#endif  // TRIMTAB_DIAGNOSTICS_OTLP_H_
