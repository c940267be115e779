#ifndef TRIMTAB_PROXY_PROXY_CONTEXT_H_
#define TRIMTAB_PROXY_PROXY_CONTEXT_H_

#include <map>
#include <optional>

#include "connection_pool.h"
#include "framework/server/client_connection.h"
#include "payload_log.h"
#include "readiness_checker.h"
#include "trimtab/base/backoff.h"
#include "trimtab/proxy/proxy.h"
#include "trimtab/resolver/pickers.h"

namespace trimtab::proxy_internal {

using internal::SteadyClock;

// Records the trimtab_proxy_* metrics of requests, retries and connections.
class ProxyMetrics {
 public:
  explicit ProxyMetrics(const Metrics& metrics) : metrics_(metrics) {}

  void CountRequest(int status, SteadyClock::duration duration) {
    auto entry = request_counters_by_status_.find(status);
    if (entry == request_counters_by_status_.end()) {
      const Counter counter = metrics_.CounterOf("trimtab_proxy_requests_total",
                                                 "Completed requests.", {{"code", StrCat(status)}});
      entry = request_counters_by_status_.emplace(status, counter).first;
    }
    entry->second.Add();
    durations_.Observe(std::chrono::duration<double>(duration).count());
  }
  void CountRetry() const { retries_.Add(); }
  void SetConnectionCount(size_t count) const { connections_.Set(static_cast<double>(count)); }

 private:
  const Metrics metrics_;
  std::map<int, Counter> request_counters_by_status_;
  const Histogram durations_ =
      metrics_.HistogramOf("trimtab_proxy_request_duration_seconds",
                           "Time from receiving the request headers to the end of the response.",
                           {0.001, 0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 60});
  const Counter retries_ =
      metrics_.CounterOf("trimtab_proxy_retries_total", "Retried attempts to reach a backend.");
  const Gauge connections_ =
      metrics_.GaugeOf("trimtab_proxy_connections", "Open client connections.");
};

// State shared by all sessions. Use it only on the proxy's I/O thread.
struct ProxyContext {
  const Resolver& backends;
  const ProxyLimits limits;
  const std::vector<ReadinessProbe> readiness_probes;
  ProxyMetrics metrics;
  std::optional<PayloadLog> log{};
  RoundRobin round_robin{};
  TokenBucket log_limiter{/*per_second=*/0.1, /*burst=*/3};
  asio::io_context io{1};
  ConnectionPool connection_pool{io, static_cast<size_t>(limits.max_connections)};
  ReadinessChecker readiness{io, backends, readiness_probes};
};

}  // namespace trimtab::proxy_internal

#endif  // TRIMTAB_PROXY_PROXY_CONTEXT_H_
