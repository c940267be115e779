#include "load.h"

#include <atomic>
#include <protozero/pbf_writer.hpp>
#include <thread>

#include "implementation.h"
#include "sample_pod.h"
#include "trimtab/api/tables.h"
#include "trimtab/base/random.h"
#include "trimtab/client/api.h"

namespace trimtab::bench {
namespace {

using core::v1::Pod;

constexpr int kWriterCount = 8;

// Protobuf field numbers of meta.v1.WatchEvent and runtime.RawExtension.
constexpr int kWatchEventTypeField = 1;
constexpr int kWatchEventObjectField = 2;
constexpr int kRawExtensionRawField = 1;

absl::Status CreateNamespaces(const Client& client) {
  return RunInParallel(1, kNamespaceCount, [&](int index) {
    return Api<core::v1::Namespace>(client)
        .Apply({.metadata = {.name = StrCat("team-", index)}})
        .status();
  });
}

std::string EncodeWatchEvent(std::string_view type, const Pod& pod, Encoding encoding) {
  if (encoding == Encoding::kJson)
    return StrCat(R"({"type":")", type, R"(","object":)", ToJson(pod), "}\n");
  std::string event;
  protozero::pbf_writer writer(event);
  writer.add_string(kWatchEventTypeField, std::string(type));
  protozero::pbf_writer(writer, kWatchEventObjectField)
      .add_bytes(kRawExtensionRawField, ToProtobuf(pod));
  std::string length_prefix;  // 32 bits, big-endian.
  for (const int shift : {24, 16, 8, 0}) length_prefix += static_cast<char>(event.size() >> shift);
  return length_prefix + event;
}

}  // namespace

absl::Status RunInParallel(int thread_count, int count,
                           absl::FunctionRef<absl::Status(int)> function) {
  std::atomic<int> next_index = 0;
  std::vector<absl::Status> results(thread_count);
  {
    std::vector<std::jthread> threads;
    for (absl::Status& result : results) {
      threads.emplace_back([&] {
        for (int index = next_index++; index < count && result.ok(); index = next_index++)
          result = function(index);
      });
    }
  }
  for (const absl::Status& result : results) TRIMTAB_RETURN_IF_ERROR(result);
  return absl::OkStatus();
}

absl::Status LoadPods(const Client& client, int count) {
  TRIMTAB_RETURN_IF_ERROR(CreateNamespaces(client));
  return RunInParallel(kWriterCount, count, [&](int index) -> absl::Status {
    const Pod pod = MakeSamplePod(index);
    TRIMTAB_ASSIGN_OR_RETURN(
        Pod created_pod, Api<Pod>(client.WithFieldManager("kube-controller-manager")).Create(pod));
    created_pod.status = pod.status;
    created_pod.metadata.managed_fields.clear();  // Shrinks the request; the server keeps its copy.
    return Api<Pod>(client.WithFieldManager("kubelet")).UpdateStatus(created_pod).status();
  });
}

absl::Status LoadConfigMaps(const Client& client, int count, size_t payload_bytes) {
  TRIMTAB_RETURN_IF_ERROR(CreateNamespaces(client));
  return RunInParallel(kWriterCount, count, [&](int index) {
    return Api<core::v1::ConfigMap>(client)
        .Create({.metadata = {.name = StrCat("config-", index),
                              .namespace_ = StrCat("team-", index % kNamespaceCount)},
                 .data = {{"payload", RandomText(payload_bytes)}}})
        .status();
  });
}

absl::Status PrepareForWebApps(const testing::ControlPlane& cluster) {
  TRIMTAB_RETURN_IF_ERROR(cluster.Apply(kSourceDir + "/manifests/crds/webapps.yaml"));
  TRIMTAB_RETURN_IF_ERROR(CreateNamespaces(cluster.client()));
  // The first request starts the server's watch cache for WebApps.
  TRIMTAB_RETURN_IF_ERROR(
      cluster.client().Get("/apis/examples.trimtab.dev/v1alpha1/webapps").status());
  return Cancellation().Sleep(kCrdWarmupPeriod);
}

Json MakeSampleWebApp(int index) {
  constexpr std::string_view kWebAppTemplate = R"({
    "apiVersion": "examples.trimtab.dev/v1alpha1", "kind": "WebApp",
    "metadata": {"labels": {"tier": "frontend"}},
    "spec": {"replicas": 2, "port": 8080, "args": ["--config=/etc/webapp/config.yaml", "--verbose"],
             "env": [{"name": "LOG_LEVEL", "value": "info"}, {"name": "REGION", "value": "north"}],
             "resources": {"limits": {"cpu": "1", "memory": "512Mi"},
                           "requests": {"cpu": "100m", "memory": "128Mi"}}}})";
  Json app = *Json::Parse(kWebAppTemplate);
  app.Mutable("metadata").Mutable("name") = StrCat("app-", index);
  app.Mutable("metadata").Mutable("namespace") = StrCat("team-", index % kNamespaceCount);
  app.Mutable("spec").Mutable("image") =
      StrCat("registry.example.com/app-", index, ":1.", index % 50);
  app.Mutable("spec").Mutable("config") =
      Json::Map{{"config.yaml", StrCat("listen: 8080\ncache: 64Mi\nsite: ", RandomText(32), "\n")}};
  return app;
}

absl::StatusOr<RawObject> CreateWebApp(const Client& client, int index) {
  const Json app = MakeSampleWebApp(index);
  return MakeWebAppApi(client).Create({.namespace_ = app["metadata"]["namespace"].AsString()},
                                      tables::kScalar<Shape::kJson>, &app, {});
}

absl::Status LoadWebApps(const Client& client, int count) {
  return RunInParallel(kWriterCount, count,
                       [&](int index) { return CreateWebApp(client, index).status(); });
}

RawApi MakePodApi(const Client& client) { return {client, GetApiResource<Pod>()}; }

RawApi MakeWebAppApi(const Client& client) {
  return {client,
          {.group = "examples.trimtab.dev",
           .version = "v1alpha1",
           .kind = "WebApp",
           .plural = "webapps",
           .namespaced = true}};
}

absl::StatusOr<std::string> BuildPodWatchStream(const Client& client, int count,
                                                Encoding encoding) {
  TRIMTAB_ASSIGN_OR_RETURN(ObjectList<Pod> pods, Api<Pod>(client).List());
  std::string stream;
  for (int index = 0; index < count; ++index) {
    Pod& pod = pods.items[index % pods.items.size()];
    pod.metadata.name = StrCat(pod.metadata.generate_name, 10000 + index);
    pod.metadata.uid = RandomText(36);
    for (core::v1::ContainerStatus& container : pod.status.container_statuses)
      container.container_id = StrCat("containerd://", RandomText(64));
    stream += EncodeWatchEvent("ADDED", pod, encoding);
  }
  const Pod bookmark{.metadata = {.resource_version = pods.resource_version,
                                  .annotations = {{"k8s.io/initial-events-end", "true"}}}};
  stream += EncodeWatchEvent("BOOKMARK", bookmark, encoding);
  return stream;
}

}  // namespace trimtab::bench
