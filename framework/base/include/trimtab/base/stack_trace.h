// Call stacks, with function names from symbol tables and lines from debug information.
//
//   LogError("unexpected state", {{"stack", StackTrace::Capture().ToString()}});

#ifndef TRIMTAB_BASE_STACK_TRACE_H_
#define TRIMTAB_BASE_STACK_TRACE_H_

#include <sys/types.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <typeinfo>

#include "absl/functional/function_ref.h"

namespace trimtab {

// One function call in a stack trace.
struct StackFrame {
  // Whether the function only forwards a call for std::function or std::invoke.
  bool IsCallWrapper() const;

  // The function's name, or the path of the executable or library if it has no symbol for the
  // address.
  std::string_view function;
  std::string_view file;  // Empty without debug information.
  int line = 0;
};

// Calls `visit` for the function at `address`, and then for each function that it is inlined into.
// Allocates no heap memory unless `demangle` is set.
void Symbolize(uintptr_t address, bool demangle, absl::FunctionRef<void(const StackFrame&)> visit);

// The code addresses of a call stack. Symbols are resolved only when it is formatted.
class StackTrace {
 public:
  // Returns the caller's stack without its innermost `skip_count` frames. Async-signal-safe.
  static StackTrace Capture(int skip_count = 0);

  // Returns the stack of another live thread of this process, by its kernel thread ID. The result
  // is empty without EnableThreadStackCapture, or if the thread doesn't respond within a second.
  static StackTrace CaptureThread(pid_t thread_id);

  // Returns the stack from which the exception being handled was thrown. The result is empty
  // unless RecordThrow was called for it, as the `trimtab` command does.
  static StackTrace GetThrowSite();
  // Saves the current stack for GetThrowSite. Call it from a wrapper of __cxa_throw.
  static void RecordThrow(const void* exception, const std::type_info* type);

  // Returns the frames' addresses, innermost first.
  std::span<const uintptr_t> addresses() const { return {addresses_.data(), size_}; }

  // Returns "function (file:line)" for each frame except those for which IsCallWrapper is true,
  // innermost first, joined by " <- ".
  std::string ToString() const;

 private:
  static constexpr size_t kMaxFrameCount = 48;

  std::array<uintptr_t, kMaxFrameCount> addresses_{};
  size_t size_ = 0;
};

// Installs a handler of SIGRTMIN + 1 for StackTrace::CaptureThread. Call it only from main().
void EnableThreadStackCapture();

}  // namespace trimtab

#endif  // TRIMTAB_BASE_STACK_TRACE_H_
