// Tests a defaulting webhook over HTTPS, without a cluster.

#include "absl/strings/escaping.h"
#include "support.h"
#include "test/cluster/http.h"
#include "trimtab/api/core_v1.h"
#include "trimtab/webhook/server.h"

namespace trimtab::testing {
namespace {

using ::testing::StartsWith;

class PodDefaultingWebhookTest : public ::testing::Test {
 protected:
  std::string PostToWebhook(const std::string& path, const std::string& body,
                            const std::string& content_type = "application/json") const {
    const auto server = Must(ServeHooks({hooks_}, "127.0.0.1:0", [this] { return certificate_; }));
    const Config config{.server = "https://" + server->address(),
                        .certificate_authority = {certificate_.chain}};
    return Fetch(config, {"POST", path, {"Content-Type: " + content_type}, body});
  }

  // Sends `pod_yaml` to a webhook that runs `handler`, and returns the AdmissionResponse.
  Json RunDefaulter(std::string_view pod_yaml, TypedHooks<core::v1::Pod>::Defaulter handler) {
    TypedHooks<core::v1::Pod>{hooks_}.Default(std::move(handler));
    const Json review =
        MustParseYaml(StrCat("{kind: AdmissionReview, request: {uid: u, object: ", pod_yaml, "}}"));
    const std::string response = PostToWebhook("/default/pods", review.Dump());
    return Must(Json::Parse(response.substr(std::string_view("200 ").size())))["response"];
  }

  // Returns the JSON Patch in the response of a defaulter that calls `mutate`, or null if the
  // response has no patch.
  Json GetDefaultingPatch(std::string_view pod_yaml,
                          const std::function<void(core::v1::Pod&)>& mutate) {
    const Json response = RunDefaulter(pod_yaml, [mutate](Admission&, core::v1::Pod& object) {
      mutate(object);
      return absl::OkStatus();
    });
    EXPECT_EQ(response["allowed"], true) << response;
    std::string patch;
    absl::Base64Unescape(response["patch"].AsString(), &patch);
    return MustParseYaml(patch);
  }

  const Certificate certificate_ = Must(SelfSignedCertificate({"127.0.0.1"}, absl::Hours(1)));
  Hooks hooks_{.name = "pods", .resource = GetApiResource<core::v1::Pod>()};
};

TEST_F(PodDefaultingWebhookTest, PatchContainsOnlyChangedFields) {
  const char* pod_yaml =
      "{metadata: {labels: {old: x}}, spec: {novel: 1, hostPID: false, containers: "
      "[{name: a, resources: {limits: {cpu: 1000m}}}, {name: b}]}}";
  EXPECT_EQ(GetDefaultingPatch(pod_yaml, [](auto&) {}), Json());
  EXPECT_EQ(
      GetDefaultingPatch(pod_yaml, [](auto& object) { object.metadata.labels = {{"a/b~", "y"}}; }),
      MustParseYaml("[{op: remove, path: /metadata/labels/old},"
                    " {op: add, path: /metadata/labels/a~1b~0, value: 'y'}]"));
  EXPECT_EQ(
      GetDefaultingPatch(pod_yaml, [](auto& object) { object.spec.containers[0].image = "i"; }),
      MustParseYaml("[{op: add, path: /spec/containers/0/image, value: i}]"));
  EXPECT_EQ(GetDefaultingPatch(pod_yaml, [](auto& object) { object.spec.host_pid = true; }),
            MustParseYaml("[{op: replace, path: /spec/hostPID, value: true}]"));
  EXPECT_EQ(GetDefaultingPatch(
                pod_yaml, [](auto& object) { object.spec.containers.push_back({.name = "c"}); })
                .AsArray()
                .at(0)["path"],
            "/spec/containers/-");
  EXPECT_EQ(GetDefaultingPatch("{}", [](auto& object) { object.spec.node_name = "n"; }),
            MustParseYaml("[{op: add, path: /spec, value: {nodeName: 'n'}}]"));
}

TEST_F(PodDefaultingWebhookTest, ExceptionOrUndecodableObjectIsDenied) {
  const auto throwing_handler = [](Admission&, auto&) -> absl::Status {
    throw std::runtime_error("oh");
  };
  EXPECT_EQ(RunDefaulter("{}", throwing_handler),
            MustParseYaml(
                "{uid: u, allowed: false, status: {code: 500, message: 'the handler threw: oh'}}"));
  EXPECT_THAT(RunDefaulter("{spec: 1}", throwing_handler)["status"]["message"].AsString(),
              HasSubstr("spec"));
}

TEST_F(PodDefaultingWebhookTest, InvalidHttpRequestGetsClientError) {
  TypedHooks<core::v1::Pod>{hooks_}.Default(
      [](Admission&, core::v1::Pod&) { return absl::OkStatus(); });
  EXPECT_THAT(PostToWebhook("/default/pods", "{"), StartsWith("400"));
  EXPECT_THAT(PostToWebhook("/default/pods", "{}"), StartsWith("400 expected"));
  EXPECT_THAT(PostToWebhook("/default/pods", "{}", "text/plain"), StartsWith("415"));
  EXPECT_THAT(PostToWebhook("/validate/pods", "{}"), StartsWith("404"));
  EXPECT_THAT(PostToWebhook("/default/pods", std::string(kWebhookLimits.max_body_bytes + 1, ' ')),
              StartsWith("413"));
}

}  // namespace
}  // namespace trimtab::testing
