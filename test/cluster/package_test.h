// The fixture of the package tests. The operator is a real `trimtab run` process behind the fault
// proxy, with only the RBAC permissions that its processors declare. The commands run as an
// administrator.

#ifndef TRIMTAB_TEST_CLUSTER_PACKAGE_TEST_H_
#define TRIMTAB_TEST_CLUSTER_PACKAGE_TEST_H_

#include "cluster_test.h"
#include "servicebinding.h"
#include "serviceinstance.h"
#include "trimtab/api/apps_v1.h"

namespace trimtab::testing {

using apps::v1::Deployment;
using v1alpha1::ServiceBinding;
using v1alpha1::ServiceInstance;

// Matches a command that exits with `status`, and prints `text` to standard output or standard
// error.
::testing::Matcher<const CommandResult&> Exits(int status, const std::string& text = "");

// Applies the CRDs of ServicePackage, ServiceBinding and ServiceInstance.
void InstallTrimtabCrds(const ControlPlane& plane);

// Returns a Deployment as one YAML document.
std::string MakeDeploymentYaml(std::string_view name, std::string_view image,
                               std::string_view pod_annotations = "");
// Returns a Job as one YAML document. An empty `pod_phase` leaves the Job's pod running.
std::string MakeJobYaml(std::string_view name, std::string_view pod_phase,
                        std::string_view annotations = "", std::string_view spec_members = "");

// The parts of the test package that differ between versions.
struct PackageVariant {
  bool ready = true;                             // If false, its pod is in ImagePullBackOff.
  std::string fields = "size: {type: integer}";  // Schema properties of a Thing's spec.
  std::string extra_documents{};                 // Appended to the manifest.
};

class PackageTest : public ClusterTest {
 protected:
  PackageTest();

  void StartOperator();
  void KillOperator() { operator_.reset(); }

  // Runs `trimtab` with `args` as an administrator in the test's namespace, bypassing the proxy.
  CommandResult RunCli(std::vector<std::string> args) const;
  CommandResult RunKubectl(std::vector<std::string> args) const;

  // Writes a package named after the namespace, with a CRD for Thing, a role, a ConfigMap
  // "version", a Secret and a Deployment "operator". NAME in its text is replaced by the namespace.
  std::string WritePackage(const std::string& version, const PackageVariant& variant = {}) const;
  // Calls WritePackage, and runs `trimtab install` on the result with `flags`.
  CommandResult Install(const std::string& version, const PackageVariant& variant = {},
                        std::vector<std::string> flags = {}) const;

  // Like WritePackage, but the package contains only `documents`.
  std::string WriteManifest(const std::string& version, std::string_view documents) const;
  // Like Install, but the package contains only `documents`.
  CommandResult InstallManifest(const std::string& version, std::string_view documents,
                                std::vector<std::string> flags = {}) const;

  // Runs `helm` as an administrator, through the proxy.
  CommandResult RunHelm(std::vector<std::string> args) const;
  // Writes a Helm chart with `templates`, and returns its directory.
  std::string WriteChart(const std::string& version, std::string_view templates) const;

  // Waits until the operator has completed a sync of the binding that started after this call.
  void WaitForSync(const std::string& binding) const;

  // Makes the proxy kill the operator after each of its writes, before the operator receives the
  // response. The proxy then calls `on_kill`, if it is set.
  void KillAfterEachWrite(std::function<void()> on_kill = nullptr);
  // Restarts the operator each time that it is killed, until `is_finished` returns true.
  ::testing::AssertionResult WaitWithRestarts(const std::function<bool()>& is_finished);

  ServiceBinding GetBinding() const {
    return Must(MakeDirectApi<ServiceBinding>().Get({.name = namespace_}));
  }
  // Waits until the binding reports `phase` and `version` for its current generation.
  ::testing::AssertionResult WaitForPhase(const std::string& phase,
                                          const std::string& version) const;
  // Returns the binding's history as lines such as "Install 1.0 Succeeded".
  std::vector<std::string> GetHistory() const;

  // Thing is the custom resource that the test package defines.
  Resource GetThingResource() const;
  Api<Object> MakeThingApi() const { return {direct_client_, GetThingResource()}; }
  void CreateThing(const std::string& name, std::string_view spec) const;

  // Expects that a resync and a restart of the operator write nothing except status and Events.
  void ExpectNoWritesInSteadyState(const std::string& binding);

  TempDir dir_;
  std::unique_ptr<Subprocess> operator_;
  // The operator's PID, or zero after the KillAfterEachWrite rule has killed it. The value is
  // shared because that proxy rule outlives the members of this class.
  std::shared_ptr<std::atomic<int>> operator_pid_ = std::make_shared<std::atomic<int>>();
};

}  // namespace trimtab::testing

#endif  // TRIMTAB_TEST_CLUSTER_PACKAGE_TEST_H_
