// The newest change that a watch has observed. An etcd restore discards all changes after its
// snapshot. If the server still has the newest observed change, no observed change was lost, so
// checking this one detects a restore.

#ifndef TRIMTAB_CLIENT_WATCH_LAST_CHANGE_H_
#define TRIMTAB_CLIENT_WATCH_LAST_CHANGE_H_

#include "trimtab/client/options.h"
#include "trimtab/wire/record.h"

namespace trimtab::client_internal {

class LastChange {
 public:
  // Stores `record` unless the stored change has a newer resourceVersion. `is_deletion` is true if
  // the change deleted the object.
  void UpdateIfNewer(const RecordPtr& record, bool is_deletion);

  bool is_known() const { return record_ != nullptr; }

  // Forgets the change unless its namespace is in `ranges`, since later changes of that object are
  // no longer observed.
  void ForgetIfOutside(const HashRanges& ranges);

  // Returns `scope` without its namespace hashes, and restricted to the changed object if known.
  absl::StatusOr<ListOptions> NarrowScope(ListOptions scope) const;

  // Returns whether the result of a list with NarrowScope's options equals the stored change.
  // `item` is the listed object, or null if the list was empty.
  bool MatchesListedObject(const RecordPtr& item) const;

 private:
  RecordPtr record_;
  bool is_deletion_ = false;
};

}  // namespace trimtab::client_internal

#endif  // TRIMTAB_CLIENT_WATCH_LAST_CHANGE_H_
