#include "trimtab/base/crash_handler.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <charconv>
#include <csignal>
#include <cstring>
#include <exception>
#include <tuple>

#include "trimtab/base/log.h"
#include "trimtab/base/stack_trace.h"

namespace trimtab {
namespace {

constexpr size_t kSignalStackBytes = size_t{1} << 20;  // Unused pages take no memory.
constexpr size_t kMaxTerminationMessageBytes = 4096;   // The kubelet keeps only the last 4 KiB.
constexpr unsigned kReportTimeoutSeconds = 10;

// Builds text in a fixed buffer, since the heap may be corrupt. Drops text that doesn't fit.
class ReportBuffer {
 public:
  void Append(std::string_view text) {
    size_ += text.copy(bytes_.data() + size_, bytes_.size() - size_);
  }

  // Appends `text` with each control character replaced by "?", so that a newline in an object key
  // cannot add a line to the report.
  void AppendEscaped(std::string_view text) {
    for (const char byte : text) Append(byte >= 0 && byte < ' ' ? "?" : std::string_view(&byte, 1));
  }

  void AppendNumber(uintptr_t number, int base = 10) {
    std::array<char, 20> digits{};
    Append({digits.data(), std::to_chars(digits.begin(), digits.end(), number, base).ptr});
  }

  std::string_view text() const { return {bytes_.data(), size_}; }

 private:
  std::array<char, 16384> bytes_{};
  size_t size_ = 0;
};

// The state of the crash report. Only the first thread that crashes writes it.
struct CrashState {
  std::atomic<pid_t> thread_id = 0;
  std::atomic<bool> is_report_complete = false;
  int signal = 0;
  ReportBuffer header;
  StackTrace stack;
};

thread_local const std::string* uncaught_exception_message = nullptr;
constinit CrashState crash_state;
std::atomic<const CrashHandlerOptions*> crash_handler_options = nullptr;

void AppendStack(const StackTrace& stack, bool demangle, ReportBuffer& report) {
  constexpr size_t kMaxFunctionBytes = 200;
  for (const uintptr_t address : stack.addresses()) {
    Symbolize(address, demangle, [&](const StackFrame& frame) {
      if (frame.IsCallWrapper()) return;
      report.Append("    at ");
      report.Append(frame.function.substr(0, kMaxFunctionBytes));
      if (!frame.file.empty()) {
        report.Append(" (");
        report.Append(frame.file);
        report.Append(":");
        report.AppendNumber(frame.line);
        report.Append(")");
      }
      report.Append("\n");
    });
  }
}

void UnblockSignal(int signal) {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, signal);
  pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
}

[[noreturn]] void TerminateProcess() {
  std::ignore = std::signal(crash_state.signal, SIG_DFL);
  UnblockSignal(crash_state.signal);
  std::ignore = raise(crash_state.signal);
  // raise() returns if this process is PID 1, which ignores a signal that it sends to itself.
  _exit(128 + crash_state.signal);
}

[[noreturn]] void WriteReportAndTerminate(bool demangle) {
  alarm(kReportTimeoutSeconds);
  ReportBuffer report = crash_state.header;
  AppendStack(crash_state.stack, demangle, report);
  crash_state.is_report_complete = true;
  const std::string_view text = report.text();
  const int file = open(crash_handler_options.load()->termination_message_path.c_str(),
                        O_WRONLY | O_TRUNC | O_CLOEXEC);
  if (file >= 0)
    std::ignore = write(file, text.data(), text.rfind('\n', kMaxTerminationMessageBytes - 1) + 1);
  FlushLog();
  std::ignore = write(STDERR_FILENO, text.data(), text.size());
  TerminateProcess();
}

// Handles a second fault or a timeout while the report is being written. Demangling allocates
// memory, so it can fault or deadlock after heap corruption; this handler then retries with mangled
// names. It terminates the process if the retry fails too, or if writing the finished report to a
// full pipe timed out.
void OnReportFailure(int /*signal*/) {
  static std::atomic<bool> has_failed = false;
  if (has_failed.exchange(true) || crash_state.is_report_complete) TerminateProcess();
  UnblockSignal(SIGALRM);
  WriteReportAndTerminate(/*demangle=*/false);
}

void AppendHeader(std::string_view signal_name, const siginfo_t& info, ReportBuffer& report) {
  report.Append("trimtab: crashed with ");
  report.Append(signal_name);
  if (info.si_code > 0 && (info.si_signo == SIGSEGV || info.si_signo == SIGBUS)) {
    report.Append(" at address 0x");
    report.AppendNumber(reinterpret_cast<uintptr_t>(info.si_addr), 16);
  }
  for (const LogScope* scope = LogScope::GetCurrent(); scope != nullptr; scope = scope->outer()) {
    for (const auto& [name, value] : scope->fields()) {
      report.Append(" ");
      report.Append(name);
      report.Append("=");
      report.AppendEscaped(value);
    }
  }
  if (uncaught_exception_message != nullptr) {
    constexpr size_t kMaxMessageBytes = 1024;
    report.Append("\n  uncaught exception: ");
    const std::string_view message = *uncaught_exception_message;
    report.AppendEscaped(message.substr(0, kMaxMessageBytes));
  }
  report.Append("\n");
}

// Adds the syncs that may have caused the crash to the journal, and lists those of other threads in
// `report`.
void RecordRunningSyncs(std::string_view signal_name, ReportBuffer& report) {
  constexpr int kMaxListedCount = 10;
  const CrashJournal* journal = crash_handler_options.load()->journal.get();
  int listed_count = 0;
  CrashScope::VisitRunningSyncs([&](const CrashScope::SyncTarget& target) {
    if (journal != nullptr) journal->Append(target, signal_name);
    if (LogScope::GetCurrent() != nullptr || ++listed_count > kMaxListedCount) return;
    report.Append("  while another thread synced processor=");
    report.AppendEscaped(target.processor);
    report.Append(" key=");
    report.AppendEscaped(target.key);
    report.Append("\n");
  });
}

// If the thread crashed by calling an address without code, such as a null function pointer, moves
// the program counter in `context` back to the call instruction. The unwinder cannot find the
// caller of such an address.
void SkipInvalidCallTarget(const siginfo_t& info, ucontext_t& context) {
  if (info.si_signo != SIGSEGV || info.si_code <= 0) return;
  const auto fault_address = reinterpret_cast<uintptr_t>(info.si_addr);
#ifdef __x86_64__
  greg_t* registers = context.uc_mcontext.gregs;
  if (static_cast<uintptr_t>(registers[REG_RIP]) != fault_address) return;
  registers[REG_RIP] = *reinterpret_cast<const greg_t*>(registers[REG_RSP]) - 1;
  registers[REG_RSP] += sizeof(greg_t);
#elifdef __aarch64__
  if (context.uc_mcontext.pc == fault_address)
    context.uc_mcontext.pc = context.uc_mcontext.regs[30] - 1;
#endif
}

// The std::terminate handler. It saves the message of the uncaught exception for the crash report,
// and aborts. Unlike the default handler, it doesn't write to standard error, which may be blocked.
[[noreturn]] void OnTerminate() {
  std::string message = "std::terminate was called";
  try {
    if (const std::exception_ptr exception = std::current_exception())
      std::rethrow_exception(exception);
  } catch (const std::exception& error) {
    message = error.what();
  } catch (...) {
    message = "not a std::exception";
  }
  for (const LogScope* scope = LogScope::GetCurrent(); scope != nullptr; scope = scope->outer()) {
    if (scope->redactor()) message = scope->redactor()(message);
  }
  uncaught_exception_message = &message;
  std::abort();
}

void OnFatalSignal(int signal, siginfo_t* info, void* context) {
  if (pid_t first_thread_id = 0;
      !crash_state.thread_id.compare_exchange_strong(first_thread_id, gettid())) {
    if (first_thread_id == gettid()) OnReportFailure(signal);
    // Another thread is writing the report, and will terminate the process.
    while (true) pause();
  }
  crash_state.signal = signal;
  ReportBuffer signal_name;
  signal_name.Append("SIG");
  signal_name.Append(sigabbrev_np(signal));
  AppendHeader(signal_name.text(), *info, crash_state.header);
  RecordRunningSyncs(signal_name.text(), crash_state.header);
  SkipInvalidCallTarget(*info, *static_cast<ucontext_t*>(context));
  std::ignore = std::signal(SIGALRM, OnReportFailure);
  std::ignore = std::signal(SIGPIPE, SIG_IGN);
  alarm(kReportTimeoutSeconds);
  crash_state.stack =
      StackTrace::Capture(/*skip_count=*/2);  // Skips this handler and the signal trampoline.
  WriteReportAndTerminate(/*demangle=*/true);
}

}  // namespace

