#include "cluster_test.h"

#include "trimtab/testing/pod_stand_in.h"
#include "trimtab/testing/quiet.h"

namespace trimtab::testing {
namespace {

// A control plane with the test CRDs, and a processor that simulates the kubelet.
struct SharedControlPlane {
  SharedControlPlane() {
    Must(plane->Apply(GetSourcePath("manifests/crds/webapps.yaml")));
    Must(plane->Apply(GetSourcePath("test/support/widgets.yaml")));
    AddPodStandIn(pod_stand_in);
    Must(pod_stand_in.StartAll(cluster));
  }

  std::unique_ptr<ControlPlane> plane = Must(ControlPlane::Start());
  Cluster cluster{plane->client(), {.tuning = kFastWatcherOptions}};
  ProcessorMap pod_stand_in;
};

// Starts the SharedControlPlane on first use, and stops it after the last test.
class ControlPlaneEnvironment : public ::testing::Environment {
 public:
  ControlPlane& GetControlPlane() {
    if (!shared_control_plane_) shared_control_plane_.emplace();
    return *shared_control_plane_->plane;
  }
  void TearDown() override { shared_control_plane_.reset(); }

 private:
  std::optional<SharedControlPlane> shared_control_plane_;
};

auto* const control_plane_environment = static_cast<ControlPlaneEnvironment*>(
    ::testing::AddGlobalTestEnvironment(new ControlPlaneEnvironment));

Client CreateNamespacedClient(Config config, const std::string& namespace_) {
  config.namespace_ = namespace_;
  return Must(Client::Create(config)).WithFieldManager("test");
}

Result SyncMirror(Context& ctx, const Widget& widget) {
  const auto child = ctx.ApplyOwned(ConfigMap{.metadata = {.name = widget.metadata.name},
                                              .data = {{"value", StrCat(widget.spec.size)}}});
  if (!child.ok()) return child.status();
  return ctx.SetStatus(widget, {.size = widget.spec.size});
}

}  // namespace

ClusterTest::ClusterTest() : direct_client_(CreateNamespacedClient(plane().config(), namespace_)) {}

ClusterTest::~ClusterTest() {
  proxy_->SetRule(nullptr);
  processors_.StopAll(absl::ZeroDuration());
  proxy_->Cut();
}

ControlPlane& ClusterTest::plane() { return control_plane_environment->GetControlPlane(); }

std::string ClusterTest::CreateTestNamespace() {
  return Must(Api<core::v1::Namespace>(plane().client())
                  .Create({.metadata = {.generate_name = "test-"}}))
      .metadata.name;
}

Config ClusterTest::GetProxiedConfig() const {
  Config config = proxy_->config();
  config.namespace_ = namespace_;
  return config;
}

Widget ClusterTest::CreateWidget(const std::string& name, int64_t size) const {
  return Must(MakeDirectApi<Widget>().Create({.metadata = {.name = name}, .spec = {.size = size}}));
}

void ClusterTest::ResizeWidget(const std::string& name, int64_t size) const {
  PatchObject<Widget>(name, StrCat("spec: {size: ", size, "}"));
}

void ClusterTest::PutConfigMap(const std::string& name, const std::string& value,
                               Map<std::string> labels) const {
  Must(MakeDirectApi<ConfigMap>().Apply(
      {.metadata = {.name = name, .labels = std::move(labels)}, .data = {{"value", value}}}));
}

std::string ClusterTest::GetConfigMapValue(const std::string& name) const {
  absl::StatusOr<ConfigMap> config_map = MakeDirectApi<ConfigMap>().Get(MakeKey(name));
  return absl::IsNotFound(config_map.status()) ? "(absent)"
                                               : Must(std::move(config_map)).data["value"];
}

void ClusterTest::StartProcessors() {
  StopProcessors();
  cluster_.emplace(Must(Client::Create(config_)), ClusterOptions{{namespace_}, watcher_options_});
  Must(processors_.StartAll(*cluster_, test_deadline_));
}

void ClusterTest::StopProcessors() {
  processors_.StopAll();
  cluster_.reset();
}

ProcessorStats ClusterTest::GetProcessorStats() {
  return Must(processors_.Find(processors_.names().at(0)))->stats();
}

void ClusterTest::WaitUntilIdle() {
  Must(AwaitSettled(cluster_.value(), processors_, direct_client_,
                    test_deadline_.WithTimeout(kDefaultWaitTimeout)));
}

int ClusterTest::CountWrites() const {
  return proxy_->Count([](const ProxiedRequest& request) {
    return request.is_write() && !request.Has("/events") && !request.Has("dryRun");
  });
}

int ClusterTest::CountDryRuns() const {
  return proxy_->Count([](const ProxiedRequest& request) { return request.Has("dryRun"); });
}

std::vector<std::string> ClusterTest::GetEventMessages(std::string_view reason) const {
  std::vector<std::string> messages;
  for (const auto& event :
       Must(MakeDirectApi<core::v1::Event>().List({.namespace_ = namespace_})).items) {
    if (event.reason == reason) messages.push_back(event.message);
  }
  return messages;
}

ProcessorBuilder<Widget> ClusterTest::DeclareMirror() {
  return processors_.For<Widget>("mirror").Owns<ConfigMap>().Sync(SyncMirror);
}

}  // namespace trimtab::testing
