#include "trimtab/runtime/phases.h"

#include "ledger_test.h"

namespace trimtab::testing {
namespace {

class PhasesTest : public LedgerTest {
 protected:
  // Returns a step that records `name` and status.phaseStep, and returns `result`.
  Phase<Ledger>::Function MakeStep(const std::string& name, const Step& result = Step::Next()) {
    return [=, this](Context&, const Ledger& ledger) {
      call_log_.Add(StrCat(name, " at ", ledger.status.phase_step.value_or("")));
      return result;
    };
  }

  static Step MakeTerminalError() { return Terminal(absl::InternalError("disk full")); }

  ::testing::AssertionResult WaitForPhase(const std::string& phase) const {
    return Eventually([&] { return GetLedger().status.phase.value_or(""); }, phase);
  }

  // Starts a processor whose cleanup runs `deleting_phase`, deletes the Ledger, and waits for a
  // step.
  void StartAndDeleteLedger(const Phase<Ledger>& deleting_phase) {
    phases_.Add("Running", {}).Add("Failed", {}).Add("Deleting", deleting_phase);
    processors_.For<Ledger>("ledger")
        .Backoff(ConstantLimiter(absl::Hours(1)))
        .Cleanup("example.com/cleanup", phases_.Deleting("Deleting"))
        .Sync(phases_);
    StartProcessors();
    ASSERT_TRUE(WaitForPhase("Running"));
    WaitUntilIdle();
    Must(MakeDirectApi<Ledger>().Delete(MakeKey("a")));
    ASSERT_TRUE(Eventually([&] { return call_log_.Get(); }, Not(IsEmpty())));
    WaitUntilIdle();
  }

