#include "processor/crash_backoff.h"

#include <algorithm>
#include <cmath>

#include "trimtab/api/text.h"

namespace trimtab::runtime_internal {
namespace {

// The delay grows faster than the kubelet's restart backoff, so that the process runs between
// crashes instead of staying in CrashLoopBackOff.
constexpr absl::Duration kFirstCrashDelay = absl::Seconds(10);
constexpr double kCrashDelayFactor = 6;
constexpr absl::Duration kMaxCrashDelay = absl::Hours(6);

// An object that has changed since its last crash is synced without delay, until more than this
// many of its versions have crashed the process. Without the limit, a continuously updated object
// would never back off.
constexpr int kMaxUndelayedVersionCount = 2;

// When its delay has passed, a key is deferred further while other keys are ready, because it may
// crash the process again. This timeout limits that additional wait.
constexpr absl::Duration kQueueWaitTimeout = absl::Minutes(10);
constexpr absl::Duration kQueuePollInterval = absl::Seconds(1);

// Returns the number of object versions in `records`. Consecutive crashes of one version count
// once.
int CountCrashedVersions(const std::vector<CrashRecord>& records) {
  int version_count = 1;
  for (size_t index = 1; index < records.size(); ++index) {
    const CrashRecord& record = records[index];
    const CrashScope::SyncTarget target{.processor = {},
                                        .key = {},
                                        .uid = record.uid,
                                        .generation = record.generation,
                                        .resource_version = record.resource_version};
    if (!records[index - 1].Matches(target)) ++version_count;
  }
  return version_count;
}

// Returns the delay before `target` is synced. `records` holds the crashes of its key, oldest
// first, and must not be empty.
absl::Duration ComputeCrashDelay(const std::vector<CrashRecord>& records,
                                 const CrashScope::SyncTarget& target) {
  const bool is_unchanged_since_crash = records.back().Matches(target);
  const int backoff_step = is_unchanged_since_crash
                               ? static_cast<int>(records.size())
                               : CountCrashedVersions(records) - kMaxUndelayedVersionCount;
  if (backoff_step <= 0) return absl::ZeroDuration();
  return std::min(kFirstCrashDelay * std::pow(kCrashDelayFactor, backoff_step - 1), kMaxCrashDelay);
}

}  // namespace

CrashBackoff::CrashBackoff(std::shared_ptr<const CrashJournal> journal, std::string processor_name,
                           const WorkQueue& queue)
    : journal_(std::move(journal)), processor_name_(std::move(processor_name)), queue_(queue) {
  if (journal_ == nullptr) return;
  for (const CrashRecord& record : journal_->Read(processor_name_))
    keys_[record.key].records.push_back(record);
  has_keys_ = !keys_.empty();
}

std::optional<CrashBackoff::Deferral> CrashBackoff::DeferIfCrashed(
    const CrashScope::SyncTarget& target) {
  if (!has_keys_) return std::nullopt;
  const absl::MutexLock lock(&mutex_);
  const auto entry = keys_.find(target.key);
  if (entry == keys_.end()) return std::nullopt;
  KeyState& state = entry->second;
  const absl::Time now = queue_.clock().Now();
  const bool is_first = !state.start_time;
  if (is_first) state.start_time = now;
  const absl::Time due_time = *state.start_time + ComputeCrashDelay(state.records, target);
  if (now < due_time) return Deferral{due_time - now, is_first};
  // The first attempt is always deferred, because the keys that should run first may not be in the
  // queue yet.
  if (is_first || (queue_.stats().ready > 0 && now < due_time + kQueueWaitTimeout))
    return Deferral{kQueuePollInterval, is_first};
  return std::nullopt;
}

void CrashBackoff::ClearKey(const std::string& key) {
  if (!has_keys_) return;
  const absl::MutexLock lock(&mutex_);
  if (keys_.erase(key) == 0) return;
  has_keys_ = !keys_.empty();
  journal_->Remove(processor_name_, key);
}

std::string CrashBackoff::DescribeCrashes(std::string_view key) const {
  const absl::MutexLock lock(&mutex_);
  const auto entry = keys_.find(key);
  if (entry == keys_.end()) return "";
  const std::vector<CrashRecord>& records = entry->second.records;
  return StrCat("its sync was running when the process crashed with ", records.back().summary,
                records.size() > 1 ? StrCat(" (", records.size(), " times)") : "");
}

}  // namespace trimtab::runtime_internal
