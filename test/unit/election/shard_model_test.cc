// Checks the shard protocol against a model, with seeded fault injection: a key has at most one
// writer, a planned handover waits for the running sync, and every key has its assigned owner once
// the faults stop.

#include <random>

#include "framework/election/sharding/shard_protocol.h"
#include "framework/election/sharding/slots.h"
#include "support.h"
#include "trimtab/testing/manual_clock.h"

namespace trimtab::testing {
namespace {

using trimtab::election_internal::ShardLeaseRecord;

constexpr ElectionTiming kShardModelTiming{absl::Seconds(15), absl::Seconds(10), absl::Seconds(2)};

class ShardSimulation final : public trimtab::election_internal::ShardLeaseStore {
 public:
  // Each replica gets one of `modes` at random.
  ShardSimulation(int seed, std::vector<ShardBy> modes) : random_(seed), modes_(std::move(modes)) {}

  void RunRandomAction() {
    std::erase_if(replicas_,
                  [&](const auto& replica) { return replica->terminated && step_depth_ == 0; });
    if (replicas_.empty() || (replicas_.size() < 5 && DrawWithProbability(2))) return AddReplica();
    Replica& replica = *replicas_[random_() % replicas_.size()];
    if (DrawWithProbability(30)) clock_.Advance(absl::Milliseconds(random_() % 400));
    if (replica.terminated || clock_.Now() < replica.paused_until) return;
    StartSyncAndCheckOwnership(replica);
    if (replica.in_step) return;
    if (faults_enabled_ && DrawWithProbability(1)) return InjectFault(replica);
    if (DrawWithProbability(60)) RunProtocolStep(replica, [&] { return replica.protocol.Step(); });
  }

  void ExpectConvergenceWithoutFaults() {
    faults_enabled_ = false;
    std::erase_if(replicas_,
                  [](const auto& replica) { return replica->terminated || replica->leaving; });
    if (replicas_.empty()) AddReplica();
    std::vector<std::string> names;
    for (const auto& replica : replicas_) names.push_back(replica->name);
    for (int second = 0; second < 40; ++second) {
      clock_.Advance(absl::Seconds(1));
      for (const auto& replica : replicas_) {
        replica->syncs.clear();
        Must(replica->protocol.Step());
      }
    }
    EXPECT_THAT(records_, SizeIs(names.size()));
    std::vector<int> owner_counts(kKeyCount);
    for (const auto& replica : replicas_) {
      std::vector<std::string> others = names;
      std::erase(others, replica->name);
      const Share::Slots expected_slots =
          trimtab::election_internal::ComputeAssignedSlots(replica->name, others);
      int key_count = 0;
      for (int key = 0; key < kKeyCount; ++key) {
        const bool is_owner = replica->share->Enter(FormatKey(key)).has_value();
        owner_counts[key] += is_owner ? 1 : 0;
        key_count += is_owner ? 1 : 0;
        if (modes_ == std::vector{ShardBy::kKey}) {
          EXPECT_EQ(is_owner, expected_slots[Share::SlotOf(FormatKey(key))]);
        }
      }
      if (modes_ == std::vector{ShardBy::kNamespace}) {
        EXPECT_NEAR(key_count / 2.0, 1.0 * kNamespaceCount / replicas_.size(), 1);
      }
    }
    EXPECT_THAT(owner_counts, Each(1));
  }

  int handover_count() const { return handover_count_; }

  absl::StatusOr<ShardLeaseRecord> Write(const ShardLeaseRecord& record) override {
    return SimulateRequest<ShardLeaseRecord>([&]() -> absl::StatusOr<ShardLeaseRecord> {
      if (!record.uid.empty()) TRIMTAB_RETURN_IF_ERROR(CheckPreconditions(record));
      if (record.uid.empty() && records_.contains(record.name)) return absl::AlreadyExistsError("");
      ShardLeaseRecord& stored = records_[record.name] = record;
      stored.resource_version = StrCat(++version_);
      stored.renew_time = absl::FromUnixSeconds(version_);
      if (stored.uid.empty()) stored.uid = stored.resource_version;
      return stored;
    });
  }

