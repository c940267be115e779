#include "history/write_recorder.h"

#include "processor/sources.h"
#include "trimtab/client/errors.h"

namespace trimtab::runtime_internal {

void WriteRecorder::RecordWrite(const Write& write, std::string_view cluster,
                                const absl::StatusOr<Response>& response) {
  WriteRecord record{response.ok() ? WriteRecord::Outcome::kWritten : WriteRecord::Outcome::kFailed,
                     write.verb, DescribeObject(write.resource, write.key.ToString(), cluster),
                     write.subresource};
  if (!response.ok()) {
    record.reason = ReasonOf(response.status());
    if (record.reason.empty()) record.reason = absl::StatusCodeToString(response.status().code());
  }
  const absl::MutexLock lock(&mutex_);
  writes_.push_back(std::move(record));
}

void WriteRecorder::RecordSkippedWrite(std::string object, std::string subresource) {
  const absl::MutexLock lock(&mutex_);
  writes_.push_back({WriteRecord::Outcome::kSkipped, Write::Verb::kPatch, std::move(object),
                     std::move(subresource)});
}

std::vector<WriteRecord> WriteRecorder::ExtractWrites() {
  const absl::MutexLock lock(&mutex_);
  return std::move(writes_);
}

}  // namespace trimtab::runtime_internal
