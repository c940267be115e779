// Reports a fatal signal with the log fields and the stack of the thread that received it.

#ifndef TRIMTAB_BASE_CRASH_HANDLER_H_
#define TRIMTAB_BASE_CRASH_HANDLER_H_

#include <memory>
#include <string>

#include "trimtab/base/crash_journal.h"

namespace trimtab {

// The destinations of a crash report other than standard error.
struct CrashHandlerOptions {
  // The file that receives the first 4 KiB of the report, if it exists.
  std::string termination_message_path = "/dev/termination-log";

  // If set, this journal records the syncs that were running at the crash.
  std::shared_ptr<const CrashJournal> journal{};
};

// Handles SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP and SIGABRT, except those that already have a
// handler, such as a sanitizer's. The report goes to standard error, and the signal then ends the
// process. A second call replaces the options. Call it only from main(), never from a library.
void InstallCrashHandler(CrashHandlerOptions options = {});

// Gives this thread an alternate signal stack for its lifetime, unless it has one, so that a stack
// overflow can be reported.
class AlternateSignalStack {
 public:
  AlternateSignalStack();
  AlternateSignalStack(const AlternateSignalStack&) = delete;
  AlternateSignalStack& operator=(const AlternateSignalStack&) = delete;
  ~AlternateSignalStack();

 private:
  void* memory_ = nullptr;
};

}  // namespace trimtab

#endif  // TRIMTAB_BASE_CRASH_HANDLER_H_
