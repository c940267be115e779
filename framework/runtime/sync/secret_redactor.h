#ifndef TRIMTAB_RUNTIME_SYNC_SECRET_REDACTOR_H_
#define TRIMTAB_RUNTIME_SYNC_SECRET_REDACTOR_H_

#include <map>
#include <string>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "trimtab/client/client.h"
#include "trimtab/wire/record.h"

namespace trimtab::runtime_internal {

// Removes from text the values of the Secrets that one sync has read or written: verbatim, in
// base64, escaped, and line by line. Thread-safe.
class SecretRedactor {
 public:
  // Records the values of a Secret that was read. Ignores objects of other kinds.
  void RecordRead(const Resource& resource, const RecordPtr& record);
  void RecordRead(const Resource& resource, std::string_view bytes, Encoding encoding);
  // Records the values of a Secret that was written, even if the write failed.
  void RecordWrite(const Write& write, const absl::StatusOr<Response>& response);

  // Returns `text` with every recorded value replaced.
  std::string RedactError(std::string_view text) const;

  // Redacts text that a handler wrote. Unlike RedactError, it keeps the values of keys such as
  // `host` and `username`.
  std::string RedactMessage(std::string_view text) const;

 private:
  struct Replacement {
    std::string text;
    bool is_for_errors_only = false;
  };

  std::string Redact(std::string_view text, bool is_error) const;
  void AddValues(const Json& secret) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void AddValue(std::string_view key, const std::string& value) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  mutable absl::Mutex mutex_;
  std::vector<RecordPtr> secrets_ ABSL_GUARDED_BY(mutex_);
  // The number of leading `secrets_` whose values are in `replacements_`. The rest are decoded only
  // when there is text to redact.
  mutable size_t decoded_count_ ABSL_GUARDED_BY(mutex_) = 0;
  mutable std::map<std::string, Replacement> replacements_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace trimtab::runtime_internal

#endif  // TRIMTAB_RUNTIME_SYNC_SECRET_REDACTOR_H_
