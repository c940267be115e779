#include <atomic>
#include <random>
#include <set>

#include "absl/synchronization/notification.h"
#include "support.h"
#include "trimtab/queue/workers.h"
#include "trimtab/testing/manual_clock.h"

namespace trimtab::testing {
namespace {

using absl::Milliseconds;
using absl::Seconds;

const Cause kStartupCause{Cause::Kind::kStartup};
const Cause kUpdateCause{Cause::Kind::kUpdated};

// Dequeues the next key, finishes it with `result`, and returns it. Returns an empty string if no
// key is ready.
std::string RunNextKey(WorkQueue& queue, const Result& result = Done()) {
  std::optional<Work> work = queue.TryTake();
  if (!work) return "";
  std::string key = work->key();
  work->Finish(result);
  return key;
}

std::vector<std::string> RunReadyKeys(WorkQueue& queue) {
  std::vector<std::string> keys;
  for (std::string key = RunNextKey(queue); !key.empty(); key = RunNextKey(queue))
    keys.push_back(key);
  return keys;
}

class WorkQueueTest : public ::testing::Test {
 protected:
  // Checks that the key "a" becomes ready after exactly `delay`, and finishes it with `result`.
  void ExpectRunAfter(absl::Duration delay, const Result& result) {
    clock_.Advance(delay - absl::Microseconds(1));
    EXPECT_EQ(RunNextKey(queue_), "");
    clock_.Advance(absl::Microseconds(1));
    EXPECT_EQ(RunNextKey(queue_, result), "a");
  }

