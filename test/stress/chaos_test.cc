// Applies random edits while injecting random faults. The seed determines both sequences:
//
//   TRIMTAB_FIRST_SEED=17 TRIMTAB_SEEDS=1 ./dev test -R chaos

#include <csignal>
#include <list>
#include <set>

#include "absl/strings/str_join.h"
#include "stress_fixture.h"

namespace trimtab::testing {
namespace {

constexpr int kStepCount = 200;
constexpr int kMaxConcurrentTrials = 10;

// The namespace, fault proxy and operator process for one seed.
class Trial {
 public:
  Trial(const ControlPlane& plane, int seed)
      : plane_(plane),
        namespace_(StrCat("seed-", seed)),
        client_(CreateNamespaceAndClient(plane, namespace_)),
        random_(seed) {
    RotateToken();
    Json kubeconfig = MustParseYaml(BuildKubeconfig(proxy_->config()));
    kubeconfig.Mutable("users").MutableArray().at(0).Mutable("user") =
        Json::Map{{"tokenFile", directory_ / "token"}};
    directory_.Write("kubeconfig", kubeconfig.Dump());
    fault_state_.Edit([&](FaultState& state) { state.random.seed(seed); });
    proxy_->SetRule(std::bind_front(&Trial::ChooseFault, this));
    StartOperator();
    EXPECT_TRUE(Eventually([&] { return Fetch(port_, "/"); }, HasSubstr("idle")));
  }

  // Makes one random edit, and then starts or ends a fault. `action`, in [0, 100), selects the
  // fault.
  void RunStep() {
    ApplyRandomEdit(client_, random_);
    const auto action = random_() % 100;
    if (action < 2) {
      proxy_->Cut();
    } else if (action < 20) {
      proxy_->Reopen();
      proxy_->HoldWatches(action < 5);
    } else if (action == 20) {
      proxy_->Stall();
    } else if (action < 23) {
      RotateToken();
    } else if (action < 25) {
      KillAndRestartOperator();
    } else if (action < 32) {
      fault_state_.Edit([&](FaultState& state) { state.fault_percent = action % 3 * 20; });
    }
    RestartOperatorIfExited();
  }

  void StopFaults() {
    fault_state_.Edit([](FaultState& state) { state.fault_percent = 0; });
    proxy_->HoldWatches(false);
    proxy_->Reopen();
  }

  // Expects the operator to converge, to write nothing in later syncs, and to exit cleanly.
  void ExpectRecovery() {
    SCOPED_TRACE(namespace_);
    const auto find_violations = [&] {
      RestartOperatorIfExited();
      std::vector<std::string> violations = FindInvariantViolations(client_);
      if (const std::string operator_state = Fetch(port_, "/"),
          expected_state = BuildExpectedState();
          operator_state != expected_state)
        violations.push_back(
            StrCat("operator state:\n", operator_state, "expected state:\n", expected_state));
      return violations;
    };
    ASSERT_TRUE(Eventually(find_violations, IsEmpty())) << operator_->err();

    const int write_count = CountOperatorWrites();
    for (const Widget& widget : Must(Api<Widget>(client_).List({namespace_})).items) {
      Must(Api<Widget>(client_).Patch(
          KeyOf(widget), Patch::Merge(MustParseYaml("metadata: {labels: {touched: x}}"))));
    }
    EXPECT_TRUE(Eventually(find_violations, IsEmpty()));
    EXPECT_EQ(CountOperatorWrites(), write_count);
    EXPECT_GT(write_count, 0);
    operator_->Signal(SIGTERM);
    EXPECT_THAT(operator_->Wait(), IsOkAnd(0)) << operator_->err();
  }

  int fault_count() const { return fault_state_.Get().fault_count; }

 private:
  struct FaultState {
    std::mt19937 random;
    std::string token;
    unsigned fault_percent = 0;
    int fault_count = 0;
  };

  Fault ChooseFault(const ProxiedRequest& request) {
    Fault fault;
    fault_state_.Edit([&](FaultState& state) {
      const std::vector<Fault> faults = {
          {.drop = true},
          {.lose_reply = true},
          {.lose_reply = true, .reset = true},
          {.truncate_after = state.random() % 3000},
          {.delay = absl::Milliseconds(state.random() % 300)},
          Fault::Status(429, "TooManyRequests", static_cast<int>(state.random() % 2)),
          Fault::Status(500, "InternalError"),
          Fault::Status(504, "Timeout"),
          Fault::Respond(502, "text/html", "<h1>Bad gateway</h1>")};
      if (request.Header("Authorization") != "Bearer " + state.token) {
        fault = Fault::Status(401, "Unauthorized");
      } else if (state.random() % 100 < state.fault_percent) {
        fault = faults[state.random() % faults.size()];
        ++state.fault_count;
      }
    });
    if (request.is_write()) fault.before_reply = [token = in_flight_write_token_] {};
    return fault;
  }

