// Starts, suspends and stops replicas of `trimtab run --shard`, and verifies their writes against
// the API server's audit log.

#include <csignal>
#include <fstream>
#include <iostream>
#include <set>
#include <thread>

#include "absl/synchronization/notification.h"
#include "framework/election/sharding/namespace_assignment.h"
#include "framework/election/sharding/slots.h"
#include "stress_fixture.h"
#include "trimtab/api/coordination_v1.h"
#include "trimtab/api/files.h"
#include "trimtab/client/discovery.h"

namespace trimtab::testing {
namespace {

constexpr char kWidgetSeries[] = R"(group="test.trimtab.dev")";
constexpr char kConfigMapSeries[] = R"(group="",kind="ConfigMap")";
constexpr int kWorkerCount = 5;
constexpr char kLeaseNamespace[] = "sharded";

constexpr char kAuditPolicy[] = R"(
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - level: Request
    userGroups: ['system:serviceaccounts']
    verbs: [create, update, delete]
    resources: [{group: coordination.k8s.io}]
  - level: Metadata
    userGroups: ['system:serviceaccounts']
    verbs: [create, update, patch, delete]
    resources: [{group: test.trimtab.dev}, {group: '', resources: [configmaps]}]
)";

// Returns the hashes that a Lease with these annotations claims.
HashRanges ParseClaim(const Json& annotations) {
  const Json& ranges = annotations["trimtab.dev/namespace-ranges"];
  return ranges.is_null() ? election_internal::ToHashRanges(election_internal::DecodeSlots(
                                annotations["trimtab.dev/slots"].AsString()))
                          : HashRanges::Parse(ranges.AsString()).value();
}

// Replays the audit log in request order. The hash of each write must be in a range that its
// replica claims, and no other replica may have written that hash under a claim that is still
// current.
class AuditLogChecker {
 public:
  AuditLogChecker(const std::string& path, ShardBy shard_by) : share_(shard_by) {
    std::multimap<std::string, Json> entries;
    std::ifstream log(path);
    for (std::string line; std::getline(log, line);) {
      Json entry = Must(Json::Parse(line));
      const std::string time = entry["requestReceivedTimestamp"].AsString();
      entries.emplace(time, std::move(entry));
    }
    for (const auto& [time, entry] : entries) {
      entry["objectRef"]["resource"] == "leases" ? ReplayLeaseRequest(entry)
                                                 : ReplayObjectWrite(entry);
    }
  }

  std::vector<std::string> violations;
  std::map<std::string, int> write_counts;

 private:
  void ReplayLeaseRequest(const Json& entry) {
    const bool succeeded = entry["responseStatus"]["code"].AsInt() / 100 == 2;
    const std::string& lease = entry["objectRef"]["name"].AsString();
    HashRanges claims;
    if (entry["verb"] != "delete") {
      holders_[lease] = entry["user"]["username"].AsString();
      claims = ParseClaim(entry["requestObject"]["metadata"]["annotations"]);
    } else if (!succeeded) {
      return;
    }
    const std::string& holder = holders_[lease];
    claims_[holder] = succeeded ? claims : claims & claims_[holder];
    std::erase_if(writers_, [&](const auto& writer) {
      return writer.second == holder && !claims.Contains(writer.first);
    });
  }

  void ReplayObjectWrite(const Json& entry) {
    const std::string& user = entry["user"]["username"].AsString();
    const Json& object = entry["objectRef"];
    const uint64_t hash =
        share_.HashKey(StrCat(object["namespace"].AsString(), "/", object["name"].AsString()));
    ++write_counts[user];
    if (!claims_[user].Contains(hash) || writers_.try_emplace(hash, user).first->second != user)
      violations.push_back(entry.Dump());
  }

  const Share share_;  // Only hashes keys.
  std::map<std::string, std::string> holders_;
  std::map<std::string, HashRanges> claims_;
  std::map<uint64_t, std::string> writers_;
};

class ShardingTest : public ::testing::Test {
 protected:
  struct Replica {
    std::unique_ptr<Subprocess> process;
    int metrics_port;
  };

