#include "trimtab/client/scoped_read_observer.h"

#include <utility>

namespace trimtab::internal {
namespace {

thread_local const ScopedReadObserver* innermost_read_observer = nullptr;

}  // namespace

ScopedReadObserver::ScopedReadObserver(Listener listener)
    : listener_(std::move(listener)), outer_(std::exchange(innermost_read_observer, this)) {}

ScopedReadObserver::~ScopedReadObserver() { innermost_read_observer = outer_; }

void ScopedReadObserver::Report(const Resource& resource, std::string_view bytes,
                                Encoding encoding) {
  if (innermost_read_observer != nullptr)
    innermost_read_observer->listener_(resource, bytes, encoding);
}

}  // namespace trimtab::internal
