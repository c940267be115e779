#include "trimtab/base/stack_trace.h"

#include <backtrace.h>
#include <cxxabi.h>
#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <exception>
#include <memory>

#include "absl/synchronization/mutex.h"
#include "absl/time/clock.h"
#include "trimtab/api/text.h"

namespace trimtab {
namespace {

void IgnoreBacktraceError(void* /*data*/, const char* /*message*/, int /*error_number*/) {}

// Returns libbacktrace's shared state, which reads no file until the first call to Symbolize.
backtrace_state* GetBacktraceState() {
  static backtrace_state* const state =
      backtrace_create_state(nullptr, /*threaded=*/1, IgnoreBacktraceError, nullptr);
  return state;
}

// Returns the symbol at `address`, or the module's path if the module is stripped.
const char* FindSymbolName(uintptr_t address) {
  const char* name = nullptr;
  backtrace_syminfo(
      GetBacktraceState(), address,
      [](void* data, uintptr_t, const char* symbol, uintptr_t, uintptr_t) {
        *static_cast<const char**>(data) = symbol;
      },
      IgnoreBacktraceError, static_cast<void*>(&name));
  if (name != nullptr) return name;
  Dl_info module{};
  return dladdr(reinterpret_cast<void*>(address), &module) != 0 ? module.dli_fname : "(unknown)";
}

struct ThrowRecord {
  const void* exception = nullptr;
  const std::type_info* type = nullptr;
  StackTrace stack;
};

// This thread's latest throws, newest first. It keeps several because a catch block can handle
// other exceptions before it rethrows.
thread_local std::array<ThrowRecord, 4> recent_throws;

// A request from CaptureThread for the stack of the thread `thread_id`. The signal handler writes
// `stack` only if it atomically resets `thread_id` to zero. CaptureThread resets it on a timeout,
// so a signal that arrives later writes nothing.
struct CaptureRequest {
  std::atomic<pid_t> thread_id = 0;
  std::atomic<bool> is_complete = false;
  StackTrace stack;
};

CaptureRequest capture_request;
std::atomic<bool> is_thread_capture_enabled = false;

int GetCaptureSignal() { return SIGRTMIN + 1; }

void OnCaptureSignal(int /*signal*/) {
  const int saved_errno = errno;
  if (pid_t expected = gettid(); capture_request.thread_id.compare_exchange_strong(expected, 0)) {
    capture_request.stack =
        StackTrace::Capture(/*skip_count=*/2);  // Skips this handler and the signal trampoline.
    capture_request.is_complete = true;
  }
  errno = saved_errno;
}

}  // namespace

bool StackFrame::IsCallWrapper() const {
  return file.ends_with("/bits/invoke.h") || file.ends_with("/bits/std_function.h") ||
         function.starts_with("std::_Function_handler<");
}

void Symbolize(uintptr_t address, bool demangle, absl::FunctionRef<void(const StackFrame&)> visit) {
  int frame_count = 0;
  auto visit_frame = [&](const char* file, int line, const char* function) {
    if (function == nullptr) function = FindSymbolName(address);
    const bool is_mangled = std::string_view(function).starts_with("_Z");
    const std::unique_ptr<char, decltype(&std::free)> demangled_name(
        demangle && is_mangled ? abi::__cxa_demangle(function, nullptr, nullptr, nullptr) : nullptr,
        std::free);
    visit({demangled_name != nullptr ? demangled_name.get() : function, file != nullptr ? file : "",
           line});
    ++frame_count;
  };
  backtrace_pcinfo(
      GetBacktraceState(), address,
      [](void* data, uintptr_t, const char* file, int line, const char* function) {
        (*static_cast<decltype(visit_frame)*>(data))(file, line, function);
        return 0;
      },
      IgnoreBacktraceError, &visit_frame);
  if (frame_count == 0) visit_frame(nullptr, 0, nullptr);
}

[[gnu::noinline]] StackTrace StackTrace::Capture(int skip_count) {
  StackTrace stack;
  backtrace_simple(
      GetBacktraceState(), skip_count + 1,
      [](void* data, uintptr_t address) {
        auto& result = *static_cast<StackTrace*>(data);
        if (address == UINTPTR_MAX) return 1;  // The end of the stack.
        result.addresses_[result.size_++] = address;
        return result.size_ == result.addresses_.size() ? 1 : 0;
      },
      IgnoreBacktraceError, &stack);
  return stack;
}

StackTrace StackTrace::CaptureThread(pid_t thread_id) {
  if (!is_thread_capture_enabled) return {};
  static absl::Mutex mutex(absl::kConstInit);
  const absl::MutexLock lock(&mutex);
  capture_request.is_complete = false;
  capture_request.thread_id = thread_id;
  tgkill(getpid(), thread_id, GetCaptureSignal());
  constexpr int kMaxPollCount = 1000;
  for (int poll_count = 0; !capture_request.is_complete; ++poll_count) {
    if (poll_count == kMaxPollCount && capture_request.thread_id.exchange(0) != 0) return {};
    absl::SleepFor(absl::Milliseconds(1));
  }
  return capture_request.stack;
}

[[gnu::noinline]] void StackTrace::RecordThrow(const void* exception, const std::type_info* type) {
  std::shift_right(recent_throws.begin(), recent_throws.end(), 1);
  recent_throws[0] = {exception, type,
                      Capture(/*skip_count=*/2)};  // Skips this function and __cxa_throw.
}

// Searches only this thread's `recent_throws`, so the result is empty for an exception that another
// thread threw first.
StackTrace StackTrace::GetThrowSite() {
  const std::type_info* type = abi::__cxa_current_exception_type();
  if (type == nullptr) return {};
  const void* exception = nullptr;  // Stays null unless it is a std::exception.
  try {
    throw;
  } catch (const std::exception& error) {
    exception = dynamic_cast<const void*>(&error);
  } catch (...) {  // NOLINT(bugprone-empty-catch)
  }
  for (const ThrowRecord& record : recent_throws) {
    if (record.type == type && (exception == nullptr || record.exception == exception))
      return record.stack;
  }
  return {};
}

std::string StackTrace::ToString() const {
  constexpr size_t kMaxFunctionBytes = 160;
  std::string text;
  for (const uintptr_t address : addresses()) {
    Symbolize(address, /*demangle=*/true, [&](const StackFrame& frame) {
      if (frame.IsCallWrapper()) return;
      text += StrCat(text.empty() ? "" : " <- ", frame.function.substr(0, kMaxFunctionBytes));
      if (!frame.file.empty())
        text += StrCat(" (", frame.file.substr(frame.file.rfind('/') + 1), ":", frame.line, ")");
    });
  }
  return text;
}

void EnableThreadStackCapture() {
  StackTrace::Capture();  // Initializes the unwinder outside a signal handler.
  struct sigaction action = {};
  action.sa_handler = OnCaptureSignal;
  action.sa_flags = SA_RESTART;
  sigaction(GetCaptureSignal(), &action, nullptr);
  is_thread_capture_enabled = true;
}

}  // namespace trimtab
