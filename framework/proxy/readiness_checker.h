// Runs readiness probes on another thread, so that a slow backend doesn't delay traffic.

#ifndef TRIMTAB_PROXY_READINESS_CHECKER_H_
#define TRIMTAB_PROXY_READINESS_CHECKER_H_

#include <functional>
#include <thread>
#include <vector>

#include "framework/server/acceptor.h"
#include "trimtab/proxy/readiness_probe.h"
#include "trimtab/resolver/resolver.h"

namespace trimtab::proxy_internal {

namespace asio = boost::asio;

// Checks whether the backend is ready. Use the checker only on the thread that runs `io`.
class ReadinessChecker {
 public:
  using Callback = std::function<void(const absl::Status&)>;

  // Ready means that all `probes` pass or, if there are none, that a backend accepts a TCP
  // connection.
  ReadinessChecker(asio::io_context& io, const Resolver& backends,
                   std::vector<ReadinessProbe> probes)
      : io_(io), backends_(backends), probes_(std::move(probes)) {}

  // Calls `callback` later, on the thread of `io`. Concurrent callers share one check.
  void CheckAsync(Callback callback);

  // Fails the check in progress, within about a second.
  void Cancel() { thread_.request_stop(); }

 private:
  absl::Status RunProbes(const std::stop_token& stop) const;

  asio::io_context& io_;
  const Resolver& backends_;
  const std::vector<ReadinessProbe> probes_;
  std::vector<Callback> callbacks_;
  std::jthread thread_;
};

}  // namespace trimtab::proxy_internal

#endif  // TRIMTAB_PROXY_READINESS_CHECKER_H_
