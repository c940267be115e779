#include "owned/cache_backed_applier.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "owned/child_encoding.h"
#include "trimtab/api/text.h"
#include "trimtab/client/errors.h"

namespace trimtab::runtime_internal {
namespace {

// A child can be modified between the read and the write. After this many conflicts, the sync fails
// and is retried.
constexpr int kMaxApplyAttemptCount = 3;

// Returns whether the managedFields `entry` was applied by this processor under an earlier name:
// its manager has Trimtab's prefix, and it owns the trimtab.dev/processor annotation, the
// trimtab.dev/owner annotation, or the owner reference to `owner_uid`.
bool IsRenamedProcessor(const Json& entry, std::string_view owner_uid) {
  if (entry["operation"] != "Apply" ||
      !entry["manager"].AsString().starts_with(StrCat(Record::kManagerPrefix, "/"))) {
    return false;
  }
  const Json& metadata = entry["fieldsV1"]["f:metadata"];
  return metadata["f:annotations"].contains(StrCat("f:", kProcessorAnnotation)) ||
         metadata["f:annotations"].contains(StrCat("f:", kOwnerAnnotation)) ||
         metadata["f:ownerReferences"].contains(StrCat(R"(k:{"uid":")", owner_uid, "\"}"));
}

}  // namespace

absl::StatusOr<RecordPtr> NullIfNotFound(absl::StatusOr<RecordPtr> record) {
  return absl::IsNotFound(record.status()) ? RecordPtr() : std::move(record);
}

absl::StatusOr<RecordPtr> CacheBackedApplier::ApplyIfChanged(
    const Sources::Source& source, const RawApi& api, Json object,
    absl::FunctionRef<absl::Status(const Record&)> check_ownership) {
  const Resource& resource = source.spec.resource;
  const ApplyConfiguration configuration(std::move(object),
                                         /*digest_salt=*/absl::StrJoin(previous_managers_, ","));
  const ObjectKey key = configuration.key();
  const ApplyOptions options{
      .is_previous_manager =
          [&](const Json& entry) {
            return std::ranges::contains(previous_managers_, entry["manager"].AsString()) ||
                   IsRenamedProcessor(entry, owner_.record != nullptr ? owner_.record->uid() : "");
          },
      .always_read_managed_fields = !previous_managers_.empty()};
  const auto read_live = [&] {
    return NullIfNotFound(source.cluster.ReadLive(api.client(), resource, key));
  };
  TRIMTAB_ASSIGN_OR_RETURN(RecordPtr current_record, NullIfNotFound(source.informer->Get(key)));
  // Read from the server if the cached object is incomplete. The caller needs more than metadata,
  // and the comparison needs an object that no transform has edited.
  if (current_record != nullptr &&
      (resource.metadata_only ||
       (source.spec.options.admit && !applier_.IsKnownUpToDate(configuration, *current_record)))) {
    TRIMTAB_ASSIGN_OR_RETURN(current_record, read_live());
  }
  const auto try_apply = [&]() -> absl::StatusOr<RecordPtr> {
    if (current_record == nullptr)
      return applier_.Apply(api, configuration, /*live=*/nullptr, options);
    redactor_.RecordRead(resource, current_record);
    TRIMTAB_RETURN_IF_ERROR(check_ownership(*current_record));
    TRIMTAB_ASSIGN_OR_RETURN(const bool is_up_to_date,
                             applier_.IsUpToDate(api, configuration, *current_record));
    if (!is_up_to_date) return applier_.Apply(api, configuration, current_record.get(), options);
    observer_.OnWriteSkipped(source.DescribeKey(current_record->key()), /*subresource=*/"");
    return current_record;
  };
  for (int attempt_count = 1;; ++attempt_count) {
    absl::StatusOr<RecordPtr> result = try_apply();
    if (!IsConflict(result.status()) || attempt_count == kMaxApplyAttemptCount) return result;
    TRIMTAB_ASSIGN_OR_RETURN(current_record, read_live());
  }
}

}  // namespace trimtab::runtime_internal
