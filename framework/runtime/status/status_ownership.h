#ifndef TRIMTAB_RUNTIME_STATUS_STATUS_OWNERSHIP_H_
#define TRIMTAB_RUNTIME_STATUS_STATUS_OWNERSHIP_H_

#include <set>
#include <string>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "trimtab/api/json.h"

namespace trimtab::runtime_internal {

// The condition types that a processor has set since it started. They are tracked in memory because
// managedFields has no per-condition owner if the schema makes the list atomic. Thread-safe.
class OwnConditionTypes {
 public:
  void Add(std::string_view type);
  bool Contains(std::string_view type) const;

 private:
  static constexpr size_t kMaxTypeCount = 1000;

  mutable absl::Mutex mutex_;
  std::set<std::string, std::less<>> types_ ABSL_GUARDED_BY(mutex_);
};

// Divides one object's status into the fields that this processor's field managers own, and the
// foreign fields, which any other field manager owns.
class StatusOwnership {
 public:
  // `entries` is metadata.managedFields. `own_types` must outlive this object.
  StatusOwnership(const Json& entries, const std::vector<std::string>& own_managers,
                  const OwnConditionTypes& own_types);

  // Returns whether `replacement` lacks a part of `status`. If not, RestoreForeignFields changes
  // nothing.
  static bool OmitsFields(const Json& status, const Json& replacement);

  // Copies from `status` to `replacement` the fields that other managers wrote and that
  // `replacement` omits.
  void RestoreForeignFields(const Json& status, Json& replacement) const;

  bool owns_any_field() const { return !own_fields_.is_null(); }
  bool is_sole_writer() const { return owns_any_field() && foreign_fields_.is_null(); }
  bool OwnsCondition(const Json& condition) const;

 private:
  Json own_fields_;
  Json foreign_fields_;
  const OwnConditionTypes* own_types_;
};

}  // namespace trimtab::runtime_internal

#endif  // TRIMTAB_RUNTIME_STATUS_STATUS_OWNERSHIP_H_
