// Tests how a sync's status edits are written. A foreign field is one that another field manager
// set.

#include <random>

#include "ledger_test.h"

namespace trimtab::testing {
namespace {

class StatusWriterTest : public LedgerTest {
 protected:
  static absl::Status PatchOwnLabel(Context& ctx, const std::string& value) {
    return Api<Ledger>(ctx.client())
        .Patch(ctx.key(),
               Patch::Merge(MustParseYaml(StrCat("metadata: {labels: {seen: '", value, "'}}"))))
        .status();
  }

  // Starts a handler that fails if spec.size is 2. If `sets_ready` is true, a successful sync sets
  // the Ready condition. If `edits_before_failing` is true, the handler edits the status before it
  // fails.
  void StartHandlerThatFailsAtSizeTwo(bool sets_ready, bool edits_before_failing) {
    StartHandler([=](Context& ctx, const Ledger& ledger) -> Result {
      if (edits_before_failing) ctx.SetCondition("Configured", true, "Parsed");
      if (ledger.spec.size == 2) return absl::NotFoundError("Secret tls not found");
      if (sets_ready) ctx.SetCondition("Ready", true, "Available");
      return ctx.SetStatus(ledger, {.member_count = 3});
    });
    ASSERT_TRUE(ReadinessOf(GetLedger()).ready());
  }
};

TEST_F(StatusWriterTest, UndeclaredStatusSubresourceFailsTheSync) {
  Resource widgets = GetApiResource<Widget>();
  widgets.status_subresource = false;
  processors_.For("untyped", widgets).Sync([](Context& ctx, const Object&) {
    ctx.SetCondition("Ready", true, "Synced");
    return Done();
  });
  CreateWidget("a");
  StartProcessors();
  EXPECT_TRUE(
      Eventually([&] { return log_.errors(); }, Contains(HasSubstr("has a status subresource"))));
}

TEST_F(StatusWriterTest, ForeignConditionAddedBeforeOwnPatchIsKept) {
  std::atomic<bool>& has_synced = shared_flag_;
  StartHandler([&](Context& ctx, const Ledger&) -> Result {
    if (has_synced.exchange(true)) return Done();
    SetForeignCondition("BackedUp");
    TRIMTAB_RETURN_IF_ERROR(PatchOwnLabel(ctx, "true"));
    ctx.SetCondition("Ready", ConditionStatus::kUnknown, "Probing");
    return Done();
  });
  EXPECT_EQ(DescribeCondition("BackedUp"), "True Done");
  EXPECT_EQ(DescribeCondition("Ready"), "Unknown Probing");
}

TEST_F(StatusWriterTest, SetStatusKeepsForeignFieldsAndRemovesOmittedOwnFields) {
  SetForeignCondition("BackedUp");
  EditForeignStatus([](LedgerStatus& status) {
    status.last_backup = "yesterday";
    status.members = {{.name = "external"}};
  });
  StartHandler([](Context& ctx, const Ledger& ledger) {
    LedgerStatus status{.conditions = {{.type = "Ready", .status = "True", .reason = "Available"}},
                        .member_count = 1};
    if (ledger.spec.size == 1) {
      status.conditions.push_back({.type = "Degraded", .status = "True", .reason = "Slow"});
      status.members = {{.name = "own"}};
      status.primary = "own";
    }
    return ctx.SetStatus(ledger, status);
  });
  EXPECT_THAT(GetLedger().status.members, SizeIs(2));
  StopProcessors();
  PatchObject<Ledger>("a", "spec: {size: 2}");
  StartProcessors();
  WaitUntilIdle();
  const LedgerStatus status = GetLedger().status;
  EXPECT_EQ(status.last_backup, "yesterday");
  EXPECT_EQ(status.primary, std::nullopt);
  EXPECT_THAT(status.members, ElementsAre(LedgerStatusMembers{.name = "external"}));
  EXPECT_EQ(DescribeCondition("BackedUp"), "True Done");
  EXPECT_EQ(DescribeCondition("Degraded"), "");
  const int write_count = CountWrites();
  StartProcessors();
  WaitUntilIdle();
  EXPECT_EQ(CountWrites(), write_count);
}

TEST_F(StatusWriterTest, ConcurrentMetadataChangeDoesNotRepeatHandlerSideEffect) {
  std::atomic<int>& created_member_count = shared_counter_;
  StartHandler([&](Context& ctx, const Ledger& ledger) -> Result {
    if (ledger.status.primary) return Done();
    const std::string member = StrCat("member-", ++created_member_count);
    PatchObject<Ledger>("a", "metadata: {annotations: {touched: 'true'}}");
    return ctx.SetStatus(ledger, {.primary = member});
  });
  EXPECT_EQ(GetLedger().status.primary, "member-1");
  EXPECT_EQ(created_member_count, 1);
  EXPECT_EQ(GetProcessorStats().failed_syncs, 0);
}

TEST_F(StatusWriterTest, DroppedRequestIsRetriedWithinTheSync) {
  std::atomic<bool>& has_dropped_request = shared_flag_;
  proxy_->SetRule([&](const ProxiedRequest& request) {
    return Fault{.drop = request.Has("/status") && !has_dropped_request.exchange(true)};
  });
  StartHandler(
      [](Context& ctx, const Ledger& ledger) { return ctx.SetStatus(ledger, {.primary = "a"}); });
  EXPECT_EQ(GetLedger().status.primary, "a");
  EXPECT_EQ(GetProcessorStats().failed_syncs, 0);
}

TEST_F(StatusWriterTest, FlushStatusPersistsBeforeTheHandlerContinues) {
  StartHandler([&](Context& ctx, const Ledger& ledger) -> Result {
    if (ledger.status.primary) return Done();
    TRIMTAB_RETURN_IF_ERROR(ctx.SetStatus(ledger, {.primary = "a"}));
    TRIMTAB_RETURN_IF_ERROR(ctx.FlushStatus());
    const Ledger stored = GetLedger();
    call_log_.Add(
        StrCat(stored.status.primary.value_or(""), ReadinessOf(stored).ready() ? " ready" : ""));
    return Done();
  });
  EXPECT_THAT(call_log_.Get(), ElementsAre("a"));
  EXPECT_EQ(GetLedger().status.observed_generation, 1);
}

TEST_F(StatusWriterTest, FlushStatusConflictsIfTheSameFieldChanged) {
  StartHandler([&](Context& ctx, const Ledger& ledger) -> Result {
    if (ledger.status.primary) return Done();
    EditForeignStatus([](LedgerStatus& status) { status.primary = "foreign"; });
    TRIMTAB_RETURN_IF_ERROR(ctx.SetStatus(ledger, {.primary = "own"}));
    const absl::Status flush_status = ctx.FlushStatus();
    call_log_.Add(StrCat(ReasonOf(flush_status), ": ", flush_status.message()));
    return flush_status;
  });
  EXPECT_THAT(call_log_.Get(),
              ElementsAre(AllOf(HasSubstr("Conflict"), HasSubstr("status.primary"))));
  EXPECT_EQ(GetLedger().status.primary, "foreign");
}

TEST_F(StatusWriterTest, FlushInFailingSyncDoesNotBypassBackoff) {
  std::atomic<int>& sync_count = shared_counter_;
  StartHandler([&](Context& ctx, const Ledger&) -> Result {
    ctx.SetCondition("Ready", true, StrCat("Attempt", ++sync_count));
    TRIMTAB_RETURN_IF_ERROR(ctx.FlushStatus());
    return absl::UnavailableError("the database is down");
  });
  EXPECT_EQ(sync_count, 1);
  EXPECT_EQ(DescribeCondition("Ready"), "Unknown SyncFailed");
}

TEST_F(StatusWriterTest, SyncThatFailsAfterStatusEditMakesObjectNotReady) {
  StartHandlerThatFailsAtSizeTwo(/*sets_ready=*/true, /*edits_before_failing=*/true);
  ResizeLedger(2);
  EXPECT_EQ(DescribeCondition("Ready"), "Unknown SyncFailed");
  EXPECT_THAT(ReadinessOf(GetLedger()).message, HasSubstr("Secret tls not found"));
  ResizeLedger(3);
  EXPECT_EQ(DescribeCondition("Ready"), "True Available");
}

TEST_F(StatusWriterTest, SyncThatFailsWithoutStatusEditAfterRestartMakesObjectNotReady) {
  StartHandlerThatFailsAtSizeTwo(/*sets_ready=*/true, /*edits_before_failing=*/false);
  StopProcessors();
  PatchObject<Ledger>("a", "spec: {size: 2}");
  StartProcessors();
  WaitUntilIdle();
  EXPECT_EQ(DescribeCondition("Ready"), "Unknown SyncFailed");
}

TEST_F(StatusWriterTest, FailedSyncWithoutReadyConditionSetsReconcilingUntilSyncSucceeds) {
  StartHandlerThatFailsAtSizeTwo(/*sets_ready=*/false, /*edits_before_failing=*/false);
  ResizeLedger(2);
  EXPECT_EQ(DescribeCondition("Reconciling"), "True SyncFailed");
  ResizeLedger(3);
  EXPECT_EQ(DescribeCondition("Reconciling"), "");
  EXPECT_TRUE(ReadinessOf(GetLedger()).ready());
}

TEST_F(StatusWriterTest, FailedFirstSyncMakesObjectNotReady) {
  StartHandler([](Context&, const Ledger&) { return absl::InternalError("failed"); });
  EXPECT_EQ(DescribeCondition("Reconciling"), "True SyncFailed");
  EXPECT_FALSE(ReadinessOf(GetLedger()).ready());
}

TEST_F(StatusWriterTest, SetStatusKeepsListItemThatAnotherManagerAlsoApplied) {
  StartHandler([](Context& ctx, const Ledger& ledger) {
    LedgerStatus status;
    if (ledger.spec.size == 1) status.members = {{.name = "shared"}, {.name = "own"}};
    return ctx.SetStatus(ledger, status);
  });
  const Json apply_configuration = MustParseYaml(
      "{apiVersion: test.trimtab.dev/v1, kind: Ledger, metadata: {name: a}, status: {members: "
      "[{name: shared}]}}");
  Must(Api<Ledger>(direct_client_.WithFieldManager("monitor"))
           .Patch(MakeKey("a"), Patch::Apply(apply_configuration), {.subresource = "status"}));
  ResizeLedger(2);
  EXPECT_THAT(GetLedger().status.members, ElementsAre(LedgerStatusMembers{.name = "shared"}));
}

TEST_F(StatusWriterTest, SuccessfulSyncWithoutStatusEditRestoresReadyCondition) {
  StartHandler([](Context& ctx, const Ledger& ledger) -> Result {
    if (ledger.spec.size == 1) ctx.SetCondition("Ready", true, "Available");
    return ledger.spec.size == 2 ? absl::InternalError("failed") : absl::OkStatus();
  });
  ResizeLedger(2);
  ResizeLedger(3);
  EXPECT_EQ(DescribeCondition("Ready"), "True SyncSucceeded");
}

TEST_F(StatusWriterTest, FailedSyncDoesNotChangeForeignReadyCondition) {
  SetForeignCondition("Ready");
  StartHandler([](Context&, const Ledger&) { return absl::InternalError("failed"); });
  EXPECT_EQ(DescribeCondition("Ready"), "True Done");
  EXPECT_EQ(CountWrites(), 0);
}

TEST_F(StatusWriterTest, ConditionIsWrittenWhileRequiredStatusFieldIsUnset) {
  StartHandler([](Context& ctx, const Ledger&) {
    ctx.SetCondition("Ready", false, "Waiting");
    return Done();
  });
  EXPECT_EQ(DescribeCondition("Ready"), "False Waiting");
}

TEST_F(StatusWriterTest, FailedSyncsRecordRateLimitedWarningWithoutDroppingOtherWarnings) {
  std::atomic<int>& sync_count = shared_counter_;
  processors_.For<Ledger>("ledger")
      .Backoff(ConstantLimiter(absl::Milliseconds(1)))
      .Sync([&](Context& ctx, const Ledger&) -> Result {
        if (++sync_count <= 50) return absl::NotFoundError("Secret tls not found");
        ctx.Warn("Late", "after the failures");
        return Done();
      });
  StartProcessors();
  ASSERT_TRUE(Eventually([&] { return GetEventMessages("Late"); }, SizeIs(1)));
  const auto events = Must(MakeDirectApi<core::v1::Event>().List(
      {.namespace_ = namespace_, .fields = {{"reason", "SyncFailed"}, {"type", "Warning"}}}));
  ASSERT_THAT(events.items, SizeIs(1));
  EXPECT_EQ(events.items[0].message, "Secret tls not found");
  EXPECT_EQ(events.items[0].count, 5);
}

// Compares the stored status with a model after random operations. Each field and condition has one
// writer, so its expected value is the last one written.
class StatusModelTest : public StatusWriterTest {
 protected:
  absl::Status RunRandomOperation(Context& ctx, const Ledger& ledger, LedgerStatus& status_copy) {
    const int64_t number = ++operation_count_;
    const std::string text = StrCat("V", number);
    const std::string type = StrCat("Type", random_() % 3);
    switch (random_() % 10) {
      case 0:
        ctx.SetCondition("Own" + type, true, expected_conditions_["Own" + type] = text);
        return absl::OkStatus();
      case 1:
        status_copy.member_count = expected_.member_count = number;
        return ctx.EditStatus(ledger, [&](LedgerStatus& status) { status.member_count = number; });
      case 2:
        status_copy.primary = expected_.primary = text;
        return ctx.SetStatus(ledger, status_copy);
      case 3:
        return ctx.FlushStatus();
      case 4:
        return PatchOwnLabel(ctx, text);
      case 5:
        expected_.revision = number;
        return Api<Ledger>(ctx.client())
            .Patch(ctx.key(),
                   Patch::Merge(MustParseYaml(StrCat("status: {revision: ", number, "}"))),
                   {.subresource = "status"})
            .status();
      case 6:
      case 7:
        SetForeignCondition("Foreign" + type, expected_conditions_["Foreign" + type] = text);
        return absl::OkStatus();
      case 8:
        expected_.last_backup = text;
        EditForeignStatus([&](LedgerStatus& status) { status.last_backup = text; });
        return absl::OkStatus();
      default:
        PatchObject<Ledger>("a", StrCat("metadata: {annotations: {touched: ", text, "}}"));
        return absl::OkStatus();
    }
  }

