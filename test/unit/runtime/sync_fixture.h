// A fixture for unit tests of the classes that implement a sync, with a fake API server.

#ifndef TRIMTAB_TEST_UNIT_RUNTIME_SYNC_FIXTURE_H_
#define TRIMTAB_TEST_UNIT_RUNTIME_SYNC_FIXTURE_H_

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "framework/runtime/processor/sources.h"
#include "framework/runtime/sync/sync_events.h"
#include "support.h"
#include "trimtab/api/core_v1.h"
#include "trimtab/runtime/builder.h"

namespace trimtab::testing {

// A transport that stores nothing. A list is empty, a GET returns NotFound, and a create or patch
// returns its own body.
class EchoTransport final : public Transport, private EventLoop {
 public:
  absl::Status Send(const HttpRequest& request, const Cancellation& /*cancellation*/,
                    ResponseSink& sink) override {
    const std::string path = request.target.substr(0, request.target.find('?'));
    const std::string name = path.substr(path.rfind('/') + 1);
    if (!request.is_write()) return RespondWithError(404, "NotFound", name, sink);
    Json object = DecodeBody(request.body);
    if (name == "events") {
      events.Add(StrCat(object["type"].AsString(), " ", object["reason"].AsString(), ": ",
                        object["message"].AsString()));
    } else {
      writes.Add(StrCat(request.method, " ", name));
    }
    if (should_conflict) return RespondWithError(409, "Conflict", name, sink);
    if (std::string_view(request.method) == "DELETE")
      return Respond(
          200, Json::Map{{"apiVersion", "v1"}, {"kind", "Status"}, {"status", "Success"}}, sink);
    object.Mutable("metadata").Mutable("resourceVersion") = "100";
    return Respond(200, object, sink);
  }
  EventLoop& loop() override { return *this; }

  CallLog writes;  // Each entry is the method and the last path segment, as in "PATCH child".
  CallLog events;  // Each entry is "TYPE REASON: MESSAGE".
  std::atomic<bool> should_conflict = false;  // If true, each write fails with Conflict.

 private:
  static Json DecodeBody(const std::string& body) {
    const absl::StatusOr<Envelope> envelope = Envelope::Parse(body);
    if (!envelope.ok()) return Json::Parse(body).value_or(Json());
    return Json::Parse(TranscodeToJson(envelope->api_version, envelope->kind, envelope->message,
                                       Encoding::kProtobuf)
                           .value_or(""))
        .value_or(Json());
  }

  static absl::Status Respond(int status, const Json& body, ResponseSink& sink) {
    sink.OnHeaders({.status = status, .content_type = "application/json"});
    return sink.OnData(body.Dump());
  }

  static absl::Status RespondWithError(int status, const std::string& reason,
                                       const std::string& name, ResponseSink& sink) {
    const Json details = Json::Map{{"name", name}};
    return Respond(status, Json::Map{{"reason", reason}, {"message", reason}, {"details", details}},
                   sink);
  }

  void RunAndWait(absl::FunctionRef<void()> task) override {
    task();
    for (const auto& respond : std::exchange(pending_list_responses_, {})) respond();
  }
  Id OpenStream(HttpRequest request, absl::Duration /*timeout*/, ResponseSink& sink,
                std::function<void(absl::Status)> done) override {
    if (request.target.contains("watch=true")) return 0;
    pending_list_responses_.emplace_back([&sink, done = std::move(done)] {
      done(Respond(200, Json::Map{{"metadata", Json::Map{{"resourceVersion", "1"}}}}, sink));
    });
    return 0;
  }
  Id StartTimer(absl::Duration /*delay*/, std::function<void()> /*task*/) override { return 0; }
  void Cancel(Id /*id*/) override {}

  std::vector<std::function<void()>> pending_list_responses_;
};

// Provides a processor for Services that own ConfigMaps, with its informers started, and the
// Service ns/owner as the object being synced.
class SyncFixture : public ::testing::Test {
 protected:
  SyncFixture() {
    ProcessorBuilder<core::v1::Service>(spec_, GetApiResource<core::v1::Service>(), {})
        .Owns<core::v1::ConfigMap>();
    Must(sources_.Open(cluster_));
    owner_.record = ParseRecord(
        "{apiVersion: v1, kind: Service, metadata: {namespace: ns, name: owner, uid: owner-uid, "
        "resourceVersion: '2'}}");
  }

  const ::trimtab::runtime_internal::Sources::Source& child_source() const {
    return sources_.all()[1];
  }

  void AddChildToCache(const Json& child) const {
    child_source().informer->RecordResponse(Must(Record::From(child.Dump(), Encoding::kJson)));
  }

  // Waits for the queued Events and returns all that were sent. `events_` is unusable afterwards.
  std::vector<std::string> FlushEvents() {
    event_recorder_.reset();
    return server_->events.Get();
  }

  const std::shared_ptr<EchoTransport> server_ = std::make_shared<EchoTransport>();
  Cluster cluster_{Client({}, server_), {.tuning = {.streaming_list = false}}};
  ProcessorSpec spec_{.name = "test"};
  ::trimtab::runtime_internal::Sources sources_{spec_};
  const std::string field_manager_ = "trimtab/test";
  const std::string owner_key_ = "ns/owner";
  ::trimtab::runtime_internal::SyncedObject owner_{.resource = GetApiResource<core::v1::Service>(),
                                                   .queue_key = owner_key_};
  ::trimtab::runtime_internal::SecretRedactor redactor_;
  std::unique_ptr<EventRecorder> event_recorder_ =
      std::make_unique<EventRecorder>(cluster_.client(), field_manager_);
  ::trimtab::runtime_internal::SyncEvents events_{*event_recorder_, owner_, redactor_};
};

}  // namespace trimtab::testing

#endif  // TRIMTAB_TEST_UNIT_RUNTIME_SYNC_FIXTURE_H_
