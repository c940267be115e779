// The Trimtab implementation, with default settings and only the public API. See implementation.h
// for the modes. An additional mode, `hooks ADDRESS CERT_DIR`, serves WebApp's admission webhooks
// and prints `port`.

#include <trimtab/api/core_v1.h>
#include <trimtab/base/signals.h>
#include <trimtab/queue/workers.h>
#include <trimtab/trimtab.h>
#include <trimtab/webhook/server.h>

#include "measurement.h"
#include "pod_key.h"
#include "webapp.h"

namespace trimtab::bench {
namespace {

using core::v1::ConfigMap;
using core::v1::Pod;

bool HasSpec(const Pod& pod) { return !pod.spec.containers.empty(); }
bool HasSpec(const WebApp& app) { return !app.spec.image.empty(); }
bool HasSpec(const ConfigMap& config_map) { return config_map.data.contains("payload"); }

template <class T>
absl::Status SyncAll(const Client& client, int object_count, int update_count,
                     const Cancellation& stop) {
  SyncRecorder recorder(object_count, update_count);
  Cluster cluster(client);
  ProcessorMap processors;
  processors.For<T>("bench").Workers(4).Sync([&](Context&, const T& object) {
    const auto sent_at = object.metadata.annotations.find("sent-at");
    if (HasSpec(object))
      recorder.RecordSync(sent_at != object.metadata.annotations.end() ? sent_at->second.c_str()
                                                                       : nullptr);
    return Done();
  });
  if (std::getenv("BENCH_NO_HISTORY") != nullptr) {  // NOLINT(concurrency-mt-unsafe)
    ProcessorSettings& settings = (*processors.Find("bench"))->spec().settings;
    settings.history_kilobytes = 0;
    settings.hot_loops = false;
  }
  const std::vector<std::string> names = {"bench"};
  TRIMTAB_RETURN_IF_ERROR(processors.Start(cluster, names, stop));
  stop.Sleep(absl::InfiniteDuration()).IgnoreError();
  return processors.Stop(names, absl::Seconds(25));
}

absl::Status ToStatus(bool succeeded) {
  return succeeded ? absl::OkStatus() : absl::InternalError("a benchmarked operation failed");
}

absl::Status TimeRequests(const Client& client, int count) {
  const Api<Pod> pods(client);
  const Api<ConfigMap> config_maps(client.WithFieldManager("bench"));
  const ObjectKey key = MakePodKey(0);
  return ToStatus(MeasureGetAndApply(
      count, [&](int) { return pods.Get(key).ok(); },
      [&](int i) {
        return config_maps
            .Apply({.metadata = {.name = "applied", .namespace_ = "default"},
                    .data = {{"count", StrCat(i)}}})
            .ok();
      }));
}

absl::Status TimeReads(const Client& client, int count, const Cancellation& stop) {
  Cluster cluster(client);
  const Cache<Pod> pods = cluster.Watch<Pod>();
  TRIMTAB_RETURN_IF_ERROR(pods.WaitForSync(stop));
  std::vector<ObjectKey> keys(count);
  for (int i = 0; i < count; ++i) keys[i] = MakePodKey(i);
  const auto get = [&](int i) { return pods.Get(keys[i]).ok(); };
  const auto list = [&](int i) {
    const std::string deployment = StrCat("service-", i % (count / kPodsPerDeployment));
    const auto found = pods.List({.labels = {{"app.kubernetes.io/name", deployment}}});
    return found.ok() && found->size() == kPodsPerDeployment;
  };
  return ToStatus(
      MeasureCalls("first-get", CLOCK_MONOTONIC, count, get) &&
      MeasureCalls("repeated-get", CLOCK_MONOTONIC, 10 * count, [&](int) { return get(0); }) &&
      MeasureCalls("first-list", CLOCK_MONOTONIC, 1, list) &&
      MeasureCalls("list", CLOCK_MONOTONIC, 200, list));
}

absl::Status TimeQueue(int count) {
  std::vector<std::string> keys(count);
  for (int i = 0; i < count; ++i) keys[i] = MakePodKey(i).ToString();
  const int64_t start = GetClockNanos(CLOCK_MONOTONIC);
  WorkQueue queue;
  Workers workers(queue, [](const Work&) { return Done(); }, {.count = 4});
  for (const std::string& key : keys) queue.Add(key);
  workers.Drain();
  PrintMeasurement("rate",
                   count * 1e3 / static_cast<double>(GetClockNanos(CLOCK_MONOTONIC) - start));
  return absl::OkStatus();
}

absl::Status ServeWebAppHooks(const std::string& address, const std::string& cert_dir,
                              const Cancellation& stop) {
  Hooks hooks{.name = "webapp", .resource = GetApiResource<WebApp>()};
  TypedHooks<WebApp>{hooks}.Validate(
      [](Admission&, const WebApp& app, const WebApp*) { return ToStatus(HasSpec(app)); });
  TypedHooks<WebApp>{hooks}.Default([](Admission&, WebApp& app) {
    app.spec.args.emplace_back("--serve");
    return absl::OkStatus();
  });
  TRIMTAB_ASSIGN_OR_RETURN(const auto server,
                           ServeHooks({hooks}, address, CertificateFiles(cert_dir)));
  PrintMeasurement("port", server->port());
  return stop.Sleep(absl::InfiniteDuration());
}

absl::Status Run(const std::vector<std::string>& args) {
  const Cancellation stop = StopOnSignal();
  InitLogging();
  const std::string& mode = args.at(0);
  const auto parse_argument = [&](size_t index) { return std::stoi(args.at(index)); };
  if (mode == "queue") return TimeQueue(parse_argument(1));
  if (mode == "hooks") return ServeWebAppHooks(args.at(1), args.at(2), stop);
  TRIMTAB_ASSIGN_OR_RETURN(const Client client, Client::Connect());
  if (mode == "requests") return TimeRequests(client, parse_argument(1));
  if (mode == "reads") return TimeReads(client, parse_argument(1), stop);
  if (args.at(1) == "pods") return SyncAll<Pod>(client, parse_argument(2), parse_argument(3), stop);
  if (args.at(1) == "webapps")
    return SyncAll<WebApp>(client, parse_argument(2), parse_argument(3), stop);
  return SyncAll<ConfigMap>(client, parse_argument(2), parse_argument(3), stop);
}

}  // namespace
}  // namespace trimtab::bench

int main(int argc, char** argv) {
  const absl::Status status = trimtab::bench::Run({argv + 1, argv + argc});
  if (!status.ok()) trimtab::LogError(trimtab::ToStdStringView(status.message()));
  return status.ok() ? 0 : 1;
}
