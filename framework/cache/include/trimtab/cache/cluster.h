// One cluster's client, discovery and informers. It needs no manager.
//
//   TRIMTAB_ASSIGN_OR_RETURN(Client client, Client::Connect());
//   Cluster cluster(client);
//   Cache<core::v1::Service> services = cluster.Watch<core::v1::Service>();
//
// Watches can start and stop at any time, and those of one resource and scope share an informer.
// Thread-safe.

#ifndef TRIMTAB_CACHE_CLUSTER_H_
#define TRIMTAB_CACHE_CLUSTER_H_

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "trimtab/api/object.h"
#include "trimtab/cache/cache.h"
#include "trimtab/client/discovery.h"

namespace trimtab {

struct ClusterOptions {
  // The namespaces of each watch that specifies none. Empty means all namespaces.
  std::vector<std::string> namespaces{};
  WatchTuning tuning{};

  // If set, the cluster watches the namespaces that currently match this selector instead of
  // `namespaces`. Each namespace has its own watch, so the client needs only RBAC permissions in
  // those namespaces and the permission to list Namespaces.
  Selector namespace_selector{};

  // Other clusters by name, in which the same `namespaces` are watched.
  std::map<std::string, Client> peers{};
};

class Cluster {
 public:
  explicit Cluster(const Client& client, ClusterOptions options = {});

  // A write through this client is visible in the caches when the call returns. Its side effects on
  // other objects or fields, such as the pod deletion that an eviction causes, become visible only
  // when the watch reports them.
  const Client& client() const { return client_; }
  Discovery& discovery() { return discovery_; }

  // Returns the peer cluster `name`, or this cluster if `name` is empty. NotFound if it is unknown.
  absl::StatusOr<Cluster*> Peer(const std::string& name);

  // Returns a cache of T. Starts an informer if necessary, and doesn't wait for it to sync.
  template <TypedObject T>
  Cache<T> Watch(WatchOptions<T> options = {}) {
    return Watch<T>(GetApiResource<T>(), std::move(options));
  }
  template <KubernetesObject T>
  Cache<T> Watch(const Resource& resource, WatchOptions<T> options = {}) {
    const Resource encoded_resource = SelectEncoding<T>(resource);
    return Cache<T>(
        Acquire(encoded_resource, internal::EraseType(encoded_resource, std::move(options))));
  }
  // Returns a running informer of `resource` with the scope of `options`, or starts one. Doesn't
  // wait for it to sync.
  std::shared_ptr<Informer> Acquire(const Resource& resource, InformerOptions options);
  // Acquires the metadata-only informer of the Namespaces that match `namespace_selector`.
  std::shared_ptr<Informer> AcquireNamespaces();

  // Reads the object from the server, and records the response in the caches.
  absl::StatusOr<RecordPtr> ReadLive(const Client& client, Resource resource, const ObjectKey& key);

  // Returns the running informers, including those of the peers.
  std::vector<std::shared_ptr<Informer>> informers() const;

 private:
  class InformerRegistry;

  const ClusterOptions options_;
  const std::shared_ptr<InformerRegistry> informers_;
  const Client client_;
  Discovery discovery_;
  std::map<std::string, std::unique_ptr<Cluster>> peers_;
};

}  // namespace trimtab

#endif  // TRIMTAB_CACHE_CLUSTER_H_
