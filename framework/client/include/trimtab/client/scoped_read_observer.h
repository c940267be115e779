#ifndef TRIMTAB_CLIENT_SCOPED_READ_OBSERVER_H_
#define TRIMTAB_CLIENT_SCOPED_READ_OBSERVER_H_

#include <functional>

#include "trimtab/api/resource.h"

namespace trimtab::internal {

// During its lifetime, observes the reads that this thread makes through clients without a
// ReadObserver.
class ScopedReadObserver {
 public:
  using Listener = std::function<void(const Resource&, std::string_view bytes, Encoding)>;

  explicit ScopedReadObserver(Listener listener);
  ScopedReadObserver(const ScopedReadObserver&) = delete;
  ~ScopedReadObserver();

  // Passes a read to this thread's innermost observer, if there is one.
  static void Report(const Resource& resource, std::string_view bytes, Encoding encoding);

 private:
  const Listener listener_;
  const ScopedReadObserver* const outer_;
};

}  // namespace trimtab::internal

#endif  // TRIMTAB_CLIENT_SCOPED_READ_OBSERVER_H_