  absl::StatusOr<std::vector<ShardLeaseRecord>> List() override {
    return SimulateRequest<std::vector<ShardLeaseRecord>>([&] {
      std::vector<ShardLeaseRecord> all;
      for (const auto& [name, record] : records_) all.push_back(record);
      return all;
    });
  }

  absl::Status Delete(const ShardLeaseRecord& record) override {
    const auto remove = [&]() -> absl::StatusOr<bool> {
      TRIMTAB_RETURN_IF_ERROR(CheckPreconditions(record));
      return records_.erase(record.name) > 0;
    };
    return SimulateRequest<bool>(remove).status();
  }

 private:
  static constexpr int kNamespaceCount = 12;
  static constexpr int kKeyCount = 2 * kNamespaceCount;

  static std::string FormatKey(int key) { return StrCat("ns-", key % kNamespaceCount, "/", key); }

  static std::vector<std::string> ListNamespaces() {
    std::vector<std::string> names(kNamespaceCount);
    for (int i = 0; i < kNamespaceCount; ++i) names[i] = StrCat("ns-", i);
    return names;
  }

  struct RunningSync {
    int key;
    Share::Ticket ticket;
  };

  struct Replica {
    Replica(ShardSimulation& simulation, const std::string& identity)
        : name(identity),
          share(std::make_shared<Share>(
              simulation.modes_[simulation.random_() % simulation.modes_.size()],
              simulation.clock_)),
          protocol(
              simulation, *share, {.name = identity, .identity = identity}, kShardModelTiming,
              [] {}, ListNamespaces) {}

    const std::string name;
    const std::shared_ptr<Share> share;
    trimtab::election_internal::ShardProtocol protocol;
    std::list<RunningSync> syncs;
    absl::Time paused_until;
    bool in_step = false;
    bool leaving = false;
    bool terminated = false;
  };

  bool DrawWithProbability(unsigned percent) { return random_() % 100 < percent; }
  void AddReplica() {
    replicas_.push_back(std::make_unique<Replica>(*this, StrCat("r", ++version_)));
  }

  static bool MayWrite(const WriteGate& gate) { return gate({.resource = Resource()}).ok(); }

  absl::Status CheckPreconditions(const ShardLeaseRecord& record) const {
    const auto stored = records_.find(record.name);
    if (stored == records_.end()) return absl::NotFoundError("");
    return stored->second.uid == record.uid &&
                   stored->second.resource_version == record.resource_version
               ? absl::OkStatus()
               : absl::AbortedError("");
  }

  // Simulates latency and loss before and after `serve`. Other replicas run meanwhile, sometimes
  // for longer than the lease duration.
  template <class T>
  absl::StatusOr<T> SimulateRequest(const std::function<absl::StatusOr<T>()>& serve) {
    const auto transmit = [&] {
      if (!faults_enabled_ || step_depth_ > 2 || !DrawWithProbability(20)) return true;
      for (int action_count = DrawWithProbability(2) ? 300 : 3; action_count > 0; --action_count)
        RunRandomAction();
      return !DrawWithProbability(20);
    };
    if (!transmit()) return absl::UnavailableError("the request is lost");
    absl::StatusOr<T> response = serve();
    return transmit() ? response : absl::UnavailableError("the response is lost");
  }

  void RunProtocolStep(Replica& replica, absl::FunctionRef<absl::Status()> step) {
    replica.in_step = true;
    ++step_depth_;
    step().IgnoreError();
    --step_depth_;
    replica.in_step = false;
  }

  void InjectFault(Replica& replica) {
    if (DrawWithProbability(40)) {
      replica.paused_until = clock_.Now() + absl::Seconds(random_() % 30);
    } else if (!replica.leaving && DrawWithProbability(50)) {
      replica.leaving = true;
      replica.protocol.Leave();
    } else {
      if (replica.leaving)
        RunProtocolStep(replica, [&] { return replica.protocol.ReleaseLease(); });
      replica.terminated = true;
    }
  }

