#ifndef TRIMTAB_RUNTIME_HISTORY_LAST_ERRORS_H_
#define TRIMTAB_RUNTIME_HISTORY_LAST_ERRORS_H_

#include <atomic>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "history/history.h"

namespace trimtab::runtime_internal {

// The error of each key whose last sync failed. Unlike History it evicts nothing, so its size is
// proportional to the number of failing keys. Thread-safe.
class LastErrors {
 public:
  struct Entry {
    std::string message{};
    // The start time of the sync, on the queue's clock.
    absl::Time time{};
    bool is_terminal = false;
  };

  // Stores the error of `sync` if it failed, and otherwise removes the entry of `key`.
  void RecordSync(const std::string& key, const SyncRecord& sync);
  void Remove(const std::string& key);

  std::optional<Entry> Find(const std::string& key) const;
  // Returns the first `max_count` entries in key order.
  std::vector<std::pair<std::string, Entry>> List(size_t max_count) const;
  size_t size() const { return size_; }

 private:
  // Mirrors `entries_.size()`, so that a successful sync takes no lock while no key is failing.
  std::atomic<size_t> size_ = 0;
  mutable absl::Mutex mutex_;
  std::map<std::string, Entry> entries_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace trimtab::runtime_internal

#endif  // TRIMTAB_RUNTIME_HISTORY_LAST_ERRORS_H_
