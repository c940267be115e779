// Workloads for the WebApp operator: `trimtab run --processors webapp` and each peer's equivalent.

#include <atomic>
#include <set>

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "load.h"
#include "trimtab/client/discovery.h"
#include "trimtab/client/watcher.h"
#include "workloads.h"

namespace trimtab::bench {
namespace {

constexpr int kWorkerCount = 5;

// Starts the WebApp operator of `implementation`, and waits until it is ready.
absl::StatusOr<Process> StartOperator(const Bench& bench, const Implementation& implementation) {
  const std::string probe_address = StrCat("127.0.0.1:", testing::FindFreePort());
  const std::string metrics_address = StrCat("127.0.0.1:", testing::FindFreePort());
  TRIMTAB_ASSIGN_OR_RETURN(const Client probe_client,
                           Client::Create({.server = "http://" + probe_address}));
  const testing::TempDir directory;
  const std::string settings_path = directory.Write(
      "settings.yaml", implementation.is_history_enabled
                           ? "{}"
                           : "tuning: {webapp: {historyKilobytes: 0, hotLoops: false}}");
  TRIMTAB_ASSIGN_OR_RETURN(
      Process process, implementation.program == kTrimtab.program
                           ? bench.StartProcess({kTrimtabBinary, "run", "--processors=webapp",
                                                 "--config=" + settings_path,
                                                 "--health-probe-bind-address=" + probe_address,
                                                 "--metrics-bind-address=" + metrics_address})
                           : bench.StartProcess({implementation.program, "operate", probe_address,
                                                 metrics_address}));
  // The 90 ms timeout is shorter than the client's retry delay.
  TRIMTAB_RETURN_IF_ERROR(process.WaitUntil([&] {
    return probe_client.WithCancellation(bench.cancellation().WithTimeout(absl::Milliseconds(90)))
        .Stream("/readyz", [](std::string_view) { return absl::OkStatus(); })
        .ok();
  }));
  return process;
}

// Returns the number of write requests in the API server's metrics, including rejected ones.
absl::StatusOr<double> GetServerWriteCount(const Client& client) {
  std::string text;
  TRIMTAB_RETURN_IF_ERROR(client.Stream("/metrics", [&](std::string_view chunk) {
    text += chunk;
    return absl::OkStatus();
  }));
  double write_count = 0;
  for (const absl::string_view chunk : absl::StrSplit(text, '\n')) {
    const std::string_view line = ToStdStringView(chunk);
    const auto has_any = [&](std::string_view label, std::initializer_list<const char*> values) {
      return std::ranges::any_of(values, [&](const char* value) {
        return line.contains(StrCat(",", label, "=\"", value, "\""));
      });
    };
    if (line.starts_with("apiserver_request_total{") &&
        !has_any("verb", {"GET", "LIST", "WATCH"}) &&
        has_any("resource", {"webapps", "configmaps", "deployments", "services", "events"})) {
      write_count += std::stod(std::string(line.substr(line.rfind(' '))));
    }
  }
  return write_count;
}

// Sends the four writes that a WebApp requires, without any read or watch.
absl::Status SendBaselineWrites(const Client& client, const std::vector<Resource>& child_resources,
                                const Json& app) {
  constexpr std::string_view kBodies[] = {
      R"("apiVersion": "v1", "kind": "ConfigMap", "data": $config)",
      R"("apiVersion": "apps/v1", "kind": "Deployment", "spec": {"replicas": 2,
         "selector": {"matchLabels": $labels}, "template": {"metadata": {"labels": $labels}, "spec": {
         "volumes": [{"name": "config", "configMap": {"name": $name}}],
         "containers": [{"name": "web", "image": $image, "args": $args, "env": $env,
           "ports": [{"name": "http", "containerPort": 8080}], "resources": $resources,
           "volumeMounts": [{"name": "config", "readOnly": true, "mountPath": "/etc/webapp"}],
           "readinessProbe": {"tcpSocket": {"port": "http"}}}]}}})",
      R"("apiVersion": "v1", "kind": "Service", "spec": {"selector": $labels,
         "ports": [{"name": "http", "port": 8080, "targetPort": "http"}]})"};
  constexpr std::string_view kMetadata = R"("metadata": {"name": $name, "labels": $labels,
      "ownerReferences": [{"apiVersion": "examples.trimtab.dev/v1alpha1", "kind": "WebApp",
        "name": $name, "uid": $uid, "controller": true, "blockOwnerDeletion": true}]})";
  constexpr std::string_view kStatus = R"({"status": {"observedGeneration": 1, "readyReplicas": 0,
      "conditions": [{"type": "Ready", "status": "False", "reason": "RollingOut",
        "message": "waiting for the Deployment's pods", "observedGeneration": 1,
        "lastTransitionTime": "2026-01-01T00:00:00Z"}]}})";
  const ObjectKey key{app["metadata"]["namespace"].AsString(), app["metadata"]["name"].AsString()};
  std::map<std::string, std::string> values = {
      {"$name", Json(key.name).Dump()},
      {"$uid", app["metadata"]["uid"].Dump()},
      {"$labels", Json(Json::Map{{"app.kubernetes.io/name", "webapp"},
                                 {"app.kubernetes.io/instance", key.name}})
                      .Dump()}};
  for (const auto& [name, value] : app["spec"].AsMap()) values["$" + name] = value.Dump();
  for (size_t i = 0; i < child_resources.size(); ++i) {
    const std::string body =
        absl::StrReplaceAll(StrCat("{", kMetadata, ",", kBodies[i], "}"), values);
    TRIMTAB_RETURN_IF_ERROR(
        RawApi(client, child_resources[i]).Patch(key, {Patch::Type::kApply, body}).status());
  }
  return MakeWebAppApi(client)
      .Patch(key, {Patch::Type::kMerge, std::string(kStatus)}, {.subresource = "status"})
      .status();
}

