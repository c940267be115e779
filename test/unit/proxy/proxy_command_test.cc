// Tests `trimtab proxy` as a process: its flags and its memory bound.

#include <csignal>
#include <fstream>

#include "proxy_fixture.h"

namespace trimtab::testing::proxy_tests {
namespace {

// Returns the number after the last `label` in `text`, or -1 if `label` is absent.
int64_t ParseNumberAfterLabel(const std::string& text, std::string_view label) {
  const size_t position = text.rfind(label);
  return position == std::string::npos ? -1 : std::stoll(text.substr(position + label.size()));
}

// Sends several times more data than the memory limit through `trimtab proxy`, whose event sink
// runs `sink_script`.
void ExpectBoundedMemoryAndCountedEvents(const Script& sink_script) {
  constexpr int kClientCount = 8;
  constexpr int kRequestCount = 40;
  constexpr int kMaxMemoryMiB = 64 + 2 * 32 + kClientCount / 2;  // The bound in docs/proxy.md.
  const ScriptedServer backend(MakeEchoScript());
  const ScriptedServer sink(sink_script);
  const int port = FindFreePort();
  const int metrics_port = FindFreePort();
  const auto proxy = Must(Subprocess::Start(MakeTrimtabCommand(
      {"proxy", "--bind-address=127.0.0.1", StrCat("--port=", port),
       StrCat("--component-port=", backend.port()), "--log-url=" + sink.url(),
       StrCat("--metrics-bind-address=127.0.0.1:", metrics_port), "--shutdown-timeout=200ms"})));
  ASSERT_TRUE(Eventually([&] { return proxy->err(); }, HasSubstr("proxying")));
  {
    std::array<std::jthread, kClientCount> clients;
    for (std::jthread& client : clients) {
      client = std::jthread([&] {
        const Socket socket(port);
        for (int i = 0; i < kRequestCount; ++i) {
          const std::string body((i % 4 + 1) * 300'000, 'x');
          ASSERT_TRUE(GetHttpBody(SendAndReadResponse(socket, FormatPostRequest(body))) == body);
        }
      });
    }
  }
  constexpr int kEventCount = 2 * kClientCount * kRequestCount;
  EXPECT_TRUE(Eventually(
      [&] { return SendAndReadResponse(Socket(metrics_port), "GET /metrics HTTP/1.1\r\n\r\n"); },
      HasSubstr(StrCat("trimtab_cloudevents_published_total ", kEventCount, "\n"))));
  std::string process_status;
  std::getline(std::ifstream(StrCat("/proc/", proxy->pid(), "/status")), process_status, '\0');
  const int64_t peak_mib = ParseNumberAfterLabel(process_status, "VmHWM:") / 1024;
  EXPECT_THAT(peak_mib, AllOf(Ge(1), ::testing::Le(kSanitized ? INT32_MAX : kMaxMemoryMiB)));
  proxy->Signal(SIGTERM);
  ASSERT_THAT(proxy->Wait(Cancellation().WithTimeout(kDefaultWaitTimeout)), IsOkAnd(0));
  const std::string log = proxy->err();
  EXPECT_EQ(ParseNumberAfterLabel(log, " delivered=") + ParseNumberAfterLabel(log, " dropped="),
            kEventCount)
      << log;
  LogInfo("peak proxy memory", {{"MiB", StrCat(peak_mib)},
                                {"delivered", StrCat(ParseNumberAfterLabel(log, " delivered="))}});
}

Script MakeUnboundedResponseScript(const std::string& response_prefix) {
  return [response_prefix](const Socket& socket) {
    socket.ReadMessage();
    socket.Send(response_prefix);
    for (const std::string filler(1 << 16, '1'); socket.Send(filler);) continue;
  };
}

TEST(ProxyCommandTest, StalledSinkKeepsTrafficFlowingAndMemoryBounded) {
  ExpectBoundedMemoryAndCountedEvents(&Socket::Stall);
}

TEST(ProxyCommandTest, UnboundedSinkResponseKeepsMemoryBounded) {
  ExpectBoundedMemoryAndCountedEvents(MakeUnboundedResponseScript("HTTP/1.1 200 OK\r\n\r\n"));
  ExpectBoundedMemoryAndCountedEvents(MakeUnboundedResponseScript("HTTP/1.1 200 OK\r\nEndless: "));
  ExpectBoundedMemoryAndCountedEvents(MakeUnboundedResponseScript(
      StrCat("HTTP/1.1 200 OK\r\n", kChunkedHeaderEnd, "7ffffff0\r\n")));
}

TEST(ProxyCommandTest, InvalidFlagIsUsageError) {
  for (const char* flag : {"--log-mode=some", "--log-url=sink", "--workers=0", "--port=70000",
                           "--service=a.b", "--log-body-limit=-1", "--silence-timeout=1"}) {
    const CommandResult result = RunTrimtabCommand({"proxy", "--bind-address=127.0.0.1", flag});
    EXPECT_EQ(result.exit_status, 2) << flag;
    EXPECT_THAT(result.err, HasSubstr(std::string(flag, std::strchr(flag, '='))));
  }
}

}  // namespace
}  // namespace trimtab::testing::proxy_tests