  void ExpectStatusMatchesModel() const {
    LedgerStatus stored = GetLedger().status;
    Map<std::string> conditions;
    for (const auto& condition : std::exchange(stored.conditions, {}))
      conditions[condition.type] = condition.reason;
    stored.observed_generation.reset();
    EXPECT_EQ(stored, expected_);
    EXPECT_EQ(conditions, expected_conditions_);
  }

  std::atomic<int> operation_count_ = 0;
  std::mt19937 random_;
  LedgerStatus expected_;
  Map<std::string> expected_conditions_;
};

TEST_F(StatusModelTest, RandomEditsWithSecondWriterLoseNothing) {
  EditForeignStatus([](LedgerStatus&) {});
  const Trigger trigger;
  std::atomic<int> finished_count = 0;
  std::atomic<bool>& should_run_operations = shared_flag_;
  processors_.For<Ledger>("ledger").On(trigger).Sync([&](Context& ctx, const Ledger& ledger) {
    if (!should_run_operations.exchange(false)) return absl::OkStatus();
    LedgerStatus status_copy = ledger.status;
    for (int i = 0; i < 8; ++i) TRIMTAB_EXPECT_OK(RunRandomOperation(ctx, ledger, status_copy));
    ++finished_count;
    return absl::OkStatus();
  });
  StartProcessors();
  for (int seed = 0; seed < GetSeedCount(100) && !HasFailure(); ++seed) {
    SCOPED_TRACE(StrCat("seed ", seed));
    WaitUntilIdle();
    random_.seed(seed);
    should_run_operations = true;
    trigger.Fire(MakeKey("a"));
    EXPECT_TRUE(Eventually([&] { return finished_count.load(); }, seed + 1));
    WaitUntilIdle();
    ExpectStatusMatchesModel();
  }
  EXPECT_EQ(GetProcessorStats().failed_syncs, 0);
  StopProcessors();
}

}  // namespace
}  // namespace trimtab::testing
