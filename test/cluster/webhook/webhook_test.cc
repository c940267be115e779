// Tests the webhooks that RunHost serves to a real API server, and their certificates.

#include <set>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "dial.h"
#include "host_test.h"
#include "trimtab/host/manifests.h"

namespace trimtab::testing {
namespace {

using ::testing::StartsWith;

using HostWebhookTest = HostTest;

void DeclareDials(ProcessorMap& processors) {
  processors.For<v1::Dial>("dial")
      .Default([](Admission&, v1::Dial& dial) {
        if (!dial.spec.colour) dial.spec.colour = "grey";
        return absl::OkStatus();
      })
      .Validate([](Admission& admission, const v1::Dial& dial, const v1::Dial* old_dial) {
        if (admission.dry_run) admission.warnings.push_back("dry run by " + admission.user);
        return old_dial != nullptr && dial.spec.millimetres < old_dial->spec.millimetres
                   ? absl::InvalidArgumentError("spec.millimetres must not decrease")
                   : absl::OkStatus();
      })
      .ValidateDelete([](Admission&, const v1::Dial& dial) {
        return dial.spec.colour == "gold"
                   ? absl::FailedPreconditionError("gold dials must not be deleted")
                   : absl::OkStatus();
      })
      .Converts<v2::Dial>(
          [](const v2::Dial& dial) {
            return v1::Dial{.spec = {.millimetres = dial.spec.centimetres * 10}};
          },
          [](const v1::Dial& dial) {
            return v2::Dial{.spec = {.centimetres = dial.spec.millimetres / 10}};
          })
      .Sync([](Context&, const v1::Dial&) { return Done(); });
}

TEST_F(HostWebhookTest, DefaultingValidationAndConversionSurviveCertificateRotation) {
  Must(plane().Apply(GetSourcePath("test/cluster/dials.yaml")));
  DeclareDials(processors_);
  options_.webhook_address = FormatLoopbackAddress(FindFreePort());
  options_.webhook_url = "https://" + options_.webhook_address;
  options_.webhook_rotation = absl::Seconds(3);
  const std::jthread host = StartReadyHost();

  const Api<v1::Dial> dials = MakeDirectApi<v1::Dial>();
  const v1::Dial gold_dial =
      Must(FromYaml<v1::Dial>("{metadata: {name: gold}, spec: {millimetres: 20, colour: gold}}"));
  Must(dials.Create(gold_dial));
  const auto check_all_webhooks = [&]() -> absl::Status {
    TRIMTAB_ASSIGN_OR_RETURN(const v2::Dial created_dial,
                             MakeDirectApi<v2::Dial>().Create(
                                 {.metadata = {.generate_name = "d-", .labels = {{"a", "b"}}},
                                  .spec = {.centimetres = 3}}));
    TRIMTAB_ASSIGN_OR_RETURN(const v1::Dial stored_dial, dials.Get(KeyOf(created_dial)));
    if (stored_dial.spec.millimetres != 30 || !stored_dial.metadata.labels.contains("a")) {
      return absl::UnknownError(ToJson(stored_dial));
    }
    TRIMTAB_ASSIGN_OR_RETURN(
        const v1::Dial defaulted_dial,
        dials.Create(
            Must(FromYaml<v1::Dial>("{metadata: {name: a}, spec: {millimetres: 1, novel: 7}}")),
            {.dry_run = true}));
    if (Must(ToJsonValue(defaulted_dial))["spec"] !=
        MustParseYaml("{millimetres: 1, novel: 7, colour: grey}")) {
      return absl::UnknownError(ToJson(defaulted_dial));
    }
    const absl::Status shrink_status =
        dials.Patch(KeyOf(created_dial), Patch::Merge(MustParseYaml("spec: {millimetres: 1}")))
            .status();
    return absl::StrContains(shrink_status.message(), "must not decrease")
               ? absl::OkStatus()
               : absl::UnknownError(shrink_status.ToString());
  };
  ASSERT_TRUE(Eventually(check_all_webhooks, IsOk()));
  EXPECT_THAT(dials.Delete(MakeKey("gold")),
              Fails(Code::kPermissionDenied, "gold dials must not be deleted"));
  EXPECT_THAT(log_.lines(Severity::kWarning), Contains(HasSubstr("dry run by admin")));

  // After three rotations, the CA bundles contain none of the initial certificates.
  std::set<std::string> served_certificates;
  const ObjectKey secret_key = MakeKey(namespace_ + "-webhook-certificate");
  EXPECT_TRUE(Eventually([&] {
    TRIMTAB_EXPECT_OK(check_all_webhooks());
    served_certificates.insert(Must(MakeDirectApi<Secret>().Get(secret_key)).data["tls.crt"]);
    return served_certificates.size() > 3 || HasFailure();
  }));
  EXPECT_THAT(Fetch(metrics_port_, "/metrics"),
              HasSubstr("{code=\"200\",webhook=\"/convert/dial\"}"));
}

// The Service has no pods, and this control plane never connects to a Service's cluster IP.
TEST_F(HostWebhookTest, CaBundleBehindServiceIsRepairedUnderGeneratedRbac) {
  processors_.For<Widget>("widget")
      .Validate([](Admission&, const Widget&, const Widget*) { return absl::OkStatus(); })
      .Sync([](Context&, const Widget&) { return Done(); });
  std::vector<Json> objects = Must(WorkloadManifests(processors_, options_.installation, "none"));
  std::erase_if(objects, [](const Json& object) { return object["kind"] == "Deployment"; });
  for (const Json& object : Must(RbacManifests(processors_, options_.installation))) {
    objects.push_back(object);
  }
  UseGeneratedServiceAccount(objects);
  options_.webhook_service = true;
  options_.webhook_address = FormatLoopbackAddress(FindFreePort());
  const std::jthread host = StartReadyHost();

  const Api<Object> configurations(
      direct_client_, {"admissionregistration.k8s.io", "v1", "ValidatingWebhookConfiguration",
                       "validatingwebhookconfigurations"});
  const auto get_webhook = [&] {
    return Must(configurations.Get({"", namespace_})).fields["webhooks"].AsArray().at(0);
  };
  const Json bundle = get_webhook()["clientConfig"]["caBundle"];
  Config client_config{.server = "https://" + options_.webhook_address,
                       .tls_server_name = StrCat(namespace_, "-webhooks.", namespace_, ".svc")};
  absl::Base64Unescape(bundle.AsString(), &client_config.certificate_authority.data);
  EXPECT_THAT(Fetch(client_config, {.target = "/validate/widget"}), StartsWith("405"));

  Must(configurations.Patch(
      {"", namespace_}, Patch::JsonPatch(MustParseYaml(
                            "[{op: remove, path: /webhooks/0/clientConfig/caBundle},"
                            " {op: replace, path: /webhooks/0/failurePolicy, value: Ignore}]"))));
  EXPECT_TRUE(Eventually([&] { return get_webhook()["clientConfig"]["caBundle"]; }, bundle));
  EXPECT_EQ(get_webhook()["failurePolicy"], "Ignore");
}

}  // namespace
}  // namespace trimtab::testing
