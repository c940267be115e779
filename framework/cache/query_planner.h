#ifndef TRIMTAB_CACHE_QUERY_PLANNER_H_
#define TRIMTAB_CACHE_QUERY_PLANNER_H_

#include <map>
#include <string>
#include <vector>

#include "store_index.h"

namespace trimtab::cache_internal {

// Executes a Query with the most selective index. Each index is built on first use, so a store has
// no index that its queries don't need. Thread-safe.
class QueryPlanner {
 public:
  explicit QueryPlanner(Store& store) : store_(store) {}

  // Appends the records that match `query` to `records`.
  void Run(const Query& query, std::vector<RecordPtr>& records);

 private:
  // Returns a superset of the records that match `query`.
  std::vector<RecordPtr> FindCandidates(const Query& query);
  StoreIndex& GetOrCreateIndex(const std::string& name, const Informer::IndexFunction& function);

  Store& store_;
  absl::Mutex mutex_;
  std::map<std::string, StoreIndex> indexes_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace trimtab::cache_internal

#endif  // TRIMTAB_CACHE_QUERY_PLANNER_H_
