// Runs one sync with a real Context and no server, and records what it writes.
//
//   OfflineCluster cluster;
//   cluster.Put(WebApp{.metadata = {.name = "a"}, .spec = {.image = "nginx"}});
//   const SyncOutcome outcome = cluster.Sync(processors, "webapp", {"default", "a"});
//   EXPECT_THAT(outcome.Summary(), Contains("apply Deployment default/a"));
//   EXPECT_EQ(cluster.Get<Deployment>({"default", "a"})->spec.replicas, 1);
//
// OfflineCluster only stores objects: there is no defaulting, validation, conflict detection or
// garbage collection, and no list through a client. An apply is never skipped. To test those
// behaviours, or that a controller stops writing, use ControlPlane.

#ifndef TRIMTAB_TESTING_OFFLINE_CLUSTER_H_
#define TRIMTAB_TESTING_OFFLINE_CLUSTER_H_

#include <memory>
#include <string>
#include <vector>

#include "trimtab/runtime/processor_map.h"

namespace trimtab::testing {

namespace internal {
class OfflineServer;
}

// One write request that a sync sent.
struct RecordedWrite {
  std::string verb{};  // "create", "update", "apply", "patch" or "delete".
  std::string kind{};
  ObjectKey key{};
  std::string subresource{};
  Json body{};
};

// The result of one sync, with its writes and its Events.
struct SyncOutcome {
  // Returns each write in the form "apply Deployment default/a" or "patch WebApp default/a status".
  std::vector<std::string> Summary() const;

  Result result{};
  std::vector<RecordedWrite> writes{};
  std::vector<std::string> events{};  // Each Event has the form "Reason: message".
};

class OfflineCluster {
 public:
  OfflineCluster();
  ~OfflineCluster();

  // Stores `object`, including its status, in namespace "default" if it has none. Throws if its
  // name is not a valid URL path segment.
  template <TypedObject T>
  void Put(const T& object) {
    PutJson(GetApiResource<T>(), ToJson(object));
  }

  template <TypedObject T>
  absl::StatusOr<T> Get(const ObjectKey& key) const {
    TRIMTAB_ASSIGN_OR_RETURN(const RawObject stored_object, GetJson(GetApiResource<T>(), key));
    return Decode<T>(stored_object);
  }

  // Runs one sync of `key` on the calling thread. Its writes are visible to Get and later syncs.
  SyncOutcome Sync(ProcessorMap& processors, std::string_view processor, const ObjectKey& key);

 private:
  void PutJson(const Resource& resource, const std::string& json);
  absl::StatusOr<RawObject> GetJson(const Resource& resource, const ObjectKey& key) const;

  std::shared_ptr<internal::OfflineServer> server_;
  Client client_;
};

}  // namespace trimtab::testing

#endif  // TRIMTAB_TESTING_OFFLINE_CLUSTER_H_
