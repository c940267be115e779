#include "reflector_set.h"

#include "trimtab/api/status.h"

namespace trimtab::cache_internal {

ReflectorSet::ReflectorSet(const Reflector::SharedState& shared_state)
    : shared_state_(shared_state) {
  const InformerOptions& options = shared_state.options;
  if (options.namespaces_from == nullptr) {
    const bool has_namespace_list = shared_state.resource.namespaced && !options.namespaces.empty();
    loop().RunAndWait([&] {
      SetNamespaces(has_namespace_list ? options.namespaces : std::vector<std::string>(1));
    });
    return;
  }
  // SyncNamespaces runs from a zero-delay timer, since an event handler must not start or stop a
  // watch.
  const auto schedule_sync = [this] {
    loop().Cancel(namespace_sync_timer_);
    namespace_sync_timer_ = loop().StartTimer(absl::ZeroDuration(), [this] { SyncNamespaces(); });
  };
  subscriptions_.push_back(options.namespaces_from->SubscribeToLists(schedule_sync));
  subscriptions_.push_back(
      options.namespaces_from->Subscribe([schedule_sync](const Change& change) {
        if (change.kind != Change::Kind::kUpdated) schedule_sync();
      }));
  loop().RunAndWait(schedule_sync);
}

ReflectorSet::~ReflectorSet() {
  subscriptions_.clear();
  loop().RunAndWait([this] {
    loop().Cancel(namespace_sync_timer_);
    for (const auto all = All(); const auto& [name, reflector] : *all) reflector->Close();
  });
}

std::shared_ptr<Reflector> ReflectorSet::Find(std::string_view namespace_) const {
  const absl::ReaderMutexLock lock(&mutex_);
  auto found = reflectors_->begin();
  if (found != reflectors_->end() && !found->first.empty()) found = reflectors_->find(namespace_);
  return found != reflectors_->end() ? found->second : nullptr;
}

std::shared_ptr<const ReflectorSet::ByNamespace> ReflectorSet::All() const {
  const absl::ReaderMutexLock lock(&mutex_);
  return reflectors_;
}

absl::Status ReflectorSet::WaitForNamespaces(const Cancellation& cancellation) {
  if (are_namespaces_known_) return absl::OkStatus();
  TRIMTAB_RETURN_IF_ERROR(shared_state_.options.namespaces_from->WaitForSync(cancellation));
  loop().RunAndWait([this] { SyncNamespaces(); });
  return absl::OkStatus();
}

void ReflectorSet::SyncNamespaces() {
  const absl::StatusOr<std::vector<RecordPtr>> selected_namespaces =
      shared_state_.options.namespaces_from->List();
  if (!selected_namespaces.ok()) return;
  std::vector<std::string> names;
  for (const RecordPtr& record : *selected_namespaces) names.emplace_back(record->name());
  SetNamespaces(names);
}

void ReflectorSet::SetNamespaces(const std::vector<std::string>& namespaces) {
  ByNamespace removed_reflectors = *All();
  auto next = std::make_shared<ByNamespace>();
  for (const std::string& name : namespaces) {
    if (next->contains(name) || next->insert(removed_reflectors.extract(name)).inserted) continue;
    next->emplace(name, std::make_shared<Reflector>(shared_state_, name));
  }
  {
    const absl::MutexLock lock(&mutex_);
    reflectors_ = std::move(next);
  }
  are_namespaces_known_ = true;
  for (const auto& [name, reflector] : removed_reflectors) {
    reflector->Close();
    std::vector<Change> changes;
    for (RecordPtr& record : reflector->store().ListWatched()) {
      changes.push_back({.kind = Change::Kind::kDeleted, .before = std::move(record)});
    }
    shared_state_.on_changes(changes);
  }
  shared_state_.on_state_change();
}

}  // namespace trimtab::cache_internal
