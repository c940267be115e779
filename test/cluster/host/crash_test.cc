// Tests the crash report of `trimtab run`, and the backoff of the crashing key after a restart.

#include "faulty_operator_test.h"
#include "trimtab/api/files.h"

namespace trimtab::testing {
namespace {

using ::testing::ContainsRegex;

class CrashTest : public FaultyOperatorTest {
 protected:
  void SetUp() override {
    if (kSanitized) GTEST_SKIP() << "a sanitizer handles fatal signals and exceptions itself";
  }

  // Runs one successful sync of the key that crashed, which removes its crash record from shared
  // memory.
  void TearDown() override {
    if (IsSkipped()) return;
    operator_.reset();
    ApplyWidget("bad", "", 2);
    StartOperator(MakeRunCommand());
    EXPECT_TRUE(WaitUntilSynced("bad", 2));
    EXPECT_TRUE(WaitForWhyOutput("bad", HasSubstr("State: idle")));
  }

  // Runs the operator on the Widget "bad" with `fault`, and returns the exit status.
  int RunUntilCrash(const std::string& fault) {
    ApplyWidget("bad", fault);
    StartOperator(MakeRunCommand());
    return WaitForExit();
  }
};

TEST_F(CrashTest, SegfaultReportsSignalKeyAndInlinedFrames) {
  EXPECT_EQ(RunUntilCrash("segfault"), 128 + SIGSEGV);
  const std::string report = Must(ReadFile(dir_ / "termination-log"));
  EXPECT_THAT(report,
              ContainsRegex(StrCat(
                  "^trimtab: crashed with SIGSEGV at address 0x0 processor=faulty key=", namespace_,
                  "/bad .*\n    at WriteThroughNullPointer \\(.*faulty_plugin.cc:[0-9]+\\)\n    at "
                  "SyncWidget ")));
  EXPECT_THAT(report, HasSubstr("trimtab::Workers::"));
  EXPECT_LE(report.size(), 4096);  // The kubelet's limit for a termination message.
  const std::string log = operator_->err();
  ASSERT_THAT(log, HasSubstr(report));
  EXPECT_THAT(log.substr(0, log.find(report)), HasSubstr("syncing fault=segfault"));
}

TEST_F(CrashTest, NullFunctionCallReportsTheCaller) {
  EXPECT_EQ(RunUntilCrash("null-call"), 128 + SIGSEGV);
  EXPECT_THAT(operator_->err(), ContainsRegex("/bad [^\n]*\n    at SyncWidget "));
}

TEST_F(CrashTest, UncaughtExceptionInAnotherThreadReportsAndDelaysRunningSync) {
  ASSERT_EQ(RunUntilCrash("throw-in-thread"), 128 + SIGABRT);
  EXPECT_THAT(
      Must(ReadFile(dir_ / "termination-log")),
      AllOf(HasSubstr("uncaught exception: test exception"), HasSubstr("ThrowRuntimeError"),
            HasSubstr("another thread synced processor=faulty key=" + MakeKey("bad").ToString())));
  StartOperator(MakeRunCommand());
  EXPECT_TRUE(WaitForLog(HasSubstr("SIGABRT; the next attempt is in 10s")));
}

TEST_F(CrashTest, StackOverflowIsReported) {
  EXPECT_EQ(RunUntilCrash("overflow"), 128 + SIGSEGV);
  EXPECT_THAT(operator_->err(),
              ContainsRegex("crashed with SIGSEGV.*/bad .*at RecurseWithoutLimit"));
}

TEST_F(CrashTest, AbortInsideTheAllocatorIsReported) {
  EXPECT_EQ(RunUntilCrash("double-free"), 128 + SIGABRT);
  EXPECT_THAT(operator_->err(), ContainsRegex("crashed with SIGABRT.*/bad .*FreeTwice"));
}

TEST_F(CrashTest, ExceptionIsLoggedWithTheStackOfItsThrow) {
  ApplyWidget("bad", "throw");
  StartOperator(MakeRunCommand());
  EXPECT_TRUE(
      WaitForLog(ContainsRegex("the handler threw: test exception[^\n]* stack=\"ThrowRuntimeError "
                               "\\(faulty_plugin.cc:[0-9]+\\) <- .*SyncWidget")));
}

TEST_F(CrashTest, AfterRestartOtherKeysSyncFirstAndBackoffGrows) {
  ASSERT_EQ(RunUntilCrash("segfault"), 128 + SIGSEGV);
  StartOperator(MakeRunCommand());
  ASSERT_EQ(WaitForExit(), 128 + SIGSEGV);
  EXPECT_THAT(operator_->err(), HasSubstr("with SIGSEGV; the next attempt is in 10s"));

  ApplyWidget("good", "");
  StartOperator(MakeRunCommand());
  EXPECT_TRUE(WaitUntilSynced("good"));
  EXPECT_TRUE(Eventually([&] { return GetEventMessages("SyncCrashed"); },
                         Contains(HasSubstr("SIGSEGV (2 times); the next attempt is in 1m"))));
  EXPECT_THAT(RunWhyCommand("widget", "bad"), HasSubstr("State: crashed"));
  EXPECT_THAT(Fetch(metrics_port_, "/metrics"),
              HasSubstr("trimtab_failing_keys{controller=\"faulty\"} 1\n"));
}

TEST_F(CrashTest, ObjectUpdateSkipsBackoffAndClearsCrashRecord) {
  ASSERT_EQ(RunUntilCrash("segfault"), 128 + SIGSEGV);
  ApplyWidget("bad", "");
  StartOperator(MakeRunCommand());
  ASSERT_TRUE(WaitUntilSynced("bad"));
  EXPECT_THAT(operator_->err(), HasSubstr("the next attempt is in 1s"));
  ASSERT_TRUE(WaitForWhyOutput("bad", HasSubstr("State: idle")));

  StartOperator(MakeRunCommand());
  ASSERT_TRUE(WaitForLog(HasSubstr("syncing")));
  EXPECT_THAT(operator_->err(), Not(HasSubstr("crashed")));
}

}  // namespace
}  // namespace trimtab::testing
