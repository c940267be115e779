#include "package_test.h"

#include <csignal>
#include <set>

#include "absl/strings/str_replace.h"
#include "absl/synchronization/mutex.h"
#include "servicepackage.h"
#include "trimtab/api/rbac_v1.h"

namespace trimtab::testing {
namespace {

constexpr std::string_view kPackageTemplate = R"(
apiVersion: apps/v1
kind: Deployment
metadata: {name: operator}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector: {matchLabels: {app: operator}}
  template:
    metadata: {labels: {app: operator}, annotations: {ANNOTATION}}
    spec:
      containers: [{name: manager, image: "operator:VERSION"}]
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: things.NAME.example.com}
spec:
  group: NAME.example.com
  names: {kind: Thing, plural: things}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec: {type: object, properties: {FIELDS}}
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: NAME}
rules: [{apiGroups: [""], resources: [nodes], verbs: [get]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: operator}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: NAME}
subjects: [{kind: ServiceAccount, name: default}]
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: version}, data: {value: "VERSION"}}
---
{apiVersion: v1, kind: Secret, metadata: {name: license}, stringData: {key: open-sesame}}
---
)";

// Creates a service account that has only the permissions which the operator and instance
// processors need, and returns its token.
std::string CreateOperatorToken(const ControlPlane& plane) {
  const Client& client = plane.client();
  InstallTrimtabCrds(plane);
  Must(Api<core::v1::Namespace>(client).Apply({.metadata = {.name = "trimtab-system"}}));
  const meta::v1::ObjectMeta metadata{.name = "package-test", .namespace_ = "trimtab-system"};
  rbac::v1::ClusterRole cluster_role{
      .metadata = {.name = metadata.name},
      .rules = {{{"create", "patch"}, {""}, {"events"}},
                {{"get", "list", "watch"},
                 {"trimtab.dev"},
                 {"servicebindings", "serviceinstances", "servicepackages"}},
                {{"patch"},
                 {"trimtab.dev"},
                 {"servicebindings", "servicebindings/status", "serviceinstances",
                  "serviceinstances/status"}}}};
  rbac::v1::Role role{.metadata = metadata};
  ProcessorMap processors;
  for (const char* plugin : {"operator", "instance"}) {
    Must(LoadPlugin(GetBuildPath(StrCat("lib/trimtab/", plugin, ".so")), processors));
    for (const Right& permission : Must(processors.Find(plugin))->spec().rights) {
      (permission.namespace_.empty() ? cluster_role.rules : role.rules)
          .push_back({permission.verbs, {permission.group}, permission.resources});
    }
  }
  const std::vector<rbac::v1::Subject> subjects = {
      {.kind = "ServiceAccount", .name = metadata.name, .namespace_ = metadata.namespace_}};
  Must(Api<rbac::v1::ClusterRole>(client).Apply(cluster_role));
  Must(Api<rbac::v1::Role>(client).Apply(role));
  Must(Api<rbac::v1::ClusterRoleBinding>(client).Apply(
      {cluster_role.metadata, subjects, {.kind = "ClusterRole", .name = metadata.name}}));
  Must(Api<rbac::v1::RoleBinding>(client).Apply(
      {metadata, subjects, {.kind = "Role", .name = metadata.name}}));
  return Must(plane.TokenFor(KeyOf(metadata)));
}

// Deletes every object of kind `T`, and removes its finalizers.
template <class T>
void ForceDeleteAll(const Client& client) {
  for (const T& object : Must(Api<T>(client).List()).items) {
    Must(Api<T>(client).Delete(KeyOf(object)));
    Must(IgnoreNotFound(
        Api<T>(client)
            .Patch(KeyOf(object), Patch::Merge(MustParseYaml("metadata: {finalizers: null}")))
            .status()));
  }
}

}  // namespace

::testing::Matcher<const CommandResult&> Exits(int status, const std::string& text) {
  return ::testing::ResultOf(
      [](const CommandResult& result) {
        return StrCat("exit ", result.exit_status, "\n", result.out, result.err);
      },
      AllOf(::testing::StartsWith(StrCat("exit ", status, "\n")), HasSubstr(text)));
}

void InstallTrimtabCrds(const ControlPlane& plane) {
  for (const char* kind : {"packages", "bindings", "instances"})
    Must(plane.Apply(GetSourcePath(StrCat("manifests/crds/service", kind, ".yaml"))));
}

