// Creates the objects that the workloads read.

#ifndef TRIMTAB_TEST_BENCH_LOAD_H_
#define TRIMTAB_TEST_BENCH_LOAD_H_

#include <string>

#include "pod_key.h"
#include "trimtab/client/raw_api.h"
#include "trimtab/testing/control_plane.h"

namespace trimtab::bench {

// The API server delays each create by two seconds while the CRD is younger than this.
inline constexpr absl::Duration kCrdWarmupPeriod = absl::Seconds(5);

// Calls `function` with each index in [0, count) on `thread_count` threads. A thread stops at its
// first error, and one such error is returned.
absl::Status RunInParallel(int thread_count, int count,
                           absl::FunctionRef<absl::Status(int)> function);

// Creates `count` sample pods, with status and the managedFields of two field managers.
absl::Status LoadPods(const Client& client, int count);

// Creates `count` ConfigMaps, each with `payload_bytes` random characters in the key "payload".
absl::Status LoadConfigMaps(const Client& client, int count, size_t payload_bytes);

// Installs the WebApp CRD, and creates the namespaces of the sample WebApps.
absl::Status PrepareForWebApps(const testing::ControlPlane& cluster);
Json MakeSampleWebApp(int index);
absl::StatusOr<RawObject> CreateWebApp(const Client& client, int index);
absl::Status LoadWebApps(const Client& client, int count);

RawApi MakePodApi(const Client& client);
RawApi MakeWebAppApi(const Client& client);

// Returns the response body of a streaming list of `count` pods, built from copies of the server's
// pods. Each copy has a unique name, UID and container IDs.
absl::StatusOr<std::string> BuildPodWatchStream(const Client& client, int count, Encoding encoding);

}  // namespace trimtab::bench

#endif  // TRIMTAB_TEST_BENCH_LOAD_H_
