#include "trimtab/resolver/resolver.h"

#include <deque>

#include "absl/synchronization/notification.h"
#include "support.h"
#include "trimtab/resolver/endpoint_slices.h"
#include "trimtab/resolver/pickers.h"

namespace trimtab::testing {
namespace {

std::vector<Address> MakeLoopbackAddresses(const std::vector<int>& ports) {
  std::vector<Address> addresses;
  for (const int port : ports) addresses.push_back({"127.0.0.1", port});
  return addresses;
}

ResolutionPtr MakeKnownResolution(const std::vector<int>& ports) {
  return std::make_shared<Resolution>(Resolution{1, MakeLoopbackAddresses(ports)});
}

// A Discoverer that a test controls. RunStep makes it emit the snapshot in `step` or fail with the
// error in `step`, and returns after the resolver has processed that result. An Internal error
// makes it throw instead.
class FakeDiscoverer : public Discoverer {
 public:
  void RunStep(const absl::StatusOr<AddressSnapshot>& step) {
    const int previous_count = completed_count_;
    steps_.Add(step);
    ASSERT_TRUE(Eventually([&] { return completed_count_ > previous_count; }));
  }

  absl::Status Discover(const Cancellation& cancellation, const Emit& emit) override {
    completed_count_ += std::exchange(has_failed_, false) ? 1 : 0;
    while (cancellation.Sleep(absl::Milliseconds(1)).ok()) {
      std::deque<absl::StatusOr<AddressSnapshot>> steps;
      steps_.Edit([&](auto& pending_steps) { steps.swap(pending_steps); });
      for (const absl::StatusOr<AddressSnapshot>& step : steps) {
        has_failed_ = !step.ok();
        if (absl::IsInternal(step.status())) throw std::runtime_error("oh");
        if (has_failed_) return step.status();
        emit(*step);
        ++completed_count_;
      }
    }
    return cancellation.status();
  }

 private:
  Guarded<std::deque<absl::StatusOr<AddressSnapshot>>> steps_;
  std::atomic<int> completed_count_ = 0;
  bool has_failed_ = false;
};

class ResolverTest : public ::testing::Test {
 protected:
  void EmitSnapshot(int64_t version, const std::vector<int>& ports) {
    discoverer_->RunStep(AddressSnapshot{version, MakeLoopbackAddresses(ports)});
  }

