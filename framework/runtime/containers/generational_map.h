#ifndef TRIMTAB_RUNTIME_CONTAINERS_GENERATIONAL_MAP_H_
#define TRIMTAB_RUNTIME_CONTAINERS_GENERATIONAL_MAP_H_

#include <cstddef>
#include <utility>

#include "absl/container/flat_hash_map.h"

namespace trimtab::runtime_internal {

// A map, keyed by hash, whose entries expire in bulk. Put writes to the current generation, and Get
// reads the current and the previous generation. An entry is therefore removed by the second call
// of StartGeneration after its last Put. Not thread-safe.
template <class Value>
class GenerationalMap {
 public:
  // Returns a value-initialized Value if `hash` is absent.
  Value Get(size_t hash) const {
    for (const Entries* entries : {&current_, &previous_}) {
      if (const auto entry = entries->find(hash); entry != entries->end()) return entry->second;
    }
    return {};
  }

  void Put(size_t hash, Value value) { current_[hash] = std::move(value); }
  void StartGeneration() { previous_ = std::exchange(current_, {}); }
  size_t current_generation_size() const { return current_.size(); }

 private:
  using Entries = absl::flat_hash_map<size_t, Value>;

  Entries current_;
  Entries previous_;
};

}  // namespace trimtab::runtime_internal

#endif  // TRIMTAB_RUNTIME_CONTAINERS_GENERATIONAL_MAP_H_
