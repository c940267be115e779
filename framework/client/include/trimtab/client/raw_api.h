// Requests for one resource, with objects as encoded bytes. Api<T> adds the types.

#ifndef TRIMTAB_CLIENT_RAW_API_H_
#define TRIMTAB_CLIENT_RAW_API_H_

#include <string>
#include <string_view>

#include "trimtab/client/client.h"
#include "trimtab/client/options.h"

namespace trimtab {

class RawApi {
 public:
  using ItemSink = absl::FunctionRef<absl::Status(std::string_view bytes, Encoding encoding)>;

  RawApi(Client client, Resource resource);

  const Client& client() const { return client_; }
  const Resource& resource() const { return resource_; }

  // Returns `key` with the client's default namespace if it has none, or without a namespace if the
  // resource is cluster-scoped.
  ObjectKey Resolve(ObjectKey key) const;

  // Returns the escaped path of an object, or an error if its name or namespace is not a valid path
  // segment, such as "..".
  absl::StatusOr<std::string> GetObjectPath(const ObjectKey& key,
                                            std::string_view subresource = "") const;

  absl::StatusOr<RawObject> Get(const ObjectKey& key, std::string_view subresource = "") const;

  // Fetches one page of a consistent snapshot. The result's `continue_` is empty on the last page.
  absl::StatusOr<meta::v1::ListMeta> ListPage(const ListOptions& options,
                                              std::string_view continue_token,
                                              ItemSink on_item) const;

  // Fetches all pages, and returns the snapshot's resourceVersion. If the snapshot expires between
  // pages, calls `discard_items` and delivers the items again from the start.
  absl::StatusOr<std::string> List(ListOptions options, ItemSink on_item,
                                   absl::FunctionRef<void()> discard_items) const;

  // Creates the object `value`, which `type` describes. The request uses the encoding from which
  // the object's unknown fields were decoded, so that they are preserved. Returns InvalidArgument
  // if the object must be sent as JSON and has unknown protobuf fields.
  absl::StatusOr<RawObject> Create(const ObjectKey& key, const TypeInfo& type, const void* value,
                                   const WriteOptions& options) const;
  // Replaces the object with `value`, which is encoded as in Create.
  absl::StatusOr<RawObject> Update(const ObjectKey& key, const TypeInfo& type, const void* value,
                                   const WriteOptions& options) const;

  absl::StatusOr<RawObject> Patch(const ObjectKey& key, trimtab::Patch patch,
                                  const WriteOptions& options = {}) const;
  absl::Status Delete(const ObjectKey& key, const DeleteOptions& options = {}) const;

 private:
  absl::StatusOr<RawObject> SendValue(Write::Verb verb, const ObjectKey& key, const TypeInfo& type,
                                      const void* value, const WriteOptions& options) const;
  absl::StatusOr<RawObject> Send(const Write& write, std::string_view query,
                                 std::string_view content_type, std::string body) const;

  Client client_;
  Resource resource_;
};

// Builds the request body of a delete or an eviction.
meta::v1::DeleteOptions ToServerOptions(const DeleteOptions& options);

}  // namespace trimtab

#endif  // TRIMTAB_CLIENT_RAW_API_H_
