#ifndef TRIMTAB_RUNTIME_HISTORY_WRITE_RECORDER_H_
#define TRIMTAB_RUNTIME_HISTORY_WRITE_RECORDER_H_

#include <string>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "trimtab/client/client.h"

namespace trimtab::runtime_internal {

// One write that a sync sent or skipped.
struct WriteRecord {
  enum class Outcome : uint8_t { kWritten, kSkipped, kFailed };

  Outcome outcome{};
  Write::Verb verb{};
  // The written object, as DescribeObject returns it.
  std::string object{};
  std::string subresource{};
  // The Kubernetes status reason of a failed write, such as "Conflict". The error message is not
  // stored, because it can quote the object's contents.
  std::string reason{};
};

// Records the writes of one sync. Thread-safe, since a handler may use its client on other threads.
class WriteRecorder {
 public:
  void RecordWrite(const Write& write, std::string_view cluster,
                   const absl::StatusOr<Response>& response);
  // Records a write that was not sent because it would have changed nothing.
  void RecordSkippedWrite(std::string object, std::string subresource = "");

  // Removes and returns the recorded writes.
  std::vector<WriteRecord> ExtractWrites();

 private:
  mutable absl::Mutex mutex_;
  std::vector<WriteRecord> writes_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace trimtab::runtime_internal

#endif  // TRIMTAB_RUNTIME_HISTORY_WRITE_RECORDER_H_
