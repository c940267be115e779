// Runs child processes, without a shell.

#ifndef TRIMTAB_BASE_SUBPROCESS_H_
#define TRIMTAB_BASE_SUBPROCESS_H_

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "trimtab/base/cancellation.h"

namespace trimtab {

// A program to run, with its environment and standard streams.
struct Command {
  enum class Stream : uint8_t { kCapture, kInherit };

  std::vector<std::string> argv{};           // argv[0] is looked up on PATH.
  std::map<std::string, std::string> env{};  // Added to the parent's environment.
  bool inherit_stdin = false;                // If false, stdin is /dev/null.
  Stream out = Stream::kCapture;
  Stream err = Stream::kCapture;
  bool own_process_group = false;  // If true, the child doesn't receive a terminal's Ctrl-C.
};

// A child process. The destructor kills it if it is still running. Not thread-safe.
class Subprocess {
 public:
  static absl::StatusOr<std::unique_ptr<Subprocess>> Start(const Command& command);

  Subprocess(const Subprocess&) = delete;
  Subprocess& operator=(const Subprocess&) = delete;
  ~Subprocess();

  int pid() const { return pid_; }
  void Signal(int signal);

  // Returns the exit status, or 128 plus the number of the terminating signal. Doesn't block, and
  // returns nullopt while the process is running.
  std::optional<int> Poll();
  // Blocks until the process exits, and returns the same value as Poll.
  absl::StatusOr<int> Wait(const Cancellation& cancellation = {});

  // out() and err() return the output captured so far from stdout and stderr.
  std::string out() const;
  std::string err() const;

 private:
  Subprocess() = default;

  int pid_ = -1;
  int out_fd_ = -1;
  int err_fd_ = -1;
  std::optional<int> exit_status_;
};

// The exit status, stdout and stderr of a process that has exited.
struct CommandResult {
  int exit_status = 0;
  std::string out;
  std::string err;
};

// Runs `command` until it exits. Fails only if it cannot start or `cancellation` is cancelled.
absl::StatusOr<CommandResult> RunCommand(const Command& command,
                                         const Cancellation& cancellation = {});

}  // namespace trimtab

#endif  // TRIMTAB_BASE_SUBPROCESS_H_
