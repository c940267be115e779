#include "owned/child_write_tracker.h"

namespace trimtab::runtime_internal {

void ChildWriteTracker::AddUnconfirmedWrite(const std::string& owner, const Resource& resource,
                                            const ObjectKey& key) {
  const absl::MutexLock lock(&mutex_);
  unconfirmed_writes_[owner].emplace(resource, key);
}

ChildWriteTracker::UnconfirmedWrites ChildWriteTracker::GetUnconfirmedWrites(
    const std::string& owner) const {
  const absl::MutexLock lock(&mutex_);
  const auto entry = unconfirmed_writes_.find(owner);
  return entry != unconfirmed_writes_.end() ? entry->second : UnconfirmedWrites();
}

void ChildWriteTracker::ClearUnconfirmedWrites(const std::string& owner) {
  const absl::MutexLock lock(&mutex_);
  unconfirmed_writes_.erase(owner);
}

void ChildWriteTracker::AddPendingName(const std::string& owner, const std::string& name_pattern,
                                       const std::string& name) {
  const absl::MutexLock lock(&mutex_);
  pending_names_[owner].emplace(name_pattern, name);
}

std::optional<std::string> ChildWriteTracker::ExtractPendingName(const std::string& owner,
                                                                 const std::string& name_pattern) {
  const absl::MutexLock lock(&mutex_);
  const auto names = pending_names_.find(owner);
  if (names == pending_names_.end()) return std::nullopt;
  auto node = names->second.extract(name_pattern);
  if (names->second.empty()) pending_names_.erase(names);
  return node.empty() ? std::nullopt : std::optional(std::move(node.mapped()));
}

void ChildWriteTracker::AddNameConflict(const std::string& object, const std::string& owner) {
  const absl::MutexLock lock(&mutex_);
  name_conflicts_.emplace(object, owner);
}

std::vector<std::string> ChildWriteTracker::ExtractConflictingOwners(const std::string& object) {
  const absl::MutexLock lock(&mutex_);
  std::vector<std::string> owners;
  for (auto entry = name_conflicts_.lower_bound({object, ""});
       entry != name_conflicts_.end() && entry->first == object;
       entry = name_conflicts_.erase(entry)) {
    owners.push_back(entry->second);
  }
  return owners;
}

void ChildWriteTracker::RemoveOwner(const std::string& owner) {
  const absl::MutexLock lock(&mutex_);
  pending_names_.erase(owner);
  std::erase_if(name_conflicts_, [&](const auto& entry) { return entry.second == owner; });
}

}  // namespace trimtab::runtime_internal