absl::Status MeasureBaseline(Bench& bench, int app_count) {
  const Client client = bench.client();
  Discovery discovery(client);
  std::vector<Resource> child_resources;
  for (const auto& [version, kind] :
       {std::pair("v1", "ConfigMap"), {"apps/v1", "Deployment"}, {"v1", "Service"}}) {
    TRIMTAB_ASSIGN_OR_RETURN(child_resources.emplace_back(), discovery.Find(version, kind));
  }
  TRIMTAB_ASSIGN_OR_RETURN(const double initial_write_count, GetServerWriteCount(client));
  const double start_seconds = GetMonotonicSeconds();
  TRIMTAB_RETURN_IF_ERROR(RunInParallel(kWorkerCount, app_count, [&](int index) -> absl::Status {
    TRIMTAB_ASSIGN_OR_RETURN(const RawObject created_app, CreateWebApp(client, index));
    TRIMTAB_ASSIGN_OR_RETURN(const Json app, Json::Parse(created_app.bytes));
    return SendBaselineWrites(client, child_resources, app);
  }));
  bench.AddSample("time", "s", kBaseline, GetMonotonicSeconds() - start_seconds);
  TRIMTAB_ASSIGN_OR_RETURN(const double write_count, GetServerWriteCount(client));
  bench.AddSample("writes", "a WebApp", kBaseline,
                  (write_count - initial_write_count - app_count) / app_count);
  return absl::OkStatus();
}

