#include "route_metrics.h"

#include "absl/cleanup/cleanup.h"
#include "trimtab/api/text.h"
#include "trimtab/base/clock.h"

namespace trimtab::webhook_internal {
namespace {

Counter GetExceptionCounter(const Metrics& metrics, bool is_conversion) {
  return is_conversion ? metrics.CounterOf("controller_runtime_conversion_webhook_panics_total",
                                           "Conversion requests whose handler threw.")
                       : metrics.CounterOf("controller_runtime_webhook_panics_total",
                                           "Admission requests whose handler threw.");
}

}  // namespace

RouteMetrics::RouteMetrics(const Metrics& metrics, const std::string& path, bool is_conversion)
    : metrics_(metrics),
      path_(path),
      in_flight_(metrics.GaugeOf("controller_runtime_webhook_requests_in_flight",
                                 "Webhook requests in a handler.", {{"webhook", path}})),
      latency_(metrics.HistogramOf("controller_runtime_webhook_latency_seconds",
                                   "How long webhook requests took.",
                                   MakeExponentialBounds(1e-8, 10, 12), {{"webhook", path}})),
      exceptions_(GetExceptionCounter(metrics, is_conversion)) {
  // Create the series at zero, so that a Prometheus rate() includes the first request.
  for (const int http_status : {200, 500}) GetRequestCounter(http_status);
}

ServerResponse RouteMetrics::MeasureRequest(
    absl::FunctionRef<ServerResponse()> handle_request) const {
  const absl::Time start_time = Clock::Real().Now();
  int http_status = 500;  // HttpServer's response to an exception.
  in_flight_.Add(1);
  const absl::Cleanup record_request = [&] {
    in_flight_.Add(-1);
    GetRequestCounter(http_status).Add();
    latency_.Observe(absl::ToDoubleSeconds(Clock::Real().Now() - start_time));
  };
  ServerResponse response = handle_request();
  http_status = response.status;
  return response;
}

Counter RouteMetrics::GetRequestCounter(int http_status) const {
  return metrics_.CounterOf("controller_runtime_webhook_requests_total",
                            "Webhook requests, by HTTP status.",
                            {{"webhook", path_}, {"code", StrCat(http_status)}});
}

}  // namespace trimtab::webhook_internal
