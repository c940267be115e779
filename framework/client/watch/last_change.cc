#include "watch/last_change.h"

#include "trimtab/api/status.h"
#include "trimtab/api/text.h"

namespace trimtab::client_internal {

void LastChange::UpdateIfNewer(const RecordPtr& record, bool is_deletion) {
  if (is_known() && CompareVersions(record->resource_version(), record_->resource_version()) < 0)
    return;
  record_ = record;
  is_deletion_ = is_deletion;
}

void LastChange::ForgetIfOutside(const HashRanges& ranges) {
  if (is_known() && !ranges.ContainsNamespace(record_->namespace_())) *this = {};
}

absl::StatusOr<ListOptions> LastChange::NarrowScope(ListOptions scope) const {
  scope.namespace_hashes.reset();
  if (!is_known()) return scope;
  const FieldSelector name{{"metadata.name", std::string(record_->name())}};
  scope.namespace_ = record_->namespace_();
  TRIMTAB_ASSIGN_OR_RETURN(
      scope.fields, FieldSelector::Parse(StrCat(scope.fields.ToString(),
                                                scope.fields.empty() ? "" : ",", name.ToString())));
  return scope;
}

bool LastChange::MatchesListedObject(const RecordPtr& item) const {
  if (is_deletion_ || item == nullptr) return is_deletion_ && item == nullptr;
  return item->uid() == record_->uid() && item->resource_version() == record_->resource_version();
}

}  // namespace trimtab::client_internal
