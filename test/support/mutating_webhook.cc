#include "mutating_webhook.h"

#include "absl/strings/escaping.h"
#include "trimtab/api/admissionregistration_v1.h"
#include "trimtab/api/core_v1.h"
#include "trimtab/api/files.h"
#include "trimtab/client/api.h"

namespace trimtab::testing {
namespace {

using admissionregistration::v1::MutatingWebhookConfiguration;

constexpr char kProbeName[] = "webhook-probe";

}  // namespace

MutatingWebhook::MutatingWebhook(const ControlPlane& plane, std::string namespace_, Mutator mutator)
    : client_(plane.client()), namespace_(std::move(namespace_)), mutator_(std::move(mutator)) {
  const Certificate certificate{Must(ReadFile(plane.serving_certificate().certificate)),
                                Must(ReadFile(plane.serving_certificate().key))};
  server_ = Must(HttpServer::Start({.certificate = [certificate] { return certificate; }},
                                   std::bind_front(&MutatingWebhook::HandleReview, this)));
  auto configuration = Must(FromYaml<MutatingWebhookConfiguration>(StrCat(
      "{metadata: {name: ", this->namespace_, "}, webhooks: [{name: mutate.example.com, ",
      "admissionReviewVersions: [v1], sideEffects: None, clientConfig: {url: 'https://",
      server_->address(), "'}, namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: ",
      this->namespace_, "}}, rules: [{operations: [CREATE, UPDATE], apiGroups: ['*'], ",
      "apiVersions: ['*'], resources: ['*'], scope: Namespaced}]}]}")));
  configuration.webhooks[0].client_config.ca_bundle = Must(ReadFile(plane.authority().certificate));
  Must(Api<MutatingWebhookConfiguration>(client_).Create(configuration));
  EXPECT_TRUE(Eventually([this] { return IsActive(); }));
}

MutatingWebhook::~MutatingWebhook() {
  TRIMTAB_EXPECT_OK(Api<MutatingWebhookConfiguration>(client_).Delete({.name = namespace_}));
  EXPECT_TRUE(Eventually([this] { return !IsActive(); }));
}

bool MutatingWebhook::IsActive() const {
  const auto probe = Api<core::v1::ConfigMap>(client_).Create(
      {.metadata = {.name = kProbeName, .namespace_ = namespace_}}, {.dry_run = true});
  return probe.ok() && !probe->data.empty();
}

ServerResponse MutatingWebhook::HandleReview(const ServerRequest& request) const {
  Json review = Must(Json::Parse(request.body));
  Json object = review["request"]["object"];
  absl::Status mutator_status;
  if (object["metadata"]["name"] == kProbeName) {
    object.Mutable("data").Mutable("probed") = "true";
  } else {
    mutator_status = mutator_(object);
  }
  Json response = Json::Map{{"uid", review["request"]["uid"]}, {"allowed", mutator_status.ok()}};
  if (mutator_status.ok()) {
    Json::Array operations;
    for (const Json changes = CreateMergePatch(review["request"]["object"], object);
         const auto& [name, change] : changes.AsMap()) {
      operations.emplace_back(Json::Map{{"op", change.is_null() ? "remove" : "add"},
                                        {"path", "/" + name},
                                        {"value", object[name]}});
    }
    response.Mutable("patchType") = "JSONPatch";
    response.Mutable("patch") = absl::Base64Escape(Json(operations).Dump());
  } else {
    response.Mutable("status").Mutable("message") = ToStdStringView(mutator_status.message());
  }
  review.Erase("request");
  review.Mutable("response") = response;
  return {.body = review.Dump(), .content_type = "application/json"};
}

}  // namespace trimtab::testing
