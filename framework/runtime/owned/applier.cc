#include "trimtab/runtime/applier.h"

#include "absl/synchronization/mutex.h"
#include "containers/generational_map.h"
#include "owned/apply_request_sequence.h"
#include "owned/drift_detection.h"
#include "trimtab/api/status.h"
#include "trimtab/api/text.h"

namespace trimtab {
namespace {

using runtime_internal::ApplyEffect;

// The parts of an object that an apply can change: the object without its status, and the set of
// fields that the applying field manager owns.
struct AppliedState {
  static absl::StatusOr<AppliedState> Parse(const RawApi& api, const Record& record) {
    Resource resource = api.resource();
    resource.metadata_only = false;
    TRIMTAB_ASSIGN_OR_RETURN(Json object, record.ToJson(resource));
    object.Erase("status");
    // Exclude resourceVersion and generation from the comparison. Some kinds increment the
    // generation when an apply declares an empty list, even though nothing else changes.
    for (const char* name : {"resourceVersion", "generation"})
      object.Mutable("metadata").Erase(name);
    // The items of a list response omit apiVersion and kind.
    object.Mutable("apiVersion") = resource.api_version();
    object.Mutable("kind") = resource.kind;
    const std::string_view fields = record.GetAppliedFields(api.client().field_manager());
    return AppliedState{std::move(object), Json::Parse(fields).value_or(Json())};
  }

  ApplyEffect PredictEffect(const ApplyConfiguration& configuration) const {
    return runtime_internal::PredictApplyEffect(
        configuration.object(), object, owned_fields,
        FindBuiltinKind(object["apiVersion"].AsString(), object["kind"].AsString()));
  }

  size_t ComputeHash(const ApplyConfiguration& configuration) const {
    return absl::HashOf(configuration.hash(), object.Dump(), owned_fields.Dump());
  }

  bool operator==(const AppliedState&) const = default;

  Json object;
  Json owned_fields;
};

size_t HashVersion(const ApplyConfiguration& configuration, const Record& record) {
  return absl::HashOf(configuration.hash(), ToAbslStringView(record.resource_version()));
}

}  // namespace

// For each object, the last version that was verified to be up to date. An entry is dropped unless
// it is stored again within two generations of the GenerationalMap, so the entries of deleted
// objects expire.
class Applier::VerifiedVersions {
 public:
  struct Entry {
    size_t version_hash = 0;  // The result of HashVersion.
    // The hash of an AppliedState that the server confirmed. A status update does not change it.
    size_t state_hash = 0;
  };

  Entry Get(const Record& record) const {
    const absl::ReaderMutexLock lock(&mutex_);
    return entries_.Get(HashIdentity(record));
  }

  void Put(const Record& record, Entry entry) {
    const absl::MutexLock lock(&mutex_);
    if (entries_.current_generation_size() >= kGenerationSize) entries_.StartGeneration();
    entries_.Put(HashIdentity(record), entry);
  }

 private:
  static constexpr size_t kGenerationSize = 100'000;

  static size_t HashIdentity(const Record& record) {
    return absl::HashOf(ToAbslStringView(record.uid()), ToAbslStringView(record.key()));
  }

  mutable absl::Mutex mutex_;
  runtime_internal::GenerationalMap<Entry> entries_ ABSL_GUARDED_BY(mutex_);
};

Applier::Applier() : verified_versions_(std::make_unique<VerifiedVersions>()) {}
Applier::~Applier() = default;

bool Applier::IsKnownUpToDate(const ApplyConfiguration& configuration, const Record& live) const {
  return IsOrderedVersion(live.resource_version()) &&
         verified_versions_->Get(live).version_hash == HashVersion(configuration, live);
}

absl::StatusOr<bool> Applier::IsUpToDate(const RawApi& api, const ApplyConfiguration& configuration,
                                         const Record& live) {
  if (IsKnownUpToDate(configuration, live)) return true;
  // The annotation holds the digest of the last applied configuration. A different value of the
  // same length means that the configuration has changed. A missing value or another length is
  // inconclusive, since an admission webhook can remove or alter the annotation.
  const std::string_view digest = live.annotation(kIntentAnnotation).value_or("");
  if ((digest != configuration.digest() && digest.size() == configuration.digest().size()) ||
      live.GetAppliedFields(api.client().field_manager()).empty()) {
    return false;
  }
  TRIMTAB_ASSIGN_OR_RETURN(const AppliedState state, AppliedState::Parse(api, live));
  const ApplyEffect effect = state.PredictEffect(configuration);
  const size_t state_hash = effect == ApplyEffect::kNone ? 0 : state.ComputeHash(configuration);
  if (effect != ApplyEffect::kNone && verified_versions_->Get(live).state_hash != state_hash) {
    if (effect == ApplyEffect::kChange) return false;
    // The dry run uses the encoding of `live`, since JSON and protobuf represent zero values
    // differently.
    Resource resource = api.resource();
    resource.protobuf = live.encoding() == Encoding::kProtobuf;
    const absl::StatusOr<RawObject> response =
        runtime_internal::ApplyRequestSequence({api.client(), resource}, configuration, &live,
                                               {.dry_run = true})
            .SendApply();
    if (absl::IsInvalidArgument(response.status()) ||
        runtime_internal::IsLiveItemWithoutKey(response.status()))
      return false;
    if (!response.ok()) return response.status();
    TRIMTAB_ASSIGN_OR_RETURN(const RecordPtr result,
                             Record::From(response->bytes, response->encoding));
    TRIMTAB_ASSIGN_OR_RETURN(const AppliedState result_state, AppliedState::Parse(api, *result));
    if (result_state != state) return false;
  }
  verified_versions_->Put(live, {HashVersion(configuration, live), state_hash});
  return true;
}

absl::StatusOr<RecordPtr> Applier::Apply(const RawApi& api, const ApplyConfiguration& configuration,
                                         const Record* live, const ApplyOptions& options) {
  TRIMTAB_ASSIGN_OR_RETURN(
      RecordPtr applied_record,
      runtime_internal::ApplyRequestSequence(api, configuration, live, options).Run());
  if (options.dry_run || live == nullptr) return applied_record;
  // After an update, the response is exactly the state that the server derives from
  // `configuration`, so it is recorded as verified to save a later dry run. A create returns above
  // without that, since admission may treat a create differently from an update.
  TRIMTAB_ASSIGN_OR_RETURN(const AppliedState state, AppliedState::Parse(api, *applied_record));
  verified_versions_->Put(*applied_record, {HashVersion(configuration, *applied_record),
                                            state.ComputeHash(configuration)});
  return applied_record;
}

}  // namespace trimtab