void InstallCrashHandler(CrashHandlerOptions options) {
  // The current options are never destroyed, since a signal can arrive during exit.
  const std::unique_ptr<const CrashHandlerOptions> previous_options(
      crash_handler_options.exchange(new CrashHandlerOptions(std::move(options))));
  if (previous_options != nullptr) return;
  std::set_terminate(OnTerminate);
  StackTrace::Capture();  // Initializes the unwinder outside a signal handler.
  [[maybe_unused]] static const auto* const main_thread_stack = new AlternateSignalStack;
  for (const int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT}) {
    struct sigaction action = {};
    if (sigaction(signal, nullptr, &action) != 0 || action.sa_handler != SIG_DFL) continue;
    action.sa_sigaction = OnFatalSignal;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER;
    sigaction(signal, &action, nullptr);
  }
}

AlternateSignalStack::AlternateSignalStack() {
  stack_t stack = {};
  if (sigaltstack(nullptr, &stack) != 0 || stack.ss_flags != SS_DISABLE) return;
  void* memory = mmap(nullptr, kSignalStackBytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
  if (memory == MAP_FAILED) return;
  memory_ = memory;
  stack = {.ss_sp = memory_, .ss_flags = 0, .ss_size = kSignalStackBytes};
  sigaltstack(&stack, nullptr);
}

AlternateSignalStack::~AlternateSignalStack() {
  if (memory_ == nullptr) return;
  const stack_t disabled = {.ss_sp = nullptr, .ss_flags = SS_DISABLE, .ss_size = 0};
  sigaltstack(&disabled, nullptr);
  munmap(memory_, kSignalStackBytes);
}

}  // namespace trimtab