  void StartSyncAndCheckOwnership(Replica& replica) {
    if (!replica.syncs.empty() && DrawWithProbability(30)) replica.syncs.pop_front();
    const int key = static_cast<int>(random_() % kKeyCount);
    std::optional<Share::Ticket> ticket = replica.share->Enter(FormatKey(key));
    if (!ticket || replica.syncs.size() > 3) return;
    for (const auto& other : replicas_) {
      if (other.get() == &replica) continue;
      EXPECT_FALSE(other->share->Enter(FormatKey(key))) << "two owners of " << key;
      for (const RunningSync& sync : other->syncs) {
        EXPECT_FALSE(sync.key == key && MayWrite(sync.ticket.Gate())) << "two writers of " << key;
      }
    }
    // A previous owner's gates must reject writes permanently, even if it reacquires the key.
    auto& [owner, gate, previous_gates] = model_[key];
    if (owner != replica.name && gate) {
      ++handover_count_;
      previous_gates.push_back(gate);
    }
    EXPECT_TRUE(std::ranges::none_of(previous_gates, MayWrite)) << "an old sync may write " << key;
    owner = replica.name;
    gate = ticket->Gate();
    replica.syncs.push_back({key, *std::move(ticket)});
  }

  std::mt19937 random_;
  const std::vector<ShardBy> modes_;
  ManualClock clock_;
  bool faults_enabled_ = true;
  int step_depth_ = 0;
  int version_ = 0;
  int handover_count_ = 0;
  std::map<std::string, ShardLeaseRecord> records_;
  std::map<int, std::tuple<std::string, WriteGate, std::vector<WriteGate>>> model_;
  std::vector<std::unique_ptr<Replica>> replicas_;
};

// Returns the number of handovers in all simulations.
int RunShardSimulations(const std::vector<ShardBy>& modes) {
  int handover_count = 0;
  for (int seed = 0; seed < GetSeedCount(10) && !::testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE(StrCat("seed ", seed));
    ShardSimulation simulation(seed, modes);
    for (int action = 0; action < 2000; ++action) simulation.RunRandomAction();
    simulation.ExpectConvergenceWithoutFaults();
    handover_count += simulation.handover_count();
  }
  return handover_count;
}

TEST(ShardModelTest, KeyHasOneWriterUnderFaultsAndConvergesToAssignedOwner) {
  EXPECT_GT(RunShardSimulations({ShardBy::kKey}), 500);
}

TEST(ShardModelTest, NamespaceHasOneWriterUnderFaultsAndConvergesToEqualShares) {
  EXPECT_GT(RunShardSimulations({ShardBy::kNamespace}), 300);
}

TEST(ShardModelTest, KeyHasOneWriterWhenReplicasDisagreeOnMode) {
  EXPECT_GT(RunShardSimulations({ShardBy::kKey, ShardBy::kNamespace}), 200);
}

TEST(ShardModelTest, AddingReplicaMovesOnlyItsOwnSlots) {
  const std::vector<std::string> initial_members = {"a", "b", "c"};
  const Share::Slots new_replica_slots =
      trimtab::election_internal::ComputeAssignedSlots("d", initial_members);
  EXPECT_NEAR(new_replica_slots.count(), 1024, 100);
  for (const std::string& name : initial_members) {
    std::vector<std::string> others = initial_members;
    std::erase(others, name);
    const Share::Slots before = trimtab::election_internal::ComputeAssignedSlots(name, others);
    others.emplace_back("d");
    EXPECT_EQ(trimtab::election_internal::ComputeAssignedSlots(name, others),
              before & ~new_replica_slots);
  }
}

// Replicas of two versions run side by side during an upgrade.
TEST(ShardModelTest, HashAndEncodingAreStable) {
  EXPECT_EQ(Share::SlotOf("default/web"), 3040);
  const Share::Slots slots = trimtab::election_internal::ComputeAssignedSlots("a", {"b"});
  EXPECT_EQ(slots.count(), 2078);
  EXPECT_EQ(trimtab::election_internal::DecodeSlots(trimtab::election_internal::EncodeSlots(slots)),
            slots);
  EXPECT_TRUE(trimtab::election_internal::DecodeSlots("something newer").all());
}

}  // namespace
}  // namespace trimtab::testing
