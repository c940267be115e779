#include "trimtab/base/signals.h"

#include <chrono>
#include <csignal>
#include <cstdlib>
#include <thread>

namespace trimtab {

std::stop_token StopOnSignal() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) sigaddset(&signals, signal);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  const std::stop_source source;
  std::thread([signals, source] {
    int signal = 0;
    sigwait(&signals, &signal);
    source.request_stop();
    // Ignore duplicates for a second: a supervisor may signal both the process and its process
    // group.
    const auto duplicate_deadline = std::chrono::steady_clock::now() + std::chrono::seconds(1);
    while (std::chrono::steady_clock::now() < duplicate_deadline) sigwait(&signals, &signal);
    std::_Exit(1);
  }).detach();
  return source.get_token();
}

}  // namespace trimtab
