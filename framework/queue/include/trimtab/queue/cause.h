#ifndef TRIMTAB_QUEUE_CAUSE_H_
#define TRIMTAB_QUEUE_CAUSE_H_

#include <cstdint>
#include <string>

namespace trimtab {

// Why a key was enqueued. It determines the key's priority and appears in diagnostics; handlers
// should not branch on it.
struct Cause {
  enum class Kind : uint8_t {
    // High priority: an object or an external source changed.
    kExternal,
    kCreated,
    kUpdated,
    kDeleted,
    // Background priority.
    kStartup,
    kResync,
    kTimer,
    kRetry,
  };

  // Returns whether the cause has high priority.
  bool fresh() const { return kind < Kind::kStartup; }

  // Returns a description such as "updated Deployment default/web".
  std::string ToString() const;

  Kind kind = Kind::kExternal;
  std::string source{};  // The changed object, if it is not the key's own object.
};

}  // namespace trimtab

#endif  // TRIMTAB_QUEUE_CAUSE_H_
