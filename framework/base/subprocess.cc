#include "trimtab/base/subprocess.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "absl/cleanup/cleanup.h"
#include "trimtab/api/files.h"
#include "trimtab/api/status.h"
#include "trimtab/api/text.h"
#include "trimtab/base/backoff.h"

namespace trimtab {
namespace {

std::vector<std::string> BuildEnvironment(const std::map<std::string, std::string>& overrides) {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string text = *entry;
    if (!overrides.contains(text.substr(0, text.find('=')))) entries.push_back(text);
  }
  for (const auto& [name, value] : overrides) entries.push_back(StrCat(name, "=", value));
  return entries;
}

std::vector<char*> MakeNullTerminatedArray(std::vector<std::string>& strings) {
  std::vector<char*> pointers(strings.size() + 1);
  for (size_t i = 0; i < strings.size(); ++i) pointers[i] = strings[i].data();
  return pointers;
}

// Redirects `target_fd` to a memfd and returns it, or returns -1 if `stream` is not captured.
// Unlike a pipe, a memfd never blocks the child, so it needs no reader thread.
int CaptureStream(Command::Stream stream, int target_fd, posix_spawn_file_actions_t& actions) {
  if (stream != Command::Stream::kCapture) return -1;
  const int fd = memfd_create("output", MFD_CLOEXEC);
  posix_spawn_file_actions_adddup2(&actions, fd, target_fd);
  return fd;
}

std::string ReadCapturedOutput(int fd) {
  return ReadFile(StrCat("/proc/self/fd/", fd)).value_or("");
}

}  // namespace

absl::StatusOr<std::unique_ptr<Subprocess>> Subprocess::Start(const Command& command) {
  if (command.argv.empty()) return absl::InvalidArgumentError("Command.argv must not be empty");
  posix_spawn_file_actions_t actions;
  posix_spawnattr_t attributes;
  posix_spawn_file_actions_init(&actions);
  posix_spawnattr_init(&attributes);
  const absl::Cleanup cleanup = [&] {
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
  };

  std::unique_ptr<Subprocess> process(new Subprocess());
  if (!command.inherit_stdin) {
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  }
  process->out_fd_ = CaptureStream(command.out, STDOUT_FILENO, actions);
  process->err_fd_ = CaptureStream(command.err, STDERR_FILENO, actions);
  posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
  sigset_t empty_mask;
  sigemptyset(&empty_mask);
  posix_spawnattr_setsigmask(&attributes, &empty_mask);
  posix_spawnattr_setflags(
      &attributes,
      POSIX_SPAWN_SETSIGMASK | (command.own_process_group ? POSIX_SPAWN_SETPGROUP : 0));

  std::vector<std::string> argv = command.argv;
  std::vector<std::string> environment = BuildEnvironment(command.env);
  if (const int error = posix_spawnp(&process->pid_, argv[0].c_str(), &actions, &attributes,
                                     MakeNullTerminatedArray(argv).data(),
                                     MakeNullTerminatedArray(environment).data())) {
    process->exit_status_ = 127;  // No child exists, so the destructor must not signal or wait.
    return absl::ErrnoToStatus(error, StrCat("cannot run ", argv[0]));
  }
  return process;
}

Subprocess::~Subprocess() {
  Signal(SIGKILL);
  Wait().IgnoreError();
  for (const int fd : {out_fd_, err_fd_}) {
    if (fd >= 0) close(fd);
  }
}

void Subprocess::Signal(int signal) {
  if (!Poll()) kill(pid_, signal);
}

std::optional<int> Subprocess::Poll() {
  int status = 0;
  // waitpid fails if the application has reaped the child, which also means that the child has
  // exited.
  if (!exit_status_ && waitpid(pid_, &status, WNOHANG) != 0) {
    exit_status_ = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
  }
  return exit_status_;
}

absl::StatusOr<int> Subprocess::Wait(const Cancellation& cancellation) {
  for (int poll_count = 0;; ++poll_count) {
    if (const std::optional<int> status = Poll()) return *status;
    TRIMTAB_RETURN_IF_ERROR(cancellation.Sleep(
        ComputeExponentialBackoff(absl::Milliseconds(1), absl::Milliseconds(20), poll_count)));
  }
}

std::string Subprocess::out() const { return ReadCapturedOutput(out_fd_); }
std::string Subprocess::err() const { return ReadCapturedOutput(err_fd_); }

absl::StatusOr<CommandResult> RunCommand(const Command& command, const Cancellation& cancellation) {
  TRIMTAB_ASSIGN_OR_RETURN(const std::unique_ptr<Subprocess> process, Subprocess::Start(command));
  const absl::StatusOr<int> status = process->Wait(cancellation);
  if (!status.ok()) return Annotate(status.status(), StrCat("waiting for ", command.argv[0]));
  return CommandResult{*status, process->out(), process->err()};
}

}  // namespace trimtab
