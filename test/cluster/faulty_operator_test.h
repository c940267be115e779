// The fixture of the tests that run `trimtab run` with test/support/faulty_plugin.cc.

#ifndef TRIMTAB_TEST_CLUSTER_FAULTY_OPERATOR_TEST_H_
#define TRIMTAB_TEST_CLUSTER_FAULTY_OPERATOR_TEST_H_

#include <csignal>

#include "host_test.h"

namespace trimtab::testing {

class FaultyOperatorTest : public HostTest {
 protected:
  // Returns a `trimtab run` command with the extra `flags` and the settings file `settings`.
  Command MakeRunCommand(std::vector<std::string> flags = {},
                         std::string_view settings = "{}") const {
    flags.insert(flags.begin(), {"run", "--plugin", GetBuildPath("lib/faulty_plugin.so"), "-n",
                                 namespace_, "--name", namespace_, "--kubeconfig",
                                 dir_.Write("kubeconfig", BuildKubeconfig(config_)), "--config",
                                 dir_.Write("settings.yaml", settings),
                                 "--termination-message-path", dir_.Write("termination-log", ""),
                                 "--health-probe-bind-address", FormatLoopbackAddress(health_port_),
                                 "--metrics-bind-address", FormatLoopbackAddress(metrics_port_)});
    return MakeTrimtabCommand(std::move(flags));
  }

  // Kills the previous operator process, if any, and starts `command`.
  void StartOperator(const Command& command) {
    operator_.reset();
    operator_ = Must(Subprocess::Start(command));
  }

  // Applies a Widget whose sync injects `fault`. An empty `fault` injects none.
  void ApplyWidget(const std::string& name, const std::string& fault, int64_t size = 1) const {
    Must(MakeDirectApi<Widget>().Apply(
        {.metadata = {.name = name}, .spec = {.size = size, .text = fault}}));
  }

  // Waits until status.size of Widget `name` equals `size`.
  ::testing::AssertionResult WaitUntilSynced(const std::string& name, int64_t size = 1) const {
    return Eventually([&] { return Must(MakeDirectApi<Widget>().Get(MakeKey(name))).status.size; },
                      size);
  }

  ::testing::AssertionResult WaitForLog(const ::testing::Matcher<std::string>& matcher) const {
    return Eventually([&] { return operator_->err(); }, matcher);
  }

  // Returns the operator's exit status, or 128 plus the number of the signal that killed it.
  int WaitForExit() const {
    return Must(operator_->Wait(Cancellation().WithTimeout(kDefaultWaitTimeout)));
  }

  std::unique_ptr<Subprocess> operator_;
};

}  // namespace trimtab::testing

#endif  // TRIMTAB_TEST_CLUSTER_FAULTY_OPERATOR_TEST_H_
