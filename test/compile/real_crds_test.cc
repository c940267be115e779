// Checks that types generated from other projects' CRDs compile without warnings, and lose no field
// in a round trip through the API server.

#include "support.h"
#include "trimtab/api/files.h"
#include "trimtab/client/api.h"
#include "trimtab/testing/control_plane.h"

#if __has_include("real_crds.h")
#include "real_crds.h"

namespace trimtab::testing {
namespace {

// Creates a T with `spec`, and expects that the server stores every field of `spec` and that an
// update with the decoded object changes nothing.
template <class T>
void ExpectRoundTrip(const Client& client, std::string_view spec) {
  const Json written_spec = MustParseYaml(spec);
  const Json manifest = Json::Map{{"metadata", Json::Map{{"name", "a"}}}, {"spec", written_spec}};
  const T created_object =
      Must(Api<T>(client).Create(Must(FromJson<T>(manifest.Dump())), {.strict = true}));
  const Object stored_object =
      Must(Api<Object>(client, GetApiResource<T>()).Get(KeyOf(created_object)));
  Json merged_spec = stored_object.fields["spec"];
  ApplyMergePatch(written_spec, merged_spec);
  EXPECT_EQ(merged_spec, stored_object.fields["spec"]);
  Must(Api<T>(client).Update(created_object));
  const Object updated_object =
      Must(Api<Object>(client, GetApiResource<T>()).Get(KeyOf(created_object)));
  EXPECT_EQ(updated_object.fields, stored_object.fields);
}

TEST(RealCrdsTest, GeneratedTypesRoundTripThroughServer) {
  const auto plane = Must(ControlPlane::Start({.controller_manager = false}));
  const TempDir directory;
  for (const char* file :
       {"crds/gateways.yaml", "crds/httproutes.yaml", "operators/cnpg-1.30.0.yaml"}) {
    // Apply only the CRDs, because the release's webhook configurations refer to a Service.
    for (const Object& object : Must(ParseManifest(Must(ReadFile(FindRealInput(file).value()))))) {
      if (object.kind == "CustomResourceDefinition")
        Must(plane->Apply(directory.Write("crd.json", ToJson(object))));
    }
  }
  ExpectRoundTrip<Gateway>(plane->client(), R"(
gatewayClassName: c
infrastructure: {labels: {a: b}, annotations: {}}
listeners: [{name: http, port: 80, protocol: HTTP, allowedRoutes: {namespaces: {from: All}}}])");
  ExpectRoundTrip<HTTPRoute>(plane->client(), R"(
hostnames: []
rules: [{matches: [{path: {type: Exact, value: /a}}], backendRefs: [{group: "", kind: Service, name: s, port: 1, weight: 0}]}])");
  ExpectRoundTrip<::Cluster>(plane->client(), R"(
instances: 3
enablePDB: false
storage: {size: 1Gi}
resources: {limits: {cpu: 1000m}}
postgresql: {parameters: {work_mem: 8MB}, pg_hba: []}
bootstrap: {initdb: {database: app}})");
  ExpectRoundTrip<Pooler>(plane->client(), R"(
cluster: {name: a}
pgbouncer: {paused: false}
template: {spec: {containers: [{name: c, livenessProbe: {tcpSocket: {port: http}}, startupProbe: {tcpSocket: {port: 80}}}]}})");
}

}  // namespace
}  // namespace trimtab::testing

#else
TEST(RealCrdsTest, GeneratedTypesRoundTripThroughServer) {
  GTEST_SKIP() << "TRIMTAB_REAL_INPUT has no CRDs";
}
#endif
