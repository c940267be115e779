// Writes an ApplyConfiguration with server-side apply, so that the object reaches the declared
// state. An apply is skipped only if a dry run of that apply would change nothing.
//
//   TRIMTAB_ASSIGN_OR_RETURN(const bool up_to_date, applier.IsUpToDate(api, configuration, *live));
//   if (!up_to_date) return applier.Apply(api, configuration, live.get()).status();
//
// The apply uses the field manager of `api`'s client, whose name must start with
// Record::kManagerPrefix.

#ifndef TRIMTAB_RUNTIME_APPLIER_H_
#define TRIMTAB_RUNTIME_APPLIER_H_

#include <functional>
#include <memory>

#include "trimtab/client/raw_api.h"
#include "trimtab/runtime/apply_configuration.h"
#include "trimtab/wire/record.h"

namespace trimtab {

struct ApplyOptions {
  bool dry_run = false;

  // Returns true for a managedFields `entry` that belongs to a previous field manager. The fields
  // of those entries are transferred to the applying field manager, so that the apply removes the
  // ones that the configuration omits.
  std::function<bool(const Json& entry)> is_previous_manager{};

  // If true, Apply sends a GET to read the object's managedFields before every apply. If false, it
  // does so only before the field manager's first apply to the object.
  bool always_read_managed_fields = false;
};

// Decides whether an apply is needed, and sends the apply. Caches, in bounded memory, which object
// versions it has verified to be up to date. Thread-safe.
class Applier {
 public:
  Applier();
  ~Applier();

  // Returns whether applying `configuration` would leave `live` unchanged. Compares the digest
  // annotation, field ownership, field values and list order, so `live` must not be metadata-only.
  // If defaulting or an admission webhook could explain a difference, decides with one dry run for
  // each resourceVersion of `live`. Returns Conflict if the dry run finds that `live` is outdated.
  absl::StatusOr<bool> IsUpToDate(const RawApi& api, const ApplyConfiguration& configuration,
                                  const Record& live);

  // Returns whether IsUpToDate or Apply has already verified the resourceVersion of `live`. Sends
  // no request, and `live` may hold metadata only.
  bool IsKnownUpToDate(const ApplyConfiguration& configuration, const Record& live) const;

  // Sends the apply. The object must still have the resourceVersion of `live`, or must not exist if
  // `live` is null; otherwise the result is Conflict. The API server can reject the merged object
  // because a live field that `configuration` omits, such as a default or a list item with an
  // edited merge key, contradicts a field that it declares. If that is the only error, Apply
  // removes those live fields.
  absl::StatusOr<RecordPtr> Apply(const RawApi& api, const ApplyConfiguration& configuration,
                                  const Record* live, const ApplyOptions& options = {});

 private:
  class VerifiedVersions;
  const std::unique_ptr<VerifiedVersions> verified_versions_;
};

}  // namespace trimtab

#endif  // TRIMTAB_RUNTIME_APPLIER_H_
