#include "store_index.h"

namespace trimtab::cache_internal {

void StoreIndex::Find(std::string_view value, std::vector<RecordPtr>& records) {
  const absl::MutexLock lock(&mutex_);
  for (const std::string& key : GetKeys(value)) {
    if (RecordPtr record = store_.Get(key)) records.push_back(std::move(record));
  }
}

size_t StoreIndex::Count(std::string_view value) {
  const absl::MutexLock lock(&mutex_);
  return GetKeys(value).size();
}

const absl::flat_hash_set<std::string>& StoreIndex::GetKeys(std::string_view value) {
  static const auto* const kNoKeys = new absl::flat_hash_set<std::string>();
  const Store::StaleKeys stale = store_.TakeStaleKeys(tracker_);
  if (stale.includes_all_keys) {
    keys_by_value_.clear();
    values_by_key_.clear();
    const std::vector<RecordPtr> records = store_.All();
    values_by_key_.reserve(records.size());
    for (const RecordPtr& record : records) Update(std::string(record->key()), record);
  }
  for (const std::string& key : stale.keys) Update(key, store_.Get(key));
  const auto found = keys_by_value_.find(ToAbslStringView(value));
  return found != keys_by_value_.end() ? found->second : *kNoKeys;
}

void StoreIndex::Update(const std::string& key, const RecordPtr& record) {
  if (const auto old = values_by_key_.extract(key)) {
    for (const std::string& value : old.mapped()) {
      absl::flat_hash_set<std::string>& keys = keys_by_value_[value];
      keys.erase(key);
      if (keys.empty()) keys_by_value_.erase(value);
    }
  }
  if (record == nullptr) return;
  std::vector<std::string> values = function_(record);
  for (const std::string& value : values) keys_by_value_[value].insert(key);
  if (!values.empty()) values_by_key_[key] = std::move(values);
}

}  // namespace trimtab::cache_internal
