// Distributes keys among replicas, with one Lease per replica. It requires no manager.
//
//   const auto share = std::make_shared<Share>();
//   TRIMTAB_ASSIGN_OR_RETURN(auto member, ShardMember::Join(client, share, {
//       .group = {"ns", "app"}}));
//
// Requires the RBAC verbs list, watch, create, update and delete on Leases in the group's
// namespace. Thread-safe.

#ifndef TRIMTAB_ELECTION_SHARD_MEMBER_H_
#define TRIMTAB_ELECTION_SHARD_MEMBER_H_

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "trimtab/election/elector.h"
#include "trimtab/election/share.h"

namespace trimtab {

// The label on each member's Lease. Its value is the group name.
inline constexpr char kShardGroupLabel[] = "trimtab.dev/shard-group";

struct ShardOptions {
  // The namespace of the members' Leases, and the name of the group.
  ObjectKey group{};
  std::string identity{};  // Must be unique. Defaults to the hostname and a random suffix.
  ElectionTiming timing{};
  Map<std::string> labels{};  // `labels` and `annotations` are set on the member's Lease.
  Map<std::string> annotations{};

  // Required with ShardBy::kNamespace: returns the namespaces to divide evenly. A namespace that it
  // omits still has an owner. Called on the member's thread at each renewal, so it must not block.
  std::function<std::vector<std::string>()> list_namespaces{};
};

class ShardMember {
 public:
  // Fails if `options` are invalid or the API server returns a permanent error for the Leases;
  // transient errors are retried. `client` should have no rate limit and no write gates, and
  // `share` must use the real clock.
  static absl::StatusOr<std::unique_ptr<ShardMember>> Join(const Client& client,
                                                           std::shared_ptr<Share> share,
                                                           ShardOptions options);

  // Releases all keys immediately and deletes the Lease. Stop all work on the keys first.
  virtual ~ShardMember() = default;

  // Starts handing over each key as soon as it is idle. Does not block.
  virtual void Leave() = 0;

  virtual const std::string& identity() const = 0;
};

}  // namespace trimtab

#endif  // TRIMTAB_ELECTION_SHARD_MEMBER_H_
