#include "trimtab/cache/cluster.h"

#include <algorithm>

#include "trimtab/api/text.h"
#include "trimtab/client/raw_api.h"

namespace trimtab {
namespace {

// Returns whether both options select the same objects, so that one informer can serve both.
// Functions cannot be compared, so options with a filter or transform never match.
bool HaveSameScope(const InformerOptions& left, const InformerOptions& right) {
  return !left.admit && !right.admit && !left.share && !right.share &&
         left.namespaces_from == right.namespaces_from && left.namespaces == right.namespaces &&
         left.labels.ToString() == right.labels.ToString() &&
         left.fields.ToString() == right.fields.ToString();
}

}  // namespace

// Holds weak references to a cluster's running informers, and passes write responses to them.
class Cluster::InformerRegistry {
 public:
  using List = std::vector<std::shared_ptr<Informer>>;

  // Returns the informers of `resource` in any encoding, or all informers if it is null.
  List Find(const Resource* resource) {
    List found;
    const absl::MutexLock lock(&mutex_);
    std::erase_if(entries_, [](const Entry& entry) { return entry.informer.expired(); });
    for (const auto& [watched, weak] : entries_) {
      if (resource != nullptr &&
          !(watched.SameKind(*resource) && watched.version == resource->version))
        continue;
      if (std::shared_ptr<Informer> informer = weak.lock()) found.push_back(std::move(informer));
    }
    return found;
  }

  std::shared_ptr<Informer> Acquire(const Client& client, const Resource& resource,
                                    InformerOptions options, const WatchTuning& tuning) {
    const absl::MutexLock lock(&start_mutex_);
    for (const std::shared_ptr<Informer>& running_informer : Find(&resource)) {
      if (running_informer->resource() == resource &&
          HaveSameScope(running_informer->options(), options))
        return running_informer;
    }
    auto informer = std::make_shared<Informer>(client, resource, std::move(options), tuning);
    const absl::MutexLock entries_lock(&mutex_);
    entries_.push_back({resource, informer});
    return informer;
  }

  // Makes the result of `write` visible in each informer of its resource.
  void OnWrite(const Write& write, const absl::StatusOr<Response>& response) {
    if (write.dry_run || !(write.subresource.empty() || write.subresource == "status")) return;
    const List informers = Find(&write.resource);
    if (informers.empty()) return;
    const bool is_delete = write.verb == Write::Verb::kDelete;
    if (!response.ok()) {
      if (is_delete && absl::IsNotFound(response.status()))
        RecordDeletion(informers, write.key, write.uid);
    } else if (response->is_status) {
      const absl::StatusOr<meta::v1::Status> status = Decode<meta::v1::Status>(response->object);
      if (is_delete && status.ok()) RecordDeletion(informers, write.key, status->details->uid);
    } else if (const auto record = Record::From(response->object.bytes, response->object.encoding);
               record.ok()) {
      if ((*record)->IsFinalized() || (is_delete && !(*record)->deleting())) {
        return RecordDeletion(informers, write.key, (*record)->uid());
      }
      for (const auto& informer : informers) informer->RecordResponse(*record);
    }
  }

  static void RecordDeletion(const List& informers, const ObjectKey& key, std::string_view uid) {
    if (uid.empty()) return;
    for (const auto& informer : informers) informer->RecordDeletion(key, uid);
  }

 private:
  struct Entry {
    Resource resource;
    std::weak_ptr<Informer> informer;
  };

  // `start_mutex_` is held while an informer starts, which waits for the I/O thread. OnWrite locks
  // only `mutex_`, so a write never waits for that thread.
  absl::Mutex start_mutex_ ABSL_ACQUIRED_BEFORE(mutex_);
  absl::Mutex mutex_;
  std::vector<Entry> entries_ ABSL_GUARDED_BY(mutex_);
};

Cluster::Cluster(const Client& client, ClusterOptions options)
    : options_(std::move(options)),
      informers_(std::make_shared<InformerRegistry>()),
      client_(client.WithObserver(
          [informers = informers_](const Write& write, const absl::StatusOr<Response>& response) {
            informers->OnWrite(write, response);
          })),
      discovery_(client) {
  for (const auto& [name, peer] : options_.peers) {
    peers_[name] =
        std::make_unique<Cluster>(peer, ClusterOptions{options_.namespaces, options_.tuning});
  }
}

absl::StatusOr<Cluster*> Cluster::Peer(const std::string& name) {
  if (name.empty()) return this;
  if (const auto found = peers_.find(name); found != peers_.end()) return found->second.get();
  return absl::NotFoundError(
      StrCat("no cluster is named \"", name, "\"; add it with --cluster ", name, "=KUBECONFIG"));
}

std::shared_ptr<Informer> Cluster::Acquire(const Resource& resource, InformerOptions options) {
  std::vector<std::string>& namespaces = options.namespaces;
  if (namespaces.empty() && resource.namespaced && !options_.namespace_selector.empty()) {
    options.namespaces_from = AcquireNamespaces();
  } else if (namespaces.empty()) {
    namespaces = options_.namespaces;
  }
  if (!resource.namespaced || std::ranges::contains(namespaces, "")) namespaces.clear();
  std::ranges::sort(namespaces);
  namespaces.erase(std::ranges::unique(namespaces).begin(), namespaces.end());
  return informers_->Acquire(client_, resource, std::move(options), options_.tuning);
}

std::shared_ptr<Informer> Cluster::AcquireNamespaces() {
  return Acquire({.version = "v1",
                  .kind = "Namespace",
                  .plural = "namespaces",
                  .protobuf = true,
                  .metadata_only = true},
                 {.labels = options_.namespace_selector});
}

absl::StatusOr<RecordPtr> Cluster::ReadLive(const Client& client, Resource resource,
                                            const ObjectKey& key) {
  // Read the whole object, since the response also goes to caches of whole objects. Read it as
  // JSON, since a metadata-only resource may support protobuf only for its metadata.
  if (std::exchange(resource.metadata_only, false)) resource.protobuf = false;
  const RawApi api(client, resource);
  const ObjectKey resolved_key = api.Resolve(key);
  const InformerRegistry::List informers = informers_->Find(&resource);
  // A 404 proves the deletion only of objects that were cached before the request.
  std::vector<RecordPtr> cached_records;
  for (const auto& informer : informers) {
    if (absl::StatusOr<RecordPtr> record = informer->Get(resolved_key); record.ok())
      cached_records.push_back(*std::move(record));
  }
  const absl::StatusOr<RawObject> object = api.Get(resolved_key);
  if (absl::IsNotFound(object.status())) {
    for (const RecordPtr& record : cached_records)
      InformerRegistry::RecordDeletion(informers, resolved_key, record->uid());
  }
  if (!object.ok()) return object.status();
  TRIMTAB_ASSIGN_OR_RETURN(RecordPtr record, Record::From(object->bytes, object->encoding));
  for (const auto& informer : informers) informer->RecordResponse(record);
  return record;
}

std::vector<std::shared_ptr<Informer>> Cluster::informers() const {
  InformerRegistry::List all = informers_->Find(nullptr);
  for (const auto& [name, peer] : peers_)
    std::ranges::move(peer->informers(), std::back_inserter(all));
  return all;
}

}  // namespace trimtab
