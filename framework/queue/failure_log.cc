#include "failure_log.h"

#include <algorithm>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "trimtab/api/text.h"
#include "trimtab/base/log.h"
#include "trimtab/queue/workers.h"

namespace trimtab::queue_internal {
namespace {

constexpr uint64_t kInitialLineCount = 5;  // A group's first failures are all logged.
constexpr absl::Duration kSummaryInterval = absl::Seconds(30);
// A group's counters reset after this long without a failure. It exceeds kMaxBackoff, so a key that
// keeps failing never resets them.
constexpr absl::Duration kGroupIdleTimeout = absl::Minutes(20);
constexpr size_t kMaxGroupCount = 256;
constexpr size_t kMaxPatternBytes = 256;

// Removes the words of `message` that are part of `key`, or that contain a digit.
std::string MakeErrorPattern(absl::string_view message, std::string_view key) {
  const absl::ByAnyChar separators(" \"'/:,.-_()[]");
  const std::vector<absl::string_view> key_words =
      absl::StrSplit(ToAbslStringView(key), separators);
  std::string pattern;
  for (const absl::string_view word : absl::StrSplit(message, separators, absl::SkipEmpty())) {
    if (!std::ranges::contains(key_words, word) && std::ranges::none_of(word, absl::ascii_isdigit))
      absl::StrAppend(&pattern, word.substr(0, kMaxPatternBytes), " ");
    if (pattern.size() >= kMaxPatternBytes) break;
  }
  return pattern;
}

}  // namespace

FailureLog::~FailureLog() {
  uint64_t suppressed_count = evicted_suppressed_count_;
  for (const auto& [pattern, group] : groups_) suppressed_count += group.suppressed_count;
  if (suppressed_count == 0) return;
  LogWarning("more syncs failed than were logged",
             {{"suppressed", StrCat(suppressed_count)}, {"processor", processor_name_}});
}

void FailureLog::LogFailure(const Work& work, const absl::Status& error) {
  const std::optional<uint64_t> suppressed_count =
      IsQuiet(error) ? std::nullopt
                     : CountFailure(MakeErrorPattern(error.message(), work.key()), work.started());
  const std::string count_text = StrCat(suppressed_count.value_or(0));
  const std::string stack = GetExceptionStack(error);
  std::vector<LogField> fields;
  if (suppressed_count > 0U) fields.push_back({"suppressed", count_text});
  if (!stack.empty()) fields.push_back({"stack", stack});
  const LogScope scope(fields);
  Log(suppressed_count ? Severity::kError : Severity::kDebug,
      StrCat(IsTerminal(error) ? "sync failed, and waits for a change: " : "sync failed: ",
             error.message()),
      {{"cause", work.cause().ToString()}});
}

std::optional<uint64_t> FailureLog::CountFailure(const std::string& pattern, absl::Time now) {
  const absl::MutexLock lock(&mutex_);
  if (groups_.size() == kMaxGroupCount && !groups_.contains(pattern)) {
    const auto oldest = std::ranges::min_element(
        groups_, {}, [](const auto& entry) { return entry.second.last_failure_time; });
    evicted_suppressed_count_ += oldest->second.suppressed_count;
    groups_.erase(oldest);
  }
  Group& group = groups_[pattern];
  if (now - group.last_failure_time > kGroupIdleTimeout)
    group = {.suppressed_count = group.suppressed_count};
  group.last_failure_time = now;
  // Log the 10th, 100th, 1000th failure and so on, so that the size of a burst is visible even if
  // no later failure reports the suppressed count.
  const bool is_power_of_ten = ++group.failure_count == group.next_reported_count;
  if (is_power_of_ten) group.next_reported_count *= 10;
  const bool is_due = group.failure_count <= kInitialLineCount || is_power_of_ten ||
                      now - group.last_line_time >= kSummaryInterval;
  if (!is_due || !line_rate_limiter_.TryTake(now)) {
    ++group.suppressed_count;
    return std::nullopt;
  }
  group.last_line_time = now;
  return std::exchange(group.suppressed_count, 0) + std::exchange(evicted_suppressed_count_, 0);
}

}  // namespace trimtab::queue_internal
