#include "framework/runtime/history/sync_recorder.h"

#include "sync_fixture.h"

namespace trimtab::testing {
namespace {

using ::trimtab::runtime_internal::SyncRecord;
using ::trimtab::runtime_internal::SyncRecorder;

class SyncRecorderTest : public SyncFixture {
 protected:
  // Records a sync of the owner that skips one write and ends with `result`.
  void RecordSync(const Result& result, bool is_paused = false) {
    WorkQueue queue;
    queue.Add(owner_key_);
    const Work work = queue.TryTake().value();
    SyncRecorder recorder(dependencies_, work);
    recorder.OnWriteSkipped("ConfigMap ns/child", /*subresource=*/"");
    recorder.OnFinish(result, is_paused, events_);
  }

  SyncRecord GetFirstRecord() const { return history_.GetTimeline(owner_key_).syncs.at(0); }

  ::trimtab::runtime_internal::PendingTriggerEvents pending_trigger_events_;
  ::trimtab::runtime_internal::History history_{/*max_bytes=*/1 << 20};
  ::trimtab::runtime_internal::LastErrors last_errors_;
  ::trimtab::runtime_internal::HotLoopDetector loops_{field_manager_};
  const Metrics metrics_{};
  const ::trimtab::runtime_internal::SyncMetrics sync_metrics_{metrics_, spec_.name};
  std::atomic<uint64_t> skipped_write_count_ = 0;
  const SyncRecorder::Dependencies dependencies_{.spec = spec_,
                                                 .clock = Clock::Real(),
                                                 .tracer = nullptr,
                                                 .pending_trigger_events = pending_trigger_events_,
                                                 .history = history_,
                                                 .last_errors = last_errors_,
                                                 .loops = loops_,
                                                 .metrics = sync_metrics_,
                                                 .skipped_write_count = skipped_write_count_};
};

TEST_F(SyncRecorderTest, TerminalErrorIsRecordedInHistory) {
  RecordSync(Terminal(absl::InternalError("disk full")));
  EXPECT_STREQ(GetFirstRecord().GetResultName(), "terminal");
  EXPECT_EQ(GetFirstRecord().error, "disk full");
}

TEST_F(SyncRecorderTest, PausedSyncIsRecordedAsPaused) {
  RecordSync(Done(), /*is_paused=*/true);
  EXPECT_STREQ(GetFirstRecord().GetResultName(), "paused");
}

TEST_F(SyncRecorderTest, SuccessClearsLastError) {
  RecordSync(absl::InternalError("disk full"));
  ASSERT_TRUE(last_errors_.Find(owner_key_).has_value());
  RecordSync(Done());
  EXPECT_FALSE(last_errors_.Find(owner_key_).has_value());
}

TEST_F(SyncRecorderTest, SkippedWriteIsCounted) {
  RecordSync(Done());
  EXPECT_EQ(skipped_write_count_.load(), 1U);
}

TEST_F(SyncRecorderTest, PendingTriggerEventMovesToHistory) {
  pending_trigger_events_.Add(owner_key_, {.kind = Cause::Kind::kUpdated});
  RecordSync(Done());
  EXPECT_THAT(GetFirstRecord().trigger_events.recorded, SizeIs(1));
  EXPECT_THAT(pending_trigger_events_.Extract(owner_key_).recorded, IsEmpty());
}

}  // namespace
}  // namespace trimtab::testing