std::string MakeDeploymentYaml(std::string_view name, std::string_view image,
                               std::string_view pod_annotations) {
  return StrCat(
      "---\n{apiVersion: apps/v1, kind: Deployment, metadata: {name: ", name,
      "}, spec: {replicas: 1, strategy: {type: Recreate}, selector: {matchLabels: {app: ", name,
      "}}, template: {metadata: {labels: {app: ", name, "}, annotations: {", pod_annotations,
      "}}, spec: {containers: [{name: main, image: '", image, "'}]}}}}\n");
}

std::string MakeJobYaml(std::string_view name, std::string_view pod_phase,
                        std::string_view annotations, std::string_view spec_members) {
  return StrCat(
      "---\napiVersion: batch/v1\nkind: Job\nmetadata: {name: ", name, ", annotations: {",
      annotations, "}}\nspec: {backoffLimit: 0, template: {metadata: {annotations: {",
      pod_phase.empty() ? "" : "testing.trimtab.dev/phase: ", pod_phase,
      "}}, spec: {restartPolicy: Never, containers: [{name: main, image: 'job:VERSION'}]}}, ",
      spec_members, "}\n");
}

PackageTest::PackageTest() {
  config_.token.data = CreateOperatorToken(plane());
  ForceDeleteAll<ServiceInstance>(direct_client_);
  ForceDeleteAll<ServiceBinding>(direct_client_);
  StartOperator();
  // Wait until the operator has released the packages of earlier tests, so that those writes are
  // not counted in this test.
  const auto is_retained = [](const auto& package) { return !package.metadata.finalizers.empty(); };
  EXPECT_TRUE(Eventually([&] {
    return std::ranges::none_of(
        Must(MakeDirectApi<Metadata<v1alpha1::ServicePackage>>().List()).items, is_retained);
  }));
}

void PackageTest::StartOperator() {
  Command command = MakeTrimtabCommand({"run", "--processors", "operator,instance", "--kubeconfig",
                                        dir_.Write("kubeconfig", BuildKubeconfig(config_))});
  command.err = Command::Stream::kInherit;
  operator_ = Must(Subprocess::Start(command));
  *operator_pid_ = operator_->pid();
}

CommandResult PackageTest::RunCli(std::vector<std::string> args) const {
  args.insert(args.end(), {"--kubeconfig", plane().kubeconfig(), "-n", namespace_});
  return RunTrimtabCommand(std::move(args));
}

CommandResult PackageTest::RunKubectl(std::vector<std::string> args) const {
  args.insert(args.begin(), {"env", "kubectl"});
  return Must(RunCommand({.argv = std::move(args), .env = plane().environment()}, test_deadline_));
}

std::string PackageTest::WritePackage(const std::string& version,
                                      const PackageVariant& variant) const {
  return dir_.Write(
      StrCat(namespace_, "-", version, ".yaml"),
      absl::StrReplaceAll(
          StrCat(kPackageTemplate, variant.extra_documents),
          {{"NAME", namespace_},
           {"VERSION", version},
           {"FIELDS", variant.fields},
           {"ANNOTATION", variant.ready ? "" : "testing.trimtab.dev/waiting: ImagePullBackOff"}}));
}

CommandResult PackageTest::Install(const std::string& version, const PackageVariant& variant,
                                   std::vector<std::string> flags) const {
  flags.insert(flags.begin(), {"install", WritePackage(version, variant)});
  return RunCli(std::move(flags));
}

std::string PackageTest::WriteManifest(const std::string& version,
                                       std::string_view documents) const {
  return dir_.Write(StrCat(namespace_, "-", version, ".yaml"),
                    absl::StrReplaceAll(ToAbslStringView(documents),
                                        {{"NAME", namespace_}, {"VERSION", version}}));
}

CommandResult PackageTest::InstallManifest(const std::string& version, std::string_view documents,
                                           std::vector<std::string> flags) const {
  flags.insert(flags.begin(), {"install", WriteManifest(version, documents)});
  return RunCli(std::move(flags));
}

CommandResult PackageTest::RunHelm(std::vector<std::string> args) const {
  args.insert(args.begin(), {"env", "HOME=" + dir_.path(), "helm", "--kubeconfig",
                             dir_.Write("helm-kubeconfig", BuildKubeconfig(GetProxiedConfig()))});
  return Must(RunCommand({.argv = std::move(args)}, test_deadline_));
}