  FakeDiscoverer* const discoverer_ = new FakeDiscoverer();
  Resolver resolver_{std::unique_ptr<Discoverer>(discoverer_),
                     {.first_backoff = absl::Milliseconds(1)}};
};

TEST_F(ResolverTest, UnknownEmptyAndStaleAreDistinct) {
  discoverer_->RunStep(absl::UnavailableError("down"));
  EXPECT_FALSE(resolver_.Latest()->known() || resolver_.Latest()->empty() ||
               resolver_.Latest()->stale());
  EXPECT_THAT(resolver_.AwaitKnown(Cancellation().WithTimeout(absl::Milliseconds(5))),
              Fails(Code::kDeadlineExceeded, "down"));
  EXPECT_THAT(PickByKey(resolver_.Latest(), "a"), Fails(Code::kUnavailable, "not known yet: down"));
  EmitSnapshot(1, {});
  EXPECT_TRUE(Must(resolver_.AwaitKnown({}))->empty());
  EXPECT_THAT(RoundRobin().Pick(resolver_.Latest()), Fails(Code::kUnavailable, "no live address"));

  EmitSnapshot(2, {2, 1, 2});
  discoverer_->RunStep(absl::InternalError("thrown"));
  EXPECT_TRUE(resolver_.Latest()->stale());
  EXPECT_EQ(resolver_.Latest()->addresses, MakeLoopbackAddresses({1, 2}));
  EmitSnapshot(1, {9});
  EXPECT_TRUE(resolver_.Latest()->stale());
  EmitSnapshot(2, {9});
  EXPECT_FALSE(resolver_.Latest()->stale());
  EXPECT_EQ(resolver_.Latest()->addresses, MakeLoopbackAddresses({1, 2}));
}

TEST_F(ResolverTest, SlowOrClosedSubscriberDoesNotBlockOthers) {
  EmitSnapshot(1, {1});
  absl::Notification unblock;
  Guarded<std::vector<int64_t>> slow_versions;
  Guarded<std::vector<int64_t>> fast_versions;
  const auto blocked_subscription = resolver_.Subscribe([&](const ResolutionPtr& resolution) {
    slow_versions.Add(*resolution->version);
    if (resolution->version == 2) unblock.WaitForNotification();
  });
  const auto throwing_subscription =
      resolver_.Subscribe([](const auto&) { throw std::runtime_error("oh"); });
  const auto fast_subscription = resolver_.Subscribe(
      [&](const ResolutionPtr& resolution) { fast_versions.Add(*resolution->version); });
  const auto one_shot_subscription = std::make_shared<std::shared_ptr<void>>();
  *one_shot_subscription =
      resolver_.Subscribe([one_shot_subscription](const ResolutionPtr& resolution) {
        if (resolution->version > 1) one_shot_subscription->reset();
      });
  EXPECT_THAT(fast_versions.Get(), ElementsAre(1));
  for (const int version : {2, 3, 4}) {
    EmitSnapshot(version, {version});
    EXPECT_TRUE(Eventually([&] { return fast_versions.Get(); }, Contains(version)));
    EXPECT_TRUE(Eventually([&] { return slow_versions.Get(); }, ElementsAre(1, 2)));
  }
  unblock.Notify();
  EXPECT_TRUE(Eventually([&] { return slow_versions.Get(); }, ElementsAre(1, 2, 4)));
  EXPECT_TRUE(Eventually([&] { return one_shot_subscription.use_count(); }, 1));
}

TEST_F(ResolverTest, WatchStartsWithCurrentStateAndEndsOnCancelOrClose) {
  std::atomic<int> watcher_count = 0;
  const auto watch = [&](const std::stop_token& stop, Code expected_code) {
    EXPECT_EQ(resolver_.Watch(stop, [&](const ResolutionPtr&) { return ++watcher_count; }).code(),
              expected_code);
  };
  std::jthread cancelled_watcher(watch, Code::kCancelled);
  std::jthread closed_watcher(watch, Code::kFailedPrecondition);
  std::jthread second_closed_watcher(watch, Code::kFailedPrecondition);
  EXPECT_TRUE(Eventually([&] { return watcher_count.load(); }, 3));
  cancelled_watcher = {};
  resolver_.Close();
  closed_watcher.join();
  second_closed_watcher.join();
  EXPECT_THAT(resolver_.AwaitKnown({}), Fails(Code::kFailedPrecondition, "closed"));
}

TEST(PickerTest, RoundRobinIsEvenAcrossThreads) {
  const Resolver resolver(StaticDiscoverer(MakeLoopbackAddresses({0, 1, 2})));
  Must(resolver.AwaitKnown({}));
  RoundRobin picker;
  std::array<std::atomic<int>, 3> pick_counts{};
  {
    std::array<std::jthread, 4> threads;
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        for (int i = 0; i < 3000; ++i) ++pick_counts[Must(picker.Pick(resolver.Latest()))->port];
      });
    }
  }
  for (const std::atomic<int>& count : pick_counts) EXPECT_EQ(count, 4000);
}

TEST(PickerTest, PickByKeyIsBalancedAndMovesOnlyKeysOfRemovedAddress) {
  const ResolutionPtr four_addresses = MakeKnownResolution({1, 2, 3, 4});
  const ResolutionPtr three_addresses = MakeKnownResolution({4, 2, 1});
  std::map<int, int> key_counts;
  for (int key = 0; key < 4000; ++key) {
    const int port = Must(PickByKey(four_addresses, StrCat(key)))->port;
    ++key_counts[port];
    EXPECT_TRUE(port == 3 || port == Must(PickByKey(three_addresses, StrCat(key)))->port);
  }
  for (int port = 1; port <= 4; ++port) EXPECT_NEAR(key_counts[port], 1000, 120);
}

TEST(ServiceTargetTest, ParseAcceptsValidTarget) {
  const ServiceTarget target = Must(ServiceTarget::Parse("orders.shop:grpc"));
  EXPECT_EQ(StrCat(target.service, " ", target.namespace_, " ", target.port), "orders shop grpc");
  EXPECT_EQ(Must(ServiceTarget::Parse("orders:80")).namespace_, "");
  EXPECT_EQ(Must(ServiceTarget::Parse("orders.shop.svc.cluster.local:80")).namespace_, "shop");
}

TEST(ServiceTargetTest, ParseRejectsInvalidTarget) {
  for (const char* text :
       {"", "a", "a:", ":80", "a.:80", "a.b.c:80", "a:0", "a:65536", "a,b=c:80", "a:b.c"}) {
    EXPECT_THAT(ServiceTarget::Parse(text), Fails(Code::kInvalidArgument, "SERVICE[")) << text;
  }
}

TEST(ServiceTargetTest, ResolveCommandRejectsTargetWithoutPort) {
  EXPECT_EQ(RunTrimtabCommand({"resolve", "orders"}).exit_status, 2);
}

}  // namespace
}  // namespace trimtab::testing