  // Creates the namespaces over which the Widgets are spread.
  void Configure(ShardBy shard_by, int namespace_count, int widget_count) {
    shard_by_ = shard_by;
    for (int i = 0; i < namespace_count; ++i) {
      Must(Api<core::v1::Namespace>(client_).Create({.metadata = {.name = StrCat("tenant-", i)}}));
    }
    for (int i = 0; i < widget_count; ++i)
      widget_keys_.push_back({StrCat("tenant-", i % namespace_count), StrCat("w", i)});
  }

  void ApplyWidget(const ObjectKey& key, int size) const {
    TRIMTAB_EXPECT_OK(Api<Widget>(client_).Apply(
        {.metadata = {.name = key.name, .namespace_ = key.namespace_}, .spec = {.size = size}}));
  }

  // Each replica has its own service account, which identifies it in the audit log.
  void StartReplica(const std::string& name, Config config) {
    config.token.data = Must(plane_->TokenFor({kLeaseNamespace, name}));
    const int port = FindFreePort();
    Command command = MakeTrimtabCommand(
        {"run", "--shard", "--shard-by", shard_by_ == ShardBy::kKey ? "key" : "namespace",
         "--plugin", GetBuildPath("lib/stress_plugin.so"), "--processors=mirror", "--own-namespace",
         kLeaseNamespace, "--kubeconfig", directory_.Write(name, BuildKubeconfig(config)),
         "--health-probe-bind-address=0", StrCat("--metrics-bind-address=127.0.0.1:", port)});
    command.argv.insert(command.argv.end(), timing_flags_.begin(), timing_flags_.end());
    replicas_[name] = {Must(Subprocess::Start(WithParentDeathSignal(std::move(command)))), port};
  }

  // Returns the claim of each Lease, by holder identity.
  std::map<std::string, HashRanges> ListClaims() const {
    std::map<std::string, HashRanges> claims;
    for (const auto& lease :
         Must(Api<coordination::v1::Lease>(client_).List({kLeaseNamespace})).items) {
      claims[lease.spec.holder_identity.value_or("")] =
          ParseClaim(Must(Json::Parse(ToJson(lease)))["metadata"]["annotations"]);
    }
    return claims;
  }

  // Whether the claims are those at which the protocol stops moving keys.
  bool IsAssignmentFinal(const std::map<std::string, HashRanges>& claims) const {
    if (claims.size() != replicas_.size()) return false;
    if (shard_by_ == ShardBy::kNamespace) {
      std::vector<uint64_t> hashes;
      for (const auto& name : Must(Api<core::v1::Namespace>(client_).List()).items)
        hashes.push_back(HashNamespace(name.metadata.name));
      std::ranges::sort(hashes);
      return election_internal::RebalanceAssignment(claims, hashes) == claims;
    }
    return std::ranges::all_of(claims, [&](const auto& claim) {
      std::vector<std::string> others;
      for (const auto& [holder, ranges] : claims) {
        if (holder != claim.first) others.push_back(holder);
      }
      return election_internal::ToSlots(claim.second) ==
             election_internal::ComputeAssignedSlots(claim.first, others);
    });
  }

  // Waits until each hash is claimed, and each Widget cached, by exactly one replica. Returns the
  // holder identity for each element of `widget_keys_`.
  std::vector<std::string> WaitForRebalance() {
    const Share share(shard_by_);
    std::vector<std::string> holders(widget_keys_.size());
    const auto is_balanced = [&] {
      const std::map<std::string, HashRanges> claims = ListClaims();
      if (!IsAssignmentFinal(claims)) return false;
      std::multiset<double> assigned_counts;
      for (const auto& [holder, ranges] : claims) {
        double assigned_count = 0;
        for (size_t i = 0; i < widget_keys_.size(); ++i) {
          if (!ranges.Contains(share.HashKey(widget_keys_[i].ToString()))) continue;
          holders[i] = holder;
          ++assigned_count;
        }
        assigned_counts.insert(assigned_count);
      }
      return assigned_counts == GetCachedObjectCounts(kWidgetSeries);
    };
    EXPECT_TRUE(Eventually(is_balanced));
    return holders;
  }