  Phases<Ledger> phases_;
};

TEST_F(PhasesTest, StepsRunInOrderAndSeeTheStoredStep) {
  StartHandler(phases_
                   .Add("Creating", {.before = MakeStep("first"),
                                     .main = MakeStep("second"),
                                     .after = MakeStep("third"),
                                     .next = "Running"})
                   .Add("Running", {}));
  ASSERT_TRUE(WaitForPhase("Running"));
  EXPECT_THAT(call_log_.Get(), ElementsAre("first at before", "second at main", "third at after"));
}

TEST_F(PhasesTest, RestartResumesAtTheWaitingStep) {
  std::atomic<bool>& is_job_finished = shared_flag_;
  const auto wait_for_job = [&is_job_finished](Context&, const Ledger&) {
    return is_job_finished ? Step::Next() : Step::Wait("Copying", "the Job is running");
  };
  StartHandler(
      phases_
          .Add("Creating", {.before = MakeStep("first"), .main = wait_for_job, .next = "Running"})
          .Add("Running", {}));
  ASSERT_TRUE(Eventually([&] { return GetLedger().status.reason; }, "Copying"));
  StopProcessors();
  is_job_finished = true;
  StartProcessors();
  EXPECT_TRUE(WaitForPhase("Running"));
  EXPECT_THAT(call_log_.Get(), SizeIs(1));
}

TEST_F(PhasesTest, MissedDeadlineEntersFailurePhase) {
  StartHandler(
      phases_
          .Add("Creating", {.main = MakeStep("wait", Step::Wait("Copying", "slow")),
                            .deadline = [](const Ledger&) { return absl::Milliseconds(50); },
                            .failure = "Failed"})
          .Add("Failed", {}));
  ASSERT_TRUE(WaitForPhase("Failed"));
  EXPECT_EQ(GetLedger().status.reason, "DeadlineExceeded");
}

TEST_F(PhasesTest, TerminalErrorFailsSyncAndEntersFailurePhaseWithReadyFalse) {
  const auto set_ready = [](Context& ctx, const Ledger&) {
    ctx.SetCondition("Ready", true, "Available");
    return Step::Next();
  };
  StartHandler(phases_
                   .Add("Creating", {.before = set_ready,
                                     .main = MakeStep("fail", MakeTerminalError()),
                                     .failure = "Failed"})
                   .Add("Failed", {.main = MakeStep("report")}));
  ASSERT_TRUE(Eventually([&] { return call_log_.Get(); }, Contains("report at main")));
  EXPECT_EQ(GetProcessorStats().failed_syncs, 1);
  EXPECT_EQ(DescribeCondition("Ready"), "False Refused");
}

TEST_F(PhasesTest, StepThatThrowsUntilItsDeadlineLeavesReadyFalse) {
  const auto set_ready = [](Context& ctx, const Ledger&) {
    ctx.SetCondition("Ready", true, "Available");
    return Step::Next();
  };
  const auto throw_error = [](Context&, const Ledger&) -> Step {
    throw std::runtime_error("down");
  };
  StartHandler(phases_
                   .Add("Creating", {.before = set_ready,
                                     .main = throw_error,
                                     .deadline = [](const Ledger&) { return absl::Seconds(1); },
                                     .failure = "Failed"})
                   .Add("Failed", {.main = MakeStep("report")}));
  ASSERT_TRUE(Eventually([&] { return GetLedger().status; },
                         ::testing::AllOf(::testing::Field(&LedgerStatus::phase, "Failed"),
                                          ::testing::Field(&LedgerStatus::phase_step, "ended"))));
  EXPECT_EQ(DescribeCondition("Ready"), "False DeadlineExceeded");
}

TEST_F(PhasesTest, FailurePhaseWithoutReadyConditionSetsStalledUntilExit) {
  const auto recover_if_resized = [](Context&, const Ledger& ledger) {
    return ledger.spec.size == 2 ? Step::GoTo("Running") : Step::Wait("", "");
  };
  StartHandler(
      phases_.Add("Creating", {.main = MakeStep("fail", Step::GoTo("Failed")), .failure = "Failed"})
          .Add("Failed", {.main = recover_if_resized})
          .Add("Running", {}));
  ASSERT_TRUE(WaitForPhase("Failed"));
  EXPECT_EQ(DescribeCondition("Stalled"), "True PhaseFailed");
  ResizeLedger(2);
  ASSERT_TRUE(WaitForPhase("Running"));
  EXPECT_EQ(DescribeCondition("Stalled"), "");
}

TEST_F(PhasesTest, ErrorBeforeDeadlineFailsSyncAndIsRetriedDespiteLongBackoff) {
  StartHandler(phases_
                   .Add("Creating", {.main = MakeStep("fail", absl::UnavailableError("down")),
                                     .deadline = [](const Ledger&) { return absl::Hours(2); },
                                     .failure = "Failed"})
                   .Add("Failed", {}));
  EXPECT_TRUE(Eventually([&] { return GetProcessorStats().failed_syncs; }, Ge(3)));
  EXPECT_EQ(GetLedger().status.message, "down");
}

TEST_F(PhasesTest, CycleThroughFailurePhaseBacksOff) {
  std::atomic<bool> is_delayed = false;
  processors_.For<Ledger>("ledger").Sync(
      phases_.Add("Creating", {.main = MakeStep("fail", MakeTerminalError()), .failure = "Failed"})
          .Add("Failed", {.next = "Creating"}));
  Must(processors_.Find("ledger"))
      ->spec()
      .observers.emplace_back([&](const Work&, const Result& result) {
        if (result.again_after() > absl::Milliseconds(500)) is_delayed = true;
      });
  StartProcessors();
  EXPECT_TRUE(Eventually([&] { return is_delayed.load(); }));
  StopProcessors();
}

TEST_F(PhasesTest, InterruptExitsPhaseThatHasNoSteps) {
  StartHandler(
      phases_.Add("Running", {}).Add("Resized", {}).Interrupt([](Context&, const Ledger& ledger) {
        return ledger.spec.size == 2 && ledger.status.phase == "Running" ? Step::GoTo("Resized")
                                                                         : Step::Next();
      }));
  ASSERT_TRUE(WaitForPhase("Running"));
  ResizeLedger(2);
  EXPECT_TRUE(WaitForPhase("Resized"));
}

TEST_F(PhasesTest, TerminalErrorDuringDeletionFailsOneSyncAndBacksOff) {
  StartAndDeleteLedger({.main = MakeStep("fail", MakeTerminalError()), .failure = "Failed"});
  EXPECT_EQ(GetLedger().status.phase, "Deleting");
  EXPECT_EQ(GetLedger().status.message, "disk full");
  EXPECT_THAT(call_log_.Get(), SizeIs(::testing::Le(2)));
  EXPECT_EQ(GetProcessorStats().failed_syncs, call_log_.Get().size());
}

TEST_F(PhasesTest, GoToDuringDeletionFailsTheSync) {
  StartAndDeleteLedger({.main = MakeStep("leave", Step::GoTo("Failed"))});
  EXPECT_THAT(log_.errors(), Contains(HasSubstr("cannot go to phase \"Failed\" during deletion")));
}

TEST_F(PhasesTest, DeletionPhaseWithNextStillRemovesTheFinalizer) {
  StartAndDeleteLedger({.main = MakeStep("clean"), .next = "Running"});
  EXPECT_TRUE(Eventually([&] { return MakeDirectApi<Ledger>().Get(MakeKey("a")); }, IsNotFound()));
}

}  // namespace
}  // namespace trimtab::testing
