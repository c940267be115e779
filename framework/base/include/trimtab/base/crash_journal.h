// Records which syncs crashed a process, for the next process on the same machine or in the same
// pod. The records are a POSIX shared memory object, which outlives a container and needs no
// volume. Records of another build of the program or its plugins are ignored.

#ifndef TRIMTAB_BASE_CRASH_JOURNAL_H_
#define TRIMTAB_BASE_CRASH_JOURNAL_H_

#include <atomic>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"

namespace trimtab {

// Identifies the object version that this thread syncs, for the lifetime of the scope. The strings
// that `target` refers to must outlive the scope.
class CrashScope {
 public:
  // The processor and the object version of one sync.
  struct SyncTarget {
    std::string_view processor;
    std::string_view key;
    std::string_view uid;
    int64_t generation = 0;
    std::string_view resource_version;
  };

  explicit CrashScope(const SyncTarget& target);
  CrashScope(const CrashScope&) = delete;
  CrashScope& operator=(const CrashScope&) = delete;
  ~CrashScope();

  // Calls `visit` with this thread's target. If this thread has no scope, any sync may have started
  // it, so `visit` is called with the targets of all threads. Call it only from a crash handler:
  // afterwards, every scope's destructor blocks forever. Async-signal-safe.
  static void VisitRunningSyncs(absl::FunctionRef<void(const SyncTarget&)> visit);

 private:
  const SyncTarget target_;
  const SyncTarget* const outer_;
  std::atomic<const SyncTarget*>* slot_ = nullptr;
};

// A sync that was running when a process crashed.
struct CrashRecord {
  // Whether `target` is the version that crashed. Kinds without a generation are compared by
  // resourceVersion.
  bool Matches(const CrashScope::SyncTarget& target) const;

  std::string processor{};
  std::string key{};
  std::string uid{};
  int64_t generation = 0;
  std::string resource_version{};
  std::string summary{};  // The cause of the crash, such as "SIGSEGV".
};

// Stores CrashRecords in shared memory. Thread-safe.
class CrashJournal {
 public:
  // Processes of one user with the same `identity` share the records. Construct the journal after
  // the plugins are loaded, because its build ID covers the loaded libraries. Nothing is stored
  // until a crash.
  explicit CrashJournal(std::string_view identity);

  // Returns the processor's records, oldest first.
  std::vector<CrashRecord> Read(std::string_view processor) const;

  // Adds a record for `target`. Async-signal-safe.
  void Append(const CrashScope::SyncTarget& target, std::string_view summary) const;

  // Removes the records of `key` for `processor`.
  void Remove(std::string_view processor, std::string_view key) const;

 private:
  int OpenFile(int flags) const;
  std::vector<CrashRecord> ReadAll() const;

  const std::string shared_memory_name_;
  const std::string build_id_;
};

}  // namespace trimtab

#endif  // TRIMTAB_BASE_CRASH_JOURNAL_H_