// No controller manager runs, so a WebApp has converged when a condition has the reason RollingOut.
// Every operator writes that status after the three children.
absl::Status MeasureConvergence(Bench& bench, const Implementation& implementation, int app_count) {
  const Client client = bench.client();
  std::set<std::string> converged_keys;
  std::atomic<int> converged_count = 0;
  const Resource webapps = MakeWebAppApi(client).resource();
  const auto record_convergence = [&](const RecordPtr& app) {
    const Json json = app->ToJson(webapps).value_or(Json());
    for (const Json& condition : json["status"]["conditions"].AsArray()) {
      if (condition["reason"] == "RollingOut") converged_keys.emplace(app->key());
    }
    converged_count = static_cast<int>(converged_keys.size());
    return RecordPtr();
  };
  const Watcher watcher(
      client, webapps, {},
      {.on_listed = record_convergence,
       .on_event = [&](EventType, const RecordPtr& app) { record_convergence(app); }});
  TRIMTAB_ASSIGN_OR_RETURN(const double initial_write_count, GetServerWriteCount(client));
  {
    TRIMTAB_ASSIGN_OR_RETURN(Process process, StartOperator(bench, implementation));
    const double start_seconds = GetMonotonicSeconds();
    TRIMTAB_RETURN_IF_ERROR(LoadWebApps(client, app_count));
    TRIMTAB_RETURN_IF_ERROR(
        process.WaitUntil([&] { return converged_count == app_count; }, absl::Milliseconds(10)));
    bench.AddSample("time", "s", implementation, GetMonotonicSeconds() - start_seconds);
    TRIMTAB_RETURN_IF_ERROR(process.WaitUntilCpuIdle());
    bench.AddSample("cpu", "s", implementation, process.cpu_seconds());
    bench.AddSample("peak-memory", "MB", implementation, process.peak_megabytes());
  }
  TRIMTAB_ASSIGN_OR_RETURN(const double write_count, GetServerWriteCount(client));
  bench.AddSample("writes", "a WebApp", implementation,
                  (write_count - initial_write_count - app_count) / app_count);

  TRIMTAB_ASSIGN_OR_RETURN(Process restarted_process, StartOperator(bench, implementation));
  TRIMTAB_RETURN_IF_ERROR(restarted_process.WaitUntilCpuIdle());
  TRIMTAB_ASSIGN_OR_RETURN(const double write_count_after_restart, GetServerWriteCount(client));
  bench.AddSample("restart-writes", "in all", implementation,
                  write_count_after_restart - write_count);
  bench.AddSample("restart-cpu", "s", implementation, restarted_process.cpu_seconds());
  return absl::OkStatus();
}

absl::Status RunConvergenceRounds(Bench& bench,
                                  const std::vector<Implementation>& implementations) {
  const int app_count = bench.object_count() / 20;
  return bench.RunRounds(1, implementations,
                         [&](const Implementation& implementation) -> absl::Status {
                           TRIMTAB_RETURN_IF_ERROR(bench.StartCluster());
                           TRIMTAB_RETURN_IF_ERROR(PrepareForWebApps(bench.cluster()));
                           return implementation.name == kBaseline.name
                                      ? MeasureBaseline(bench, app_count)
                                      : MeasureConvergence(bench, implementation, app_count);
                         });
}

}  // namespace

absl::Status RunWebAppsConverge(Bench& bench) {
  return RunConvergenceRounds(bench, {kBaseline, kTrimtab, kControllerRuntime, kKubeRs});
}

absl::Status RunHistoryWebApps(Bench& bench) {
  return RunConvergenceRounds(bench, {kTrimtab, kTrimtabWithoutHistory});
}

absl::Status RunIdleOperator(Bench& bench) {
  TRIMTAB_RETURN_IF_ERROR(bench.StartCluster());
  TRIMTAB_RETURN_IF_ERROR(PrepareForWebApps(bench.cluster()));
  TRIMTAB_RETURN_IF_ERROR(StartOperator(bench, kTrimtab).status());  // Warms the server.
  return bench.RunRounds(
      5, {kTrimtab, kControllerRuntime, kKubeRs},
      [&](const Implementation& implementation) -> absl::Status {
        TRIMTAB_ASSIGN_OR_RETURN(Process process, StartOperator(bench, implementation));
        const double seconds = process.elapsed_seconds();
        TRIMTAB_RETURN_IF_ERROR(process.WaitUntilCpuIdle());
        bench.AddSample("memory", "MB", implementation, process.resident_megabytes());
        bench.AddSample("private-memory", "MB", implementation, process.private_megabytes());
        bench.AddSample("time-to-ready", "ms", implementation, seconds * 1000);
        return absl::OkStatus();
      });
}

}  // namespace trimtab::bench
