#include "offline_server.h"

#include <algorithm>

#include "trimtab/api/text.h"

namespace trimtab::testing::internal {
namespace {

// The write that this thread is about to send. Transport::Send receives only the HTTP request,
// which lacks the kind, so the write gate passes the write through this variable.
thread_local const Write* current_write = nullptr;

absl::Status SendJsonResponse(int status, const Json& body, ResponseSink& sink) {
  sink.OnHeaders({.status = status, .content_type = "application/json"});
  return sink.OnData(body.Dump());
}

bool HasContentType(const HttpRequest& request, std::string_view type) {
  return std::ranges::contains(request.headers, StrCat("Content-Type: application/", type));
}

absl::StatusOr<Json> DecodeRequestBody(const HttpRequest& request) {
  if (!request.body.starts_with(Envelope::kMagic)) return Json::Parse(request.body);
  TRIMTAB_ASSIGN_OR_RETURN(const Envelope envelope, Envelope::Parse(request.body));
  TRIMTAB_ASSIGN_OR_RETURN(
      const std::string json,
      TranscodeToJson(envelope.api_version, envelope.kind, envelope.message, Encoding::kProtobuf));
  return Json::Parse(json);
}

}  // namespace

absl::Status OfflineServer::SetCurrentWrite(const Write& write) {
  current_write = &write;
  return absl::OkStatus();
}

void OfflineServer::Put(const std::string& path, const ObjectKey& key, Json object) {
  const absl::MutexLock lock(&mutex_);
  StoreObject(path, key, std::move(object));
}

Json& OfflineServer::StoreObject(const std::string& path, const ObjectKey& key, Json object) {
  Json& stored_object = objects_[path];
  const Json& old_metadata = stored_object["metadata"];
  Json& metadata = object.Mutable("metadata");
  metadata.Mutable("resourceVersion") = StrCat(++resource_version_);
  if (!key.namespace_.empty()) metadata.Mutable("namespace") = key.namespace_;
  if (!metadata.contains("uid"))
    metadata.Mutable("uid") = old_metadata.contains("uid")
                                  ? old_metadata["uid"]
                                  : Json(StrCat("uid-", resource_version_));
  const bool is_spec_changed = stored_object.is_null() || stored_object["spec"] != object["spec"];
  metadata.Mutable("generation") = old_metadata["generation"].AsInt() + (is_spec_changed ? 1 : 0);
  return stored_object = std::move(object);
}

std::vector<Json> OfflineServer::ListObjects(const Resource& resource) const {
  const absl::MutexLock lock(&mutex_);
  std::vector<Json> matching_objects;
  for (const auto& [path, object] : objects_) {
    if (object["kind"] == resource.kind && object["apiVersion"] == resource.api_version())
      matching_objects.push_back(object);
  }
  return matching_objects;
}

std::vector<RecordedWrite> OfflineServer::TakeWrites() {
  const absl::MutexLock lock(&mutex_);
  return std::exchange(writes_, {});
}

absl::Status OfflineServer::Send(const HttpRequest& request, const Cancellation& /*cancellation*/,
                                 ResponseSink& sink) {
  const absl::MutexLock lock(&mutex_);
  TRIMTAB_ASSIGN_OR_RETURN(const Json response, HandleRequest(request));
  if (!response.is_null()) return SendJsonResponse(200, response, sink);
  const Json details = Json::Map{{"name", request.target}};
  return SendJsonResponse(
      404,
      Json::Map{
          {"reason", "NotFound"}, {"message", request.target + " not found"}, {"details", details}},
      sink);
}

absl::StatusOr<Json> OfflineServer::HandleRequest(const HttpRequest& request) {
  std::string path = request.target.substr(0, request.target.find('?'));
  if (!request.is_write()) {
    if (path != request.target)
      return absl::FailedPreconditionError(
          "OfflineCluster can't list through a client; use ControlPlane");
    return objects_.contains(path) ? objects_[path] : Json();
  }
  const Write& write = *current_write;
  TRIMTAB_ASSIGN_OR_RETURN(Json body, DecodeRequestBody(request));
  constexpr std::array kVerbNames = {"create", "update", "patch", "delete"};
  const bool is_apply = HasContentType(request, "apply-patch+yaml");
  writes_.push_back({is_apply ? "apply" : kVerbNames[static_cast<size_t>(write.verb)],
                     write.resource.kind, write.key, write.subresource, body});

  const bool is_create = write.verb == Write::Verb::kCreate && write.subresource.empty();
  if (is_create) path += "/" + write.key.name;
  if (!write.subresource.empty()) path.erase(path.rfind('/'));
  Json object = objects_.contains(path) ? objects_[path] : Json();
  if (object.is_null() && !is_create && !is_apply) return object;
  if (write.dry_run || (!write.subresource.empty() && write.subresource != "status")) return body;
  if (write.verb == Write::Verb::kDelete) return objects_.extract(path).mapped();
  if (HasContentType(request, "merge-patch+json") ||
      HasContentType(request, "strategic-merge-patch+json")) {
    ApplyMergePatch(body, object);
  } else if (body.is_map()) {
    if (object.contains("status") && write.subresource.empty())
      body.Mutable("status") = object["status"];
    object = std::move(body);
  }
  return StoreObject(path, write.key, std::move(object));
}

void OfflineServer::RunAndWait(absl::FunctionRef<void()> task) {
  task();
  for (const std::function<void()>& respond : std::exchange(pending_list_responses_, {})) respond();
}

EventLoop::Id OfflineServer::OpenStream(HttpRequest request, absl::Duration /*timeout*/,
                                        ResponseSink& sink,
                                        std::function<void(absl::Status)> done) {
  if (request.target.contains("watch=true")) return 0;
  pending_list_responses_.emplace_back([&sink, done = std::move(done)] {
    done(SendJsonResponse(200, Json::Map{{"metadata", Json::Map{{"resourceVersion", "1"}}}}, sink));
  });
  return 0;
}

}  // namespace trimtab::testing::internal
