#ifndef TRIMTAB_WEBHOOK_ROUTE_METRICS_H_
#define TRIMTAB_WEBHOOK_ROUTE_METRICS_H_

#include <string>

#include "absl/functional/function_ref.h"
#include "trimtab/base/metrics.h"
#include "trimtab/server/http_server.h"

namespace trimtab::webhook_internal {

// The metrics of one webhook path, under controller-runtime's names. Thread-safe.
class RouteMetrics {
 public:
  RouteMetrics(const Metrics& metrics, const std::string& path, bool is_conversion);

  // Returns the response of `handle_request`, and records its status and duration.
  ServerResponse MeasureRequest(absl::FunctionRef<ServerResponse()> handle_request) const;

  // Counts the exceptions that this path's handlers throw.
  const Counter& exceptions() const { return exceptions_; }

 private:
  Counter GetRequestCounter(int http_status) const;

  Metrics metrics_;
  std::string path_;
  Gauge in_flight_;
  Histogram latency_;
  Counter exceptions_;
};

}  // namespace trimtab::webhook_internal

#endif  // TRIMTAB_WEBHOOK_ROUTE_METRICS_H_
