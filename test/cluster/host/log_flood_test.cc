// Tests logging when standard error is blocked and when many keys fail with the same error.

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "absl/cleanup/cleanup.h"
#include "faulty_operator_test.h"

namespace trimtab::testing {
namespace {

using ::testing::ContainsRegex;
using LogFloodTest = FaultyOperatorTest;

TEST_F(LogFloodTest, UnreadStandardErrorBlocksNoWorkerAndNoShutdown) {
  const std::string fifo_path = dir_ / "stderr";
  ASSERT_EQ(mkfifo(fifo_path.c_str(), S_IRUSR | S_IWUSR), 0);
  const int read_descriptor = open(fifo_path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  const absl::Cleanup close_reader = [read_descriptor] { close(read_descriptor); };
  Command command = MakeRunCommand();
  command.argv.insert(command.argv.begin(), {"sh", "-c", R"(exec "$@" 2>"$0")", fifo_path});
  StartOperator(command);
  for (int index = 0; index < 8; ++index) ApplyWidget(StrCat("w", index), "flood");
  for (int index = 0; index < 8; ++index) ASSERT_TRUE(WaitUntilSynced(StrCat("w", index)));
  EXPECT_THAT(Fetch(metrics_port_, "/metrics"),
              ContainsRegex("\ntrimtab_dropped_log_lines_total [3-7][0-9]{4}\n"));

  std::string log;
  EXPECT_TRUE(Eventually([&] {
    std::array<char, 65536> buffer{};
    log.append(buffer.data(),
               std::max<ssize_t>(read(read_descriptor, buffer.data(), buffer.size()), 0));
    return log.contains("dropped log lines that standard error did not accept count=");
  }));

  ApplyWidget("w0", "flood", 2);
  ASSERT_TRUE(WaitUntilSynced("w0", 2));
  operator_->Signal(SIGTERM);
  EXPECT_EQ(WaitForExit(), 0);
}

TEST_F(LogFloodTest, RepeatedErrorsAreAggregatedAndEachKeyKeepsItsLastError) {
  constexpr int kKeyCount = 2000;
  const Trigger trigger;
  processors_.For<Widget>("failing").On(trigger).SyncKey([](Context&, const ObjectKey& key) {
    if (key.name == "unusual") return absl::InternalError("a different error");
    return absl::UnavailableError(
        StrCat("cannot connect to ", key.name, ".", key.namespace_, ":5432"));
  });
  Processor& processor = *Must(processors_.Find("failing"));
  processor.spec().settings.history_kilobytes = 1;
  StartProcessors();
  for (int index = 0; index < kKeyCount; ++index) trigger.Fire(MakeKey(StrCat("database-", index)));
  ASSERT_TRUE(Eventually([&] { return GetProcessorStats().failing_key_count; }, kKeyCount));
  ASSERT_TRUE(Eventually([&] { return GetProcessorStats().failed_syncs; }, Ge(10'000)));
  trigger.Fire(MakeKey("unusual"));
  EXPECT_TRUE(Eventually([&] { return log_.errors(); }, Contains(HasSubstr("a different error"))));
  EXPECT_THAT(log_.errors(),
              AllOf(SizeIs(::testing::Lt(30)), Contains(HasSubstr("suppressed=899 "))));
  for (int index = 0; index < kKeyCount; ++index) {
    ASSERT_THAT(
        processor.Explain(MakeKey(StrCat("database-", index)))["lastError"]["message"].AsString(),
        HasSubstr(StrCat("database-", index, ".")));
  }
}

}  // namespace
}  // namespace trimtab::testing
