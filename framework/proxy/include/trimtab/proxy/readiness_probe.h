// The checks with which the proxy decides whether its backend is ready.

#ifndef TRIMTAB_PROXY_READINESS_PROBE_H_
#define TRIMTAB_PROXY_READINESS_PROBE_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace trimtab {

// One readiness check. Like a kubelet probe, it succeeds on a TCP connection or on an HTTP status
// from 200 to 399, and does not verify certificates.
struct ReadinessProbe {
  enum class Protocol : uint8_t { kTcp, kHttp, kHttps };

  Protocol protocol = Protocol::kTcp;
  std::string host = "127.0.0.1";
  int port = 0;
  std::string path = "/";
  std::vector<std::pair<std::string, std::string>> headers{};
  absl::Duration timeout = absl::Seconds(1);
};

// Parses a core/v1 Probe in JSON, or a list of them. A named port stands for `named_port_number`.
// Returns InvalidArgument, naming the field, unless each probe is a valid httpGet or tcpSocket
// probe.
absl::StatusOr<std::vector<ReadinessProbe>> ParseReadinessProbes(std::string_view json,
                                                                 int named_port_number);

}  // namespace trimtab

#endif  // TRIMTAB_PROXY_READINESS_PROBE_H_
