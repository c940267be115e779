#include "status/status_edits.h"

namespace trimtab::runtime_internal {

void StatusEdits::Edit(const Json& next_edited) {
  view_ = view_ == edited_ ? next_edited : MergeStatus(edited_, next_edited, view_).status;
  edited_ = next_edited;
}

void StatusEdits::Replace(Json next_view) {
  edited_ = view_ == edited_ ? next_view : MergeStatus(view_, next_view, edited_).status;
  view_ = std::move(next_view);
}

void StatusEdits::Rebase(const Json& stored) {
  edited_ = MergeStatus(base_, stored, edited_).status;
  base_ = stored;
}

}  // namespace trimtab::runtime_internal
