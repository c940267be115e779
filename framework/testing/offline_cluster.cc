#include "trimtab/testing/offline_cluster.h"

#include "offline_server.h"
#include "sync/offline_sync.h"
#include "trimtab/api/text.h"
#include "trimtab/client/raw_api.h"

namespace trimtab::testing {

std::vector<std::string> SyncOutcome::Summary() const {
  std::vector<std::string> lines;
  lines.reserve(writes.size());
  for (const RecordedWrite& write : writes) {
    lines.push_back(StrCat(write.verb, " ", write.kind, " ", write.key.ToString(),
                           write.subresource.empty() ? "" : " ", write.subresource));
  }
  return lines;
}

OfflineCluster::OfflineCluster()
    : server_(std::make_shared<internal::OfflineServer>()),
      client_(Client({}, server_).WithGate(internal::OfflineServer::SetCurrentWrite)) {}

OfflineCluster::~OfflineCluster() = default;

void OfflineCluster::PutJson(const Resource& resource, const std::string& json) {
  const Json object = Json::Parse(json).value();
  const RawApi api(client_, resource);
  const ObjectKey key = api.Resolve(
      {object["metadata"]["namespace"].AsString(), object["metadata"]["name"].AsString()});
  server_->Put(api.GetObjectPath(key).value(), key, object);
}

absl::StatusOr<RawObject> OfflineCluster::GetJson(const Resource& resource,
                                                  const ObjectKey& key) const {
  return RawApi(client_, resource).Get(key);
}

SyncOutcome OfflineCluster::Sync(ProcessorMap& processors, std::string_view processor,
                                 const ObjectKey& key) {
  const absl::StatusOr<Processor*> declared_processor = processors.Find(processor);
  const auto list_objects = [&](const Resource& resource) {
    return server_->ListObjects(resource);
  };
  SyncOutcome outcome{.result = declared_processor.ok()
                                    ? trimtab::internal::RunOfflineSync(
                                          (*declared_processor)->spec(), client_, list_objects, key)
                                    : declared_processor.status()};
  for (RecordedWrite& write : server_->TakeWrites()) {
    if (write.kind != "Event") {
      outcome.writes.push_back(std::move(write));
    } else if (write.verb == "create") {
      outcome.events.push_back(
          StrCat(write.body["reason"].AsString(), ": ", write.body["message"].AsString()));
    }
  }
  return outcome;
}

}  // namespace trimtab::testing
