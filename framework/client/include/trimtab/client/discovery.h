// API discovery, which finds the Resource of a kind at run time. Api<Object> needs that, whereas a
// generated type provides its own Resource. Thread-safe.

#ifndef TRIMTAB_CLIENT_DISCOVERY_H_
#define TRIMTAB_CLIENT_DISCOVERY_H_

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "trimtab/client/client.h"

namespace trimtab {

// The Kubernetes version of an API server.
struct ServerVersion {
  int major_version = 0;
  int minor_version = 0;
  std::string text{};  // The gitVersion, such as "v1.34.3".
};

// Queries the resources that an API server serves.
class Discovery {
 public:
  // The resources of all API versions, and the errors of the versions that could not be read.
  struct Catalog {
    std::vector<Resource> resources;
    std::map<std::string, absl::Status> failures;  // Keyed by API version.
  };

  explicit Discovery(Client client) : client_(std::move(client)) {}

  absl::StatusOr<ServerVersion> Version() const;

  // Returns the resource of `kind`. Results are cached, but the server is queried whenever `kind`
  // is not in the cache, so a new CRD is found immediately. Returns Unimplemented if the server has
  // no such kind.
  absl::StatusOr<Resource> Find(std::string_view api_version, std::string_view kind);

  // Returns the resources of every version of every API group. A version that fails, such as an
  // unavailable aggregated API, is reported in `failures` and doesn't affect the others.
  absl::StatusOr<Catalog> All();

 private:
  absl::StatusOr<std::vector<Resource>> FetchResources(const std::string& api_version);

  const Client client_;
  absl::Mutex mutex_;
  std::map<std::string, std::vector<Resource>> cached_resources_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace trimtab

#endif  // TRIMTAB_CLIENT_DISCOVERY_H_
