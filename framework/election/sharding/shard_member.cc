#include "trimtab/election/shard_member.h"

#include <algorithm>
#include <thread>

#include "absl/time/clock.h"
#include "candidate.h"
#include "sharding/shard_protocol.h"
#include "sharding/slots.h"
#include "trimtab/api/coordination_v1.h"
#include "trimtab/api/text.h"
#include "trimtab/base/log.h"
#include "trimtab/base/random.h"
#include "trimtab/client/api.h"
#include "trimtab/client/watcher.h"

namespace trimtab {
namespace {

using coordination::v1::Lease;
using election_internal::ShardLeaseRecord;

constexpr char kSlotsAnnotation[] = "trimtab.dev/slots";
constexpr char kLeavingAnnotation[] = "trimtab.dev/leaving";
// The ranges and assignment annotations are present only with ShardBy::kNamespace.
constexpr char kRangesAnnotation[] = "trimtab.dev/namespace-ranges";
// Holds a JSON map from each replica's identity to the namespace hash ranges that it should claim.
// Only the assigner, the replica that distributes the namespaces, writes this annotation.
constexpr char kAssignmentAnnotation[] = "trimtab.dev/namespace-assignment";

// Parses `lease`. An unparsable claim is treated as a claim of every hash, so that this replica
// never acquires a key that the Lease's holder may own.
ShardLeaseRecord ToShardLeaseRecord(Lease lease) {
  Map<std::string>& annotations = lease.metadata.annotations;
  const bool is_by_namespace = annotations.contains(kRangesAnnotation);
  return {.name = lease.metadata.name,
          .identity = lease.spec.holder_identity.value_or(""),
          .uid = lease.metadata.uid,
          .resource_version = lease.metadata.resource_version,
          .renew_time = lease.spec.renew_time.time(),
          .duration = absl::Seconds(lease.spec.lease_duration_seconds.value_or(0)),
          .shard_by = is_by_namespace ? ShardBy::kNamespace : ShardBy::kKey,
          .claimed_ranges =
              is_by_namespace ? HashRanges::Parse(annotations[kRangesAnnotation])
                                    .value_or(HashRanges::MakeFullRange())
                              : election_internal::ToHashRanges(
                                    election_internal::DecodeSlots(annotations[kSlotsAnnotation])),
          .assignment = election_internal::DecodeAssignment(annotations[kAssignmentAnnotation]),
          .is_leaving = annotations.contains(kLeavingAnnotation)};
}

void SetClaimAnnotations(const ShardLeaseRecord& record, Map<std::string>& annotations) {
  if (record.is_leaving) annotations[kLeavingAnnotation] = "true";
  if (record.shard_by == ShardBy::kKey) {
    annotations[kSlotsAnnotation] =
        election_internal::EncodeSlots(election_internal::ToSlots(record.claimed_ranges));
    return;
  }
  // Also claim every slot, since a namespace can have keys in any slot. A replica that reads only
  // the slots annotation then sees a conflict, and acquires no key.
  annotations[kSlotsAnnotation] = election_internal::EncodeSlots(
      record.claimed_ranges.empty() ? Share::Slots() : ~Share::Slots());
  annotations[kRangesAnnotation] = record.claimed_ranges.ToString();
  if (!record.assignment.empty())
    annotations[kAssignmentAnnotation] = election_internal::EncodeAssignment(record.assignment);
}

std::string_view GetModeName(ShardBy mode) { return mode == ShardBy::kKey ? "key" : "namespace"; }

// Stores the records as Leases on the API server.
class ApiShardLeaseStore final : public election_internal::ShardLeaseStore {
 public:
  ApiShardLeaseStore(Client client, const ShardOptions& options)
      : client_(std::move(client)), options_(options) {}

  ListOptions GetListOptions() const {
    return {.namespace_ = options_.group.namespace_,
            .labels = {{kShardGroupLabel, options_.group.name}}};
  }

  void SetCancellation(Cancellation cancellation) { cancellation_ = std::move(cancellation); }

  absl::StatusOr<ShardLeaseRecord> Write(const ShardLeaseRecord& record) override {
    Lease lease{.metadata = {.name = record.name,
                             .namespace_ = options_.group.namespace_,
                             .uid = record.uid,
                             .resource_version = record.resource_version,
                             .labels = options_.labels,
                             .annotations = options_.annotations},
                .spec = {.holder_identity = record.identity,
                         .lease_duration_seconds = absl::ToInt64Seconds(record.duration),
                         .renew_time = absl::Now()}};
    lease.metadata.labels[kShardGroupLabel] = options_.group.name;
    SetClaimAnnotations(record, lease.metadata.annotations);
    TRIMTAB_ASSIGN_OR_RETURN(
        lease, record.uid.empty() ? MakeLeaseApi().Create(lease) : MakeLeaseApi().Update(lease));
    return ToShardLeaseRecord(std::move(lease));
  }