  std::multiset<double> GetCachedObjectCounts(std::string_view group) const {
    std::multiset<double> counts;
    for (const auto& [name, replica] : replicas_)
      counts.insert(SumMetricSeries(replica.metrics_port, StrCat("trimtab_cache_objects{", group)));
    return counts;
  }

  void WaitForConvergence() const {
    const auto count_unconverged = [&] {
      std::map<std::string, std::string> values;
      for (ConfigMap& config_map : Must(Api<ConfigMap>(client_).List()).items)
        values[config_map.metadata.name] = config_map.data["value"];
      const auto count =
          std::ranges::count_if(Must(Api<Widget>(client_).List()).items, [&](const Widget& widget) {
            return widget.status.size != widget.spec.size ||
                   values[widget.metadata.name] != StrCat(widget.spec.size);
          });
      if (count > 0)
        absl::SleepFor(absl::Seconds(1));  // Limits the load of these lists on the server.
      return count;
    };
    EXPECT_TRUE(Eventually(count_unconverged, 0, absl::Minutes(5)));
  }

  std::jthread StartEditorThread() const {
    return std::jthread([this](const Cancellation& stop) {
      std::mt19937 random(1);
      for (int size = 2; stop.Sleep(absl::Milliseconds(20)).ok(); ++size)
        ApplyWidget(widget_keys_[random() % widget_keys_.size()], size);
    });
  }

  // Sends SIGSTOP while every worker is in a sync, waiting for the response to its ConfigMap write
  // and with its status write still to send.
  void SuspendDuringSync(Subprocess& process) {
    const auto suspended = std::make_shared<absl::Notification>();
    const auto blocked_count = std::make_shared<std::atomic<int>>();
    proxy_->SetRule([=](const ProxiedRequest& request) {
      if (!request.is_write() || !request.Has("/configmaps")) return Fault();
      return Fault{.before_reply = [=] {
        ++*blocked_count;
        suspended->WaitForNotificationWithTimeout(kDefaultWaitTimeout);
      }};
    });
    EXPECT_TRUE(Eventually([&] { return blocked_count->load(); }, Ge(kWorkerCount)));
    process.Signal(SIGSTOP);
    EXPECT_TRUE(
        Eventually([&] { return Must(ReadFile(StrCat("/proc/", process.pid(), "/status"))); },
                   HasSubstr("(stopped)")));
    proxy_->SetRule(nullptr);
    suspended->Notify();
  }

  // Adds, suspends, kills and terminates replicas while Widgets change, and checks the audit log.
  void RunFaultScenario();

