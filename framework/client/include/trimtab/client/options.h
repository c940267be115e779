// Request options. An unset option isn't sent.

#ifndef TRIMTAB_CLIENT_OPTIONS_H_
#define TRIMTAB_CLIENT_OPTIONS_H_

#include <cstdint>
#include <optional>
#include <string>

#include "trimtab/api/json.h"
#include "trimtab/api/selector.h"
#include "trimtab/client/hash_ranges.h"

namespace trimtab {

struct ListOptions {
  std::string namespace_{};  // All namespaces if empty.
  Selector labels{};
  FieldSelector fields{};
  int page_size = 500;  // Zero disables pagination.

  // Selects the objects whose namespace has one of these hashes. A server without the
  // ShardedListAndWatch feature ignores it, and returns every object.
  std::optional<HashRanges> namespace_hashes{};
};

struct WriteOptions {
  std::string subresource{};
  bool dry_run = false;
  // Whether the server rejects unknown fields. Otherwise, it drops them with a warning.
  bool strict = false;
  // Whether an apply takes ownership of fields that another field manager owns, instead of failing
  // with a conflict. Controllers should leave it true.
  bool force = true;
};

enum class Propagation : uint8_t { kBackground, kForeground, kOrphan };

struct DeleteOptions {
  // The preconditions of the delete: it fails unless the object has this `uid` and this
  // `resource_version`. An empty value is not checked.
  std::string uid{};
  std::string resource_version{};
  // How the object's dependents are deleted. The default matches kubectl, because the API server's
  // own default orphans a Job's pods.
  Propagation propagation = Propagation::kBackground;
  std::optional<int64_t> grace_period_seconds{};
  bool dry_run = false;
};

struct Patch {
  enum class Type : uint8_t { kJson, kMerge, kStrategicMerge, kApply };

  static Patch JsonPatch(const Json& operations) { return {Type::kJson, operations.Dump()}; }
  static Patch Merge(const Json& changes) { return {Type::kMerge, changes.Dump()}; }
  static Patch StrategicMerge(const Json& changes) {
    return {Type::kStrategicMerge, changes.Dump()};
  }
  static Patch Apply(const Json& configuration) { return {Type::kApply, configuration.Dump()}; }

  Type type{};
  std::string body{};
};

}  // namespace trimtab

#endif  // TRIMTAB_CLIENT_OPTIONS_H_