  // Returns PermissionDenied unless Leases may be updated and deleted, without which a replica
  // could create its Lease but never claim a key. Sends dry runs for `name`, which need not exist.
  absl::Status CheckWritePermissions(const std::string& name) const {
    const Lease lease{.metadata = {.name = name,
                                   .namespace_ = options_.group.namespace_,
                                   .resource_version = "1"}};
    for (const absl::Status& status : {MakeLeaseApi().Update(lease, {.dry_run = true}).status(),
                                       MakeLeaseApi().Delete(KeyOf(lease), {.dry_run = true})}) {
      if (absl::IsPermissionDenied(status)) return status;
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<ShardLeaseRecord>> List() override {
    TRIMTAB_ASSIGN_OR_RETURN(ObjectList<Lease> leases, MakeLeaseApi().List(GetListOptions()));
    std::vector<ShardLeaseRecord> records;
    for (Lease& lease : leases.items) records.push_back(ToShardLeaseRecord(std::move(lease)));
    return records;
  }

  absl::Status Delete(const ShardLeaseRecord& record) override {
    return MakeLeaseApi().Delete({options_.group.namespace_, record.name},
                                 {.uid = record.uid, .resource_version = record.resource_version});
  }

 private:
  Api<Lease> MakeLeaseApi() const {
    return Api<Lease>(
        client_.WithCancellation(cancellation_.WithTimeout(options_.timing.renew_deadline / 2)));
  }

  const Client client_;
  const ShardOptions& options_;
  Cancellation cancellation_;
};

// Implements ShardMember by running ShardProtocol::Step on a dedicated thread.
class LeaseShardMember final : public ShardMember {
 public:
  LeaseShardMember(const Client& client, std::shared_ptr<Share> share, ShardOptions options)
      : options_(std::move(options)),
        share_(std::move(share)),
        store_(client, options_),
        protocol_(
            store_, *share_, {.name = lease_name_, .identity = identity()}, options_.timing,
            [this] { RequestStep(); }, options_.list_namespaces) {}

  absl::Status Initialize(const Client& client) {
    TRIMTAB_RETURN_IF_ERROR(
        election_internal::ValidateLeaseOptions(options_.group, options_.timing));
    store_.SetCancellation(client.cancellation());
    TRIMTAB_RETURN_IF_ERROR(election_internal::IgnoreTransientError(store_.List().status()));
    TRIMTAB_RETURN_IF_ERROR(store_.CheckWritePermissions(lease_name_));
    TRIMTAB_RETURN_IF_ERROR(election_internal::IgnoreTransientError(protocol_.Step()));
    // The watch only triggers an early step. Without it, a member still lists the Leases at each
    // renewal.
    watcher_.emplace(
        client.WithCancellation({}), GetApiResource<Lease>(), store_.GetListOptions(),
        WatchCallbacks{.on_list = [this](const auto&, std::string_view) { RequestStep(); },
                       .on_event = std::bind_front(&LeaseShardMember::OnEvent, this)},
        WatchTuning{.max_backoff = options_.timing.retry, .streaming_list = false});
    thread_ = std::jthread(std::bind_front(&LeaseShardMember::RunProtocolLoop, this));
    return absl::OkStatus();
  }

  void Leave() override {
    const absl::MutexLock lock(&mutex_);
    is_leaving_ = is_step_requested_ = true;
  }

  const std::string& identity() const override { return options_.identity; }

 private:
  void RequestStep() {
    const absl::MutexLock lock(&mutex_);
    is_step_requested_ = true;
  }

  void WarnIfConfigurationDiffers(const Record& peer_lease) const {
    const ShardBy peer_mode =
        peer_lease.annotation(kRangesAnnotation) ? ShardBy::kNamespace : ShardBy::kKey;
    if (peer_mode != share_->shard_by()) {
      LogWarning(
          "another replica has a different --shard-by; the replicas that started later stand by "
          "until all replicas of the other mode have stopped",
          {{"lease", peer_lease.name()},
           {"peer_value", GetModeName(peer_mode)},
           {"own_value", GetModeName(share_->shard_by())}});
    }
    for (const auto& [key, value] : options_.annotations) {
      const std::string_view peer_value = peer_lease.annotation(key).value_or(value);
      if (peer_value == value) continue;
      LogWarning("another replica has a different configuration, so some keys may not be synced",
                 {{"lease", peer_lease.name()},
                  {"annotation", key},
                  {"peer_value", peer_value},
                  {"own_value", value}});
    }
  }

  // Triggers a step unless the event is only a renewal.
  void OnEvent(EventType type, const RecordPtr& object) {
    const std::string name(object->name());
    if (!claim_states_.contains(name)) WarnIfConfigurationDiffers(*object);
    std::string claim_state;
    for (const char* annotation :
         {kSlotsAnnotation, kLeavingAnnotation, kRangesAnnotation, kAssignmentAnnotation}) {
      claim_state += StrCat(object->annotation(annotation).value_or(""), "\n");
    }
    if (type != EventType::kDeleted) {
      if (std::exchange(claim_states_[name], claim_state) != claim_state) RequestStep();
      return;
    }
    claim_states_.erase(name);
    const absl::StatusOr<Lease> lease = object->As<Lease>();
    const absl::MutexLock lock(&mutex_);
    if (lease.ok()) deleted_leases_.push_back(ToShardLeaseRecord(*lease));
    is_step_requested_ = true;
  }

  // Logs this replica's share if it has changed. Logs nothing while the owned ranges differ from
  // the claimed ranges, so that a handover is logged only once.
  void LogShareIfChanged() {
    const std::vector<Share::Replica> replicas = share_->replicas();
    const auto own_replica = std::ranges::find_if(replicas, &Share::Replica::self);
    if (own_replica == replicas.end() || own_replica->ranges != share_->owned_ranges()) return;
    if (std::exchange(logged_ranges_, own_replica->ranges) == own_replica->ranges) return;
    const bool is_by_key = share_->shard_by() == ShardBy::kKey;
    LogInfo("share changed",
            {{is_by_key ? "slots" : "namespaces",
              StrCat(is_by_key ? own_replica->slots.count() : own_replica->namespace_count)},
             {"replicas", StrCat(replicas.size())}});
  }

  void RunProtocolLoop(const std::stop_token& stop) {
    election_internal::LeaseErrorLogger error_logger({options_.group.namespace_, lease_name_});
    store_.SetCancellation(stop);
    while (WaitForNextStep(stop)) {
      error_logger.Report(protocol_.Step());
      LogShareIfChanged();
    }
    store_.SetCancellation(Cancellation().WithTimeout(
        std::max(election_internal::kReleaseTimeout, options_.timing.renew_deadline / 4)));
    error_logger.Report(protocol_.ReleaseLease());
  }

  // Blocks until a step is due or requested, and passes pending input to `protocol_`. Returns false
  // if `stop` is cancelled.
  bool WaitForNextStep(const Cancellation& stop) {
    stop.WithTimeout(protocol_.next_step_time() - Clock::Real().Now())
        .Await(mutex_, absl::Condition(&is_step_requested_))
        .IgnoreError();
    const absl::MutexLock lock(&mutex_);
    is_step_requested_ = false;
    if (is_leaving_) protocol_.Leave();
    for (const ShardLeaseRecord& last_state : std::exchange(deleted_leases_, {}))
      protocol_.RecordDeletion(last_state);
    return !stop.cancelled();
  }

  const ShardOptions options_;
  const std::string lease_name_ = StrCat(options_.group.name, "-", RandomText(8));
  const std::shared_ptr<Share> share_;
  absl::Mutex mutex_;
  bool is_step_requested_ = false;  // Guarded by `mutex_`.
  bool is_leaving_ ABSL_GUARDED_BY(mutex_) = false;
  std::vector<ShardLeaseRecord> deleted_leases_ ABSL_GUARDED_BY(mutex_);
  // Initialize uses `store_` and `protocol_` before it starts `thread_`. Afterwards, only `thread_`
  // uses them, so they need no lock.
  ApiShardLeaseStore store_;
  election_internal::ShardProtocol protocol_;
  HashRanges logged_ranges_;  // Used only on `thread_`.
  // The last seen claim annotations of each Lease, by its name. Only watch callbacks use this map.
  std::map<std::string, std::string> claim_states_;
  std::jthread thread_;
  std::optional<Watcher> watcher_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<ShardMember>> ShardMember::Join(const Client& client,
                                                               std::shared_ptr<Share> share,
                                                               ShardOptions options) {
  if (share->shard_by() == ShardBy::kNamespace && !options.list_namespaces) {
    return absl::InvalidArgumentError(
        "ShardOptions.list_namespaces must be set for ShardBy::kNamespace");
  }
  if (options.identity.empty()) options.identity = election_internal::GenerateIdentity();
  if (options.group.namespace_.empty()) options.group.namespace_ = client.config().namespace_;
  const std::string error_context = StrCat("Leases of shard group ", options.group.ToString());
  auto member = std::make_unique<LeaseShardMember>(client, std::move(share), std::move(options));
  TRIMTAB_RETURN_IF_ERROR(Annotate(member->Initialize(client), error_context));
  return member;
}

}  // namespace trimtab