  const TempDir directory_;
  const std::unique_ptr<ControlPlane> plane_ = StartControlPlane(
      {.controller_manager = false,
       .api_server_flags = {"--audit-policy-file=" + directory_.Write("policy.yaml", kAuditPolicy),
                            "--audit-log-path=" + directory_ / "audit.log"}});
  const Client client_ = CreateNamespaceAndClient(*plane_, kLeaseNamespace);
  const std::unique_ptr<FaultProxy> proxy_ = Must(FaultProxy::Start(*plane_));
  std::map<std::string, Replica> replicas_;
  ShardBy shard_by_ = ShardBy::kKey;
  std::vector<ObjectKey> widget_keys_;
  std::vector<std::string> timing_flags_;  // Empty for the default Lease timing.
};

void ShardingTest::RunFaultScenario() {
  timing_flags_ = {"--leader-elect-lease-duration=10s", "--leader-elect-renew-deadline=6s",
                   "--leader-elect-retry-period=1s"};
  const auto widget_count = static_cast<double>(widget_keys_.size());
  StartReplica("suspended", proxy_->config());
  for (const char* name : {"killed", "terminated"}) StartReplica(name, plane_->config());
  for (const ObjectKey& key : widget_keys_) ApplyWidget(key, 1);
  WaitForConvergence();
  const std::vector<std::string> before = WaitForRebalance();
  EXPECT_THAT(GetCachedObjectCounts(kWidgetSeries), Each(::testing::Le(widget_count * 0.38)));
  EXPECT_THAT(GetCachedObjectCounts(kConfigMapSeries), Each(::testing::Le(widget_count * 0.38)));

  std::jthread editor = StartEditorThread();
  StartReplica("added", plane_->config());
  const std::vector<std::string> after = WaitForRebalance();
  std::map<std::string, int> moved_to;
  for (size_t i = 0; i < widget_keys_.size(); ++i) {
    if (after[i] != before[i]) ++moved_to[after[i]];
  }
  ASSERT_THAT(moved_to, SizeIs(1));
  EXPECT_LT(moved_to.begin()->second, widget_count * 0.3);

  Replica suspended = std::move(replicas_.extract("suspended").mapped());
  SuspendDuringSync(*suspended.process);
  replicas_.erase("killed");
  WaitForRebalance();
  suspended.process->Signal(SIGCONT);
  EXPECT_TRUE(Eventually([&] { return suspended.process->err(); }, HasSubstr("not written")));
  replicas_["suspended"] = std::move(suspended);
  WaitForRebalance();

  replicas_["terminated"].process->Signal(SIGTERM);
  EXPECT_THAT(replicas_["terminated"].process->Wait(), IsOkAnd(0));
  replicas_.erase("terminated");
  WaitForRebalance();
  editor = {};
  WaitForConvergence();
  replicas_.clear();

  const AuditLogChecker audit(directory_ / "audit.log", shard_by_);
  EXPECT_THAT(audit.violations, IsEmpty());
  EXPECT_THAT(audit.write_counts, SizeIs(4));
}

TEST_F(ShardingTest, ReplicasConvergeAndWriteOnlyAssignedKeys) {
  Configure(ShardBy::kKey, /*namespace_count=*/1, /*widget_count=*/3000);
  RunFaultScenario();
}

using NamespaceShardingTest = ShardingTest;

TEST_F(NamespaceShardingTest, ReplicasConvergeAndWriteOnlyAssignedNamespaces) {
  Configure(ShardBy::kNamespace, /*namespace_count=*/300, /*widget_count=*/600);
  RunFaultScenario();
}

TEST_F(NamespaceShardingTest, ServerSendsEachOfThreeReplicasAThirdOfTheWatchBytes) {
  if (Must(Discovery(client_).Version()).minor_version < 38)
    GTEST_SKIP() << "ShardedListAndWatch is off before 1.38";
  Configure(ShardBy::kNamespace, /*namespace_count=*/300, /*widget_count=*/900);
  // Returns the most watch bytes that one of the new replicas receives while it starts, creates the
  // ConfigMaps and writes the status of every Widget.
  const auto measure_watch_bytes = [&](int replica_count) {
    std::vector<std::unique_ptr<FaultProxy>> proxies;
    for (int i = 0; i < replica_count; ++i) {
      proxies.push_back(Must(FaultProxy::Start(*plane_)));
      StartReplica(StrCat("replica-", i, "-of-", replica_count), proxies.back()->config());
    }
    EXPECT_TRUE(Eventually([&] { return IsAssignmentFinal(ListClaims()); }));
    for (const ObjectKey& key : widget_keys_) ApplyWidget(key, 1);
    WaitForConvergence();
    size_t max_bytes = 0;
    for (const auto& proxy : proxies) max_bytes = std::max(max_bytes, proxy->watch_bytes());
    for (const auto& [name, replica] : std::exchange(replicas_, {})) {
      replica.process->Signal(SIGTERM);
      EXPECT_THAT(replica.process->Wait(), IsOkAnd(0));
    }
    return static_cast<double>(max_bytes);
  };
  const double single_replica_bytes = measure_watch_bytes(1);
  for (const ObjectKey& key : widget_keys_) {
    Must(Api<Widget>(client_).Delete(key));
    Must(Api<ConfigMap>(client_).Delete(key));
  }
  const double fraction = measure_watch_bytes(3) / single_replica_bytes;
  std::cout << "watch bytes of one of three replicas, relative to a single one: " << fraction
            << '\n';
  EXPECT_LE(fraction, 0.4);
}

}  // namespace
}  // namespace trimtab::testing
