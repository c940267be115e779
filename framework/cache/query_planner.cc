#include "query_planner.h"

#include <algorithm>

namespace trimtab::cache_internal {
namespace {

using Values = std::vector<std::string>;

Values GetOwnerUids(const RecordPtr& record) {
  Values uids;
  for (const Record::Owner& owner : record->owners()) uids.emplace_back(owner.uid);
  return uids;
}

Values GetNamespaceValues(const RecordPtr& record) { return {std::string(record->namespace_())}; }

Informer::IndexFunction MakeLabelIndexFunction(const std::string& key) {
  return [key](const RecordPtr& record) {
    const std::optional<std::string_view> value = record->label(key);
    return value ? Values{std::string(*value)} : Values();
  };
}

bool Matches(const Query& query, const Record& record) {
  const auto is_owner = [&](const Record::Owner& owner) { return owner.uid == query.owner_uid; };
  return (query.namespace_.empty() || record.namespace_() == query.namespace_) &&
         (query.owner_uid.empty() || std::ranges::any_of(record.owners(), is_owner)) &&
         record.Matches(query.labels);
}

}  // namespace

void QueryPlanner::Run(const Query& query, std::vector<RecordPtr>& records) {
  for (RecordPtr& record : FindCandidates(query)) {
    if (Matches(query, *record)) records.push_back(std::move(record));
  }
}

std::vector<RecordPtr> QueryPlanner::FindCandidates(const Query& query) {
  // Scanning this many records is cheaper than maintaining another index.
  constexpr size_t kMaxScanCount = 64;
  // The index with the fewest candidates so far. Label indexes are named by label key, so the names
  // of the other indexes start with a space, which no label key contains.
  StoreIndex* best_index = nullptr;
  Values best_values;
  size_t best_count = SIZE_MAX;
  const auto try_index = [&](const std::string& name, const Informer::IndexFunction& function,
                             Values values) {
    if (best_count <= kMaxScanCount) return;
    StoreIndex& index = GetOrCreateIndex(name, function);
    size_t count = 0;
    for (const std::string& value : values) count += index.Count(value);
    if (count >= best_count) return;
    best_index = &index;
    best_values = std::move(values);
    best_count = count;
  };
  if (!query.owner_uid.empty()) try_index(" owner", GetOwnerUids, {query.owner_uid});
  for (const auto& [key, op, values] : query.labels.requirements()) {
    if (op == Selector::Operator::kIn) try_index(key, MakeLabelIndexFunction(key), values);
  }
  if (!query.namespace_.empty()) try_index(" namespace", GetNamespaceValues, {query.namespace_});
  if (best_index == nullptr) return store_.All();

  std::vector<RecordPtr> records;
  for (const std::string& value : best_values) best_index->Find(value, records);
  return records;
}

StoreIndex& QueryPlanner::GetOrCreateIndex(const std::string& name,
                                           const Informer::IndexFunction& function) {
  const absl::MutexLock lock(&mutex_);
  return indexes_.try_emplace(name, store_, function).first->second;
}

}  // namespace trimtab::cache_internal