std::string PackageTest::WriteChart(const std::string& version, std::string_view templates) const {
  dir_.Write(StrCat("chart-", version, "/Chart.yaml"),
             StrCat("{apiVersion: v2, name: chart, version: ", version, ".0}"));
  dir_.Write(StrCat("chart-", version, "/templates/all.yaml"),
             absl::StrReplaceAll(ToAbslStringView(templates),
                                 {{"NAME", namespace_}, {"VERSION", version}}));
  return dir_ / StrCat("chart-", version);
}

// Clears the binding's conditions, and waits for the Ready condition, which a sync restores with
// its last write.
void PackageTest::WaitForSync(const std::string& binding) const {
  PatchObject<ServiceBinding>(binding, "status: {conditions: null}", "status");
  EXPECT_TRUE(Eventually([&] { return MakeDirectApi<ServiceBinding>().Get({.name = binding}); },
                         IsOkAnd(HasCondition("Ready"))));
}

void PackageTest::KillAfterEachWrite(std::function<void()> on_kill) {
  struct SentWrites {
    bool Insert(const ProxiedRequest& request) {
      const absl::MutexLock lock(&mutex);
      return requests.insert(StrCat(request.method, request.target, request.body)).second;
    }
    absl::Mutex mutex;
    std::set<std::string> requests ABSL_GUARDED_BY(mutex);
  };
  proxy_->SetRule([pid = operator_pid_, on_kill = std::move(on_kill),
                   sent_writes = std::make_shared<SentWrites>(),
                   token = config_.token.data](const ProxiedRequest& request) {
    // Kill the operator only the first time that it sends a given request. A write that the server
    // rejects changes nothing, so each restarted operator would repeat it and be killed again.
    if (!request.is_write() || request.Has("/events") || request.Has("dryRun") ||
        !request.Header("Authorization").contains(token) || !sent_writes->Insert(request))
      return Fault();
    return Fault{.lose_reply = true, .before_reply = [pid, on_kill] {
                   if (const int target_pid = pid->exchange(0)) kill(target_pid, SIGKILL);
                   if (on_kill) on_kill();
                 }};
  });
}

::testing::AssertionResult PackageTest::WaitWithRestarts(const std::function<bool()>& is_finished) {
  return Eventually([&] {
    if (*operator_pid_ == 0) StartOperator();
    return is_finished();
  });
}

::testing::AssertionResult PackageTest::WaitForPhase(const std::string& phase,
                                                     const std::string& version) const {
  return Eventually(
      [&] { return GetBinding(); }, ::testing::Truly([&](const ServiceBinding& binding) {
        return binding.status.attempted_generation == binding.metadata.generation &&
               binding.status.phase == phase && binding.status.version.value_or("") == version;
      }));
}

std::vector<std::string> PackageTest::GetHistory() const {
  std::vector<std::string> lines;
  for (const auto& entry : GetBinding().status.history)
    lines.push_back(StrCat(entry.action, " ", entry.version, " ", entry.outcome));
  return lines;
}

Resource PackageTest::GetThingResource() const {
  return {.group = namespace_ + ".example.com",
          .version = "v1",
          .kind = "Thing",
          .plural = "things",
          .namespaced = true};
}

void PackageTest::CreateThing(const std::string& name, std::string_view spec) const {
  Must(MakeThingApi().Create({GetThingResource().api_version(),
                              "Thing",
                              {.name = name},
                              Json::Map{{"spec", MustParseYaml(spec)}}}));
}

void PackageTest::ExpectNoWritesInSteadyState(const std::string& binding) {
  const auto count_writes = [&] {
    return proxy_->Count([](const ProxiedRequest& request) {
      return request.is_write() && !request.Has("/events") && !request.Has("/status") &&
             !request.Has("dryRun");
    });
  };
  // A binding releases its earlier package versions only after its operation has ended.
  for (const ServiceBinding& other_binding : Must(MakeDirectApi<ServiceBinding>().List()).items)
    WaitForSync(other_binding.metadata.name);
  const int earlier_write_count = count_writes();
  WaitForSync(binding);
  KillOperator();
  StartOperator();
  WaitForSync(binding);
  EXPECT_EQ(count_writes(), earlier_write_count);
}

}  // namespace trimtab::testing