  ManualClock clock_;
  WorkQueue queue_{{.clock = &clock_}};
  const absl::Status error_ = absl::UnavailableError("down");
};

TEST_F(WorkQueueTest, DuplicateAddsAreCoalesced) {
  for (const char* key : {"a", "b", "a"}) queue_.Add(key);
  EXPECT_THAT(RunReadyKeys(queue_), ElementsAre("a", "b"));
}

TEST_F(WorkQueueTest, KeyAddedDuringProcessingRunsOnceMore) {
  queue_.Add("a");
  Work work = queue_.TryTake().value();
  queue_.Add("a");
  queue_.Add("a");
  EXPECT_EQ(RunNextKey(queue_), "");
  work.Finish(Done());
  EXPECT_THAT(RunReadyKeys(queue_), ElementsAre("a"));
}

TEST_F(WorkQueueTest, AddAfterKeepsEarliestDeadline) {
  for (const int seconds : {9, 3, 6}) queue_.AddAfter("a", Seconds(seconds));
  ExpectRunAfter(Seconds(3), AgainAfter(Seconds(20)));
  ExpectRunAfter(Seconds(20), Done());
  EXPECT_EQ(queue_.stats().delayed, 0);
}

TEST_F(WorkQueueTest, BackoffDoublesUntilSuccess) {
  queue_.AddRateLimited("a");
  ExpectRunAfter(Milliseconds(5), error_);
  ExpectRunAfter(Milliseconds(10), Quiet(error_));
  ExpectRunAfter(Milliseconds(20), Done());
  queue_.AddRateLimited("a");
  ExpectRunAfter(Milliseconds(5), Terminal(error_));
  EXPECT_EQ(queue_.stats().delayed, 0);
}

TEST_F(WorkQueueTest, AddBypassesBackoffAndCancelsRetryTimer) {
  queue_.Add("a");
  RunNextKey(queue_, error_);
  queue_.Add("a", kUpdateCause);
  EXPECT_EQ(RunNextKey(queue_), "a");
  EXPECT_EQ(queue_.stats().delayed, 0);
}

TEST_F(WorkQueueTest, UnfinishedWorkCountsAsFailure) {
  queue_.Add("a");
  EXPECT_TRUE(queue_.TryTake());
  ExpectRunAfter(Milliseconds(5), Done());
}

TEST_F(WorkQueueTest, HighPriorityKeysPrecedeStartupKeys) {
  for (const char* key : {"a", "b", "c"}) queue_.Add(key, kStartupCause);
  queue_.Add("c", {Cause::Kind::kDeleted, "Pod x"});
  queue_.Add("d", kUpdateCause);
  EXPECT_EQ(queue_.TryTake().value().cause().ToString(), "deleted Pod x");
  EXPECT_THAT(RunReadyKeys(queue_), ElementsAre("d", "a", "b"));
}

TEST_F(WorkQueueTest, OverdueBackgroundKeysGetEveryFourthDequeue) {
  for (const char* key : {"old1", "old2"}) queue_.Add(key, kStartupCause);
  clock_.Advance(Seconds(1));
  for (int i = 0; i < 7; ++i) queue_.Add(StrCat(i), kUpdateCause);
  EXPECT_THAT(RunReadyKeys(queue_), ElementsAre("0", "1", "2", "old1", "3", "4", "5", "old2", "6"));
}

TEST_F(WorkQueueTest, NamespacesAreServedRoundRobin) {
  for (const char* key : {"a/1", "a/2", "a/3", "b/1", "b/2", "c/1"}) queue_.Add(key);
  EXPECT_THAT(RunReadyKeys(queue_), ElementsAre("a/1", "b/1", "c/1", "a/2", "b/2", "a/3"));
}

TEST_F(WorkQueueTest, BacklogInOneNamespaceDoesNotDelayAnother) {
  for (const Cause& backlog_cause : {kStartupCause, kUpdateCause}) {
    WorkQueue queue({.clock = &clock_});
    for (int i = 0; i < 10000; ++i) queue.Add(StrCat("busy/", i), backlog_cause);
    clock_.Advance(absl::Minutes(1));
    for (int iteration = 0; iteration < 10; ++iteration) {
      EXPECT_THAT(RunNextKey(queue), HasSubstr("busy/"));
      queue.Add("quiet/edited", kUpdateCause);
      EXPECT_EQ(RunNextKey(queue), "quiet/edited");
    }
  }
}

TEST_F(WorkQueueTest, DebounceCoalescesAddsWithoutStarvation) {
  WorkQueue queue({.debounce = Seconds(1), .clock = &clock_});
  int run_count = 0;
  for (int tick = 0; tick < 30; ++tick) {
    queue.Add("a", kUpdateCause);
    clock_.Advance(Milliseconds(100));
    run_count += static_cast<int>(RunReadyKeys(queue).size());
  }
  EXPECT_EQ(run_count, 3);
}

TEST_F(WorkQueueTest, EventLimiterTakesOneTokenPerPendingKey) {
  for (const Cause& cause : {kUpdateCause, Cause()}) {
    WorkQueue queue({.event_limiter = TokenBucketLimiter(1, 1), .clock = &clock_});
    for (const char* key : {"a", "a", "b", "b", "b", "c"}) queue.Add(key, cause);
    for (const char* key : {"a", "b", "c"}) {
      EXPECT_THAT(RunReadyKeys(queue), ElementsAre(key));
      clock_.Advance(Seconds(1));
    }
  }
}

TEST_F(WorkQueueTest, RandomOperationsMatchReferenceModel) {
  // The seed is fixed so that a failure is reproducible.
  std::mt19937 random(1);
  std::set<std::string> dirty_keys;
  std::map<std::string, Work> work_in_progress;
  for (int step = 0; step < 20000; ++step) {
    const std::string key = StrCat(random() % 3, "/", random() % 4);
    if (const auto action = random() % 3; action == 0) {
      queue_.Add(key, random() % 2 == 0 ? kUpdateCause : kStartupCause);
      dirty_keys.insert(key);
    } else if (auto finished_entry = work_in_progress.extract(action == 1 ? key : "")) {
      finished_entry.mapped().Finish(Done());
    } else if (std::optional<Work> work = queue_.TryTake()) {
      ASSERT_EQ(dirty_keys.erase(work->key()), 1);
      const std::string dequeued_key = work->key();
      ASSERT_TRUE(work_in_progress.emplace(dequeued_key, *std::move(work)).second);
    }
    ASSERT_EQ(queue_.stats().ready, std::ranges::count_if(dirty_keys, [&](auto& dirty_key) {
                return !work_in_progress.contains(dirty_key);
              }));
  }
}

TEST(RateLimiterTest, ExponentialDelayDoublesUpToMaximum) {
  const absl::Time now;
  EXPECT_EQ(ExponentialLimiter()(3, now), Milliseconds(40));
  EXPECT_EQ(ExponentialLimiter()(INT32_MAX, now), Seconds(1000));
}

TEST(RateLimiterTest, FastSlowSwitchesAfterFiveFailures) {
  const absl::Time now;
  EXPECT_EQ(FastSlowLimiter(Seconds(9))(4, now), Milliseconds(200));
  EXPECT_EQ(FastSlowLimiter(Seconds(9))(5, now), Seconds(9));
}

TEST(RateLimiterTest, ConstantDelayIgnoresFailureCount) {
  const absl::Time now;
  EXPECT_EQ(ConstantLimiter(Seconds(2))(7, now), Seconds(2));
}

TEST(RateLimiterTest, MaxOfReturnsLongestDelay) {
  const absl::Time now;
  const RateLimiter combined_limiter = MaxOf({ExponentialLimiter(), TokenBucketLimiter(10, 2)});
  for (const int millis : {5, 5, 100, 200})
    EXPECT_EQ(combined_limiter(0, now), Milliseconds(millis));
  EXPECT_EQ(combined_limiter(0, now + Seconds(1)), Milliseconds(5));
}

TEST(WorkersTest, ConcurrentAddsAreSerializedPerKeyAndDrained) {
  WorkQueue queue;
  std::array<std::atomic<int>, 8> active_counts{};
  std::array<std::atomic<int>, 8> add_counts{};
  std::array<std::atomic<int>, 8> observed_counts{};
  Workers workers(queue, [&](const Work& work) {
    const int key = std::stoi(work.key());
    EXPECT_EQ(++active_counts[key], 1);
    observed_counts[key] = add_counts[key].load();
    --active_counts[key];
    return Done();
  });
  for (int i = 0; i < 80000; ++i) {
    ++add_counts[i % 8];
    queue.Add(StrCat(i % 8));
  }
  workers.Drain();
  for (const auto& observed_count : observed_counts) EXPECT_EQ(observed_count, 10000);
  EXPECT_EQ(workers.stats().running, 0);
  queue.Add("1");
  EXPECT_EQ(queue.stats().ready, 0);
}

TEST_F(WorkQueueTest, BlockedWorkerIsCountedAsStuckWhileDelayedKeyRuns) {
  absl::Notification unblock_worker;
  CallLog finished_keys;
  Workers workers(queue_,
                  [&](const Work& work) {
                    if (work.key() == "slow") unblock_worker.WaitForNotification();
                    finished_keys.Add(work.key());
                    return Done();
                  },
                  {.count = 3, .stuck_after = Seconds(10)});
  queue_.AddAfter("slow", Seconds(1));
  queue_.AddAfter("later", Seconds(5));
  clock_.Advance(Seconds(1));
  EXPECT_TRUE(Eventually([&] { return workers.stats().busy; }, 1));
  EXPECT_EQ(workers.stats().stuck, 0);
  clock_.Advance(Seconds(11));
  EXPECT_TRUE(Eventually([&] { return finished_keys.Get(); }, ElementsAre("later")));
  EXPECT_EQ(workers.stats().stuck, 1);
  EXPECT_EQ(workers.stats().configured, 3);
  EXPECT_EQ(workers.stats().running, 3);
  unblock_worker.Notify();
}

TEST(WorkersTest, ExceptionIsLoggedAndQuietErrorIsNot) {
  const LogCapture log;
  WorkQueue queue;
  std::atomic<int> run_count = 0;
  Workers workers(queue, [&](const Work& work) -> Result {
    ++run_count;
    if (work.earlier_failures() == 0) throw std::runtime_error("boom");
    return work.earlier_failures() == 1 ? Quiet(absl::UnavailableError("quiet error")) : Done();
  });
  queue.Add("ns/a");
  EXPECT_TRUE(Eventually([&] { return run_count.load(); }, 3));
  EXPECT_THAT(log.errors(),
              ElementsAre(AllOf(HasSubstr("boom"), HasSubstr("key=ns/a"), HasSubstr("sync="))));
}

}  // namespace
}  // namespace trimtab::testing
