#ifndef TRIMTAB_RUNTIME_PROCESSOR_HANDLER_STATES_H_
#define TRIMTAB_RUNTIME_PROCESSOR_HANDLER_STATES_H_

#include <map>
#include <memory>
#include <typeindex>

#include "absl/synchronization/mutex.h"

namespace trimtab::runtime_internal {

// The instances that Context::State returns, one for each type. Thread-safe.
class HandlerStates {
 public:
  // Returns the instance of `type`, which `factory` creates on the first call. The instance lives
  // as long as this object.
  void* GetOrCreate(std::type_index type, std::shared_ptr<void> (*factory)()) {
    const absl::MutexLock lock(&mutex_);
    std::shared_ptr<void>& state = states_[type];
    if (state == nullptr) state = factory();
    return state.get();
  }

 private:
  absl::Mutex mutex_;
  std::map<std::type_index, std::shared_ptr<void>> states_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace trimtab::runtime_internal

#endif  // TRIMTAB_RUNTIME_PROCESSOR_HANDLER_STATES_H_