  void RotateToken() {
    const std::string token =
        Must(plane_.TokenFor({namespace_, StrCat("account-", ++account_count_)}));
    directory_.Write("token", token);
    fault_state_.Edit([&](FaultState& state) { state.token = token; });
  }

  void StartOperator() {
    operator_ = Must(Subprocess::Start(WithParentDeathSignal(
        {.argv = {GetBuildPath("bin/chaos-operator"), GetBuildPath("lib/stress_plugin.so"),
                  directory_ / "kubeconfig", namespace_, StrCat("127.0.0.1:", port_)}})));
  }

  // Restarts an operator that failed during startup, as a kubelet would. Any other exit fails the
  // test.
  void RestartOperatorIfExited() {
    const std::optional<int> status = operator_->Poll();
    if (!status) return;
    EXPECT_TRUE(*status == 1 && !operator_->err().contains("running"))
        << namespace_ << ": the operator exited with status " << *status << "\n"
        << operator_->err();
    StartOperator();
  }

  // The new process cannot know the generated name of a create that is still in flight, so wait up
  // to 1 s for such writes to complete, as they would during a pod restart.
  void KillAndRestartOperator() {
    operator_.reset();
    (void)Eventually([&] { return in_flight_write_token_.use_count() == 1; }, true,
                     absl::Seconds(1));
    StartOperator();
  }

  template <class T>
  void AppendObjectVersions(std::set<std::string>& lines) const {
    for (const T& object : Must(Api<T>(client_).List({namespace_})).items) {
      lines.insert(StrCat(T::kKind.kind, " ", object.metadata.name, " ",
                          object.metadata.resource_version, "\n"));
    }
  }

  // Returns the response of an idle chaos-operator whose caches match the server.
  std::string BuildExpectedState() const {
    std::set<std::string> lines;
    AppendObjectVersions<Widget>(lines);
    AppendObjectVersions<ConfigMap>(lines);
    AppendObjectVersions<Secret>(lines);
    return "200 idle\n" + absl::StrJoin(lines, "");
  }

  int CountOperatorWrites() const {
    return proxy_->Count(
        [](const auto& request) { return request.is_write() && !request.Has("/events"); });
  }

  const ControlPlane& plane_;
  const std::string namespace_;
  const Client client_;
  const TempDir directory_;
  const int port_ = FindFreePort();
  std::mt19937 random_;
  int account_count_ = 0;
  Guarded<FaultState> fault_state_;
  // Each write that is in flight through the proxy holds a copy of this pointer, so use_count() - 1
  // is the number of such writes.
  const std::shared_ptr<int> in_flight_write_token_ = std::make_shared<int>();
  const std::unique_ptr<FaultProxy> proxy_ = Must(FaultProxy::Start(plane_));
  std::unique_ptr<Subprocess> operator_;
};

TEST(ChaosTest, OperatorConvergesAndStopsWritingAfterRandomFaults) {
  // ConfigMaps bypass the watch cache, so etcd compaction expires their resourceVersions.
  const auto plane = StartControlPlane({.api_server_flags = {"--etcd-compaction-interval=500ms",
                                                             "--watch-cache-sizes=configmaps#0"}});
  const int first_seed = GetIntFromEnvironment("TRIMTAB_FIRST_SEED", 0);
  const int end_seed = first_seed + GetSeedCount(4);
  for (int seed = first_seed; seed < end_seed;) {
    std::list<Trial> trials;
    while (seed < end_seed && trials.size() < kMaxConcurrentTrials)
      trials.emplace_back(*plane, seed++);
    for (int step = 0; step < kStepCount; ++step) {
      const Cancellation step_deadline = Cancellation().WithTimeout(absl::Milliseconds(40));
      if (step == kStepCount / 2) Must(plane->RestartApiServer());
      for (Trial& trial : trials) trial.RunStep();
      step_deadline.Sleep(absl::InfiniteDuration()).IgnoreError();
    }
    int fault_count = 0;
    for (Trial& trial : trials) trial.StopFaults();
    for (Trial& trial : trials) {
      trial.ExpectRecovery();
      fault_count += trial.fault_count();
    }
    std::cout << "up to seed " << seed - 1 << ", with " << fault_count << " injected faults"
              << std::endl;
  }
}

}  // namespace
}  // namespace trimtab::testing
