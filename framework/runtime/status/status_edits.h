#ifndef TRIMTAB_RUNTIME_STATUS_STATUS_EDITS_H_
#define TRIMTAB_RUNTIME_STATUS_STATUS_EDITS_H_

#include "status/status_merge.h"

namespace trimtab::runtime_internal {

// The status changes of one sync that are not written yet.
class StatusEdits {
 public:
  explicit StatusEdits(const Json& stored) : base_(stored), edited_(stored), view_(stored) {}

  // Returns the stored status with the edits applied.
  const Json& edited() const { return edited_; }
  // Sets edited() to `next_edited`, and applies the same change to view().
  void Edit(const Json& next_edited);

  // Returns the status that was passed to the handler, with the edits applied. Unlike edited(), it
  // lacks the changes from Rebase.
  const Json& view() const { return view_; }
  // Sets view() to `next_view`, and applies only the difference to edited(). A handler that sets a
  // modified copy of its original status therefore does not revert the changes from Rebase.
  void Replace(Json next_view);

  // Call with the resulting `stored` status when the handler has written the status through a
  // client. That write overrides earlier edits of the same fields.
  void Rebase(const Json& stored);

  // Returns the result of applying the pending edits to `stored`.
  StatusMerge MergeInto(const Json& stored) const { return MergeStatus(base_, edited_, stored); }
  // Call after a successful write, so that MergeInto applies only later edits.
  void ClearPendingEdits() { base_ = edited_; }

 private:
  Json base_;  // The status from which `edited_` was derived.
  Json edited_;
  Json view_;
};

}  // namespace trimtab::runtime_internal

#endif  // TRIMTAB_RUNTIME_STATUS_STATUS_EDITS_H_
