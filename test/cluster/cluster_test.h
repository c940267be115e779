// The fixture of the cluster tests. The process shares one real control plane. Each test gets a
// namespace, a fault proxy between the code under test and the API server, and a client that
// bypasses the proxy.

#ifndef TRIMTAB_TEST_CLUSTER_CLUSTER_TEST_H_
#define TRIMTAB_TEST_CLUSTER_CLUSTER_TEST_H_

#include <atomic>

#include "support.h"
#include "trimtab/api/core_v1.h"
#include "trimtab/testing/fault_proxy.h"
#include "trimtab/trimtab.h"
#include "widget.h"

namespace trimtab::testing {

using core::v1::ConfigMap;
using core::v1::Pod;
using core::v1::Secret;

// Watcher options with a shorter timeout and shorter backoffs than the defaults.
inline constexpr WatchTuning kFastWatcherOptions{.watch_timeout = absl::Seconds(3),
                                                 .first_backoff = absl::Milliseconds(20),
                                                 .max_backoff = absl::Milliseconds(500)};

template <class T>
std::vector<std::string> GetObjectNames(const absl::StatusOr<SharedList<T>>& list) {
  std::vector<std::string> names;
  for (const auto& object : Must(list)) names.push_back(object->metadata.name);
  return names;
}

class ClusterTest : public ::testing::Test {
 protected:
  ClusterTest();
  ~ClusterTest() override;

  static ControlPlane& plane();
  static std::string CreateTestNamespace();

  // Returns an Api that bypasses the proxy, and defaults to this test's namespace.
  template <class T>
  Api<T> MakeDirectApi() const {
    return Api<T>(direct_client_);
  }

  // Returns a config that connects through the proxy, and defaults to this test's namespace.
  Config GetProxiedConfig() const;
  // Returns a client that uses GetProxiedConfig().
  Client MakeProxiedClient() const { return Must(Client::Create(GetProxiedConfig())); }

  ObjectKey MakeKey(std::string_view name) const { return {namespace_, std::string(name)}; }

  // Creates a Widget, the custom resource of test/support/widgets.yaml. Like the other object
  // helpers below, it bypasses the proxy.
  Widget CreateWidget(const std::string& name, int64_t size = 1) const;
  // Sets spec.size of Widget `name` to `size`.
  void ResizeWidget(const std::string& name, int64_t size) const;
  // Applies ConfigMap `name` with data.value set to `value`.
  void PutConfigMap(const std::string& name, const std::string& value = "",
                    Map<std::string> labels = {}) const;

  // Returns data.value of ConfigMap `name` on the server, or "(absent)".
  std::string GetConfigMapValue(const std::string& name) const;

  // Sends `yaml` as a JSON merge patch.
  template <class T>
  void PatchObject(const std::string& name, std::string_view yaml,
                   const std::string& subresource = "") const {
    Must(MakeDirectApi<T>().raw().Patch(MakeKey(name), Patch::Merge(MustParseYaml(yaml)),
                                        {.subresource = subresource}));
  }

  // Starts the declared processors on a new Cluster, with empty caches as after a restart.
  void StartProcessors();
  void StopProcessors();
  ProcessorStats GetProcessorStats();  // Returns the stats of the first processor.

  // Waits until the caches match the server and no key is ready or being synced.
  void WaitUntilIdle();

  // Counts the write requests through the proxy, except Events and dry runs.
  int CountWrites() const;
  int CountDryRuns() const;

  // Returns the messages of the Events with `reason` in this test's namespace.
  std::vector<std::string> GetEventMessages(std::string_view reason) const;

  // Declares the processor "mirror", which copies each Widget's size to a ConfigMap and to its
  // status.
  ProcessorBuilder<Widget> DeclareMirror();

  // Handlers and proxy rules can still run after the test body has returned, so the state that they
  // use is stored in the fixture. A test binds `shared_counter_` or `shared_flag_` to a reference
  // with a descriptive name. A lambda that captures that reference by reference refers to the
  // member, and so stays valid after the test body.
  CallLog call_log_;
  std::atomic<int> shared_counter_ = 0;
  std::atomic<bool> shared_flag_ = false;

  const std::string namespace_ = CreateTestNamespace();
  const Client direct_client_;
  const LogCapture log_;
  const std::unique_ptr<FaultProxy> proxy_ = Must(FaultProxy::Start(plane()));
  const Cancellation test_deadline_ = Cancellation().WithTimeout(absl::Minutes(5));
  // StartProcessors reads `config_` and `watcher_options_`, so a test may change them beforehand.
  Config config_ = GetProxiedConfig();
  WatchTuning watcher_options_ = kFastWatcherOptions;
  std::optional<Cluster> cluster_;
  ProcessorMap processors_;
};

// Matches an OK result whose value satisfies `predicate`.
template <class Predicate>
auto IsOkAndSatisfies(Predicate predicate) {
  return IsOkAnd(::testing::Truly(predicate));
}

}  // namespace trimtab::testing

#endif  // TRIMTAB_TEST_CLUSTER_CLUSTER_TEST_H_
