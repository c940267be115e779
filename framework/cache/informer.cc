#include "trimtab/cache/informer.h"

#include <malloc.h>

#include <algorithm>
#include <list>

#include "absl/strings/str_join.h"
#include "decoded_object_cache.h"
#include "reflector_set.h"
#include "trimtab/api/status.h"
#include "trimtab/base/backoff.h"
#include "trimtab/base/clock.h"
#include "user_callback.h"

namespace trimtab {
namespace {

using cache_internal::Reflector;

std::vector<RecordPtr> SortAndDeduplicateByKey(std::vector<RecordPtr> records) {
  const auto key = [](const RecordPtr& record) { return record->key(); };
  std::ranges::sort(records, {}, key);
  records.erase(std::ranges::unique(records, {}, key).begin(), records.end());
  return records;
}

}  // namespace

bool InformerOptions::Selects(const Resource& resource, const Record& object) const {
  return object.Matches(labels) &&
         (fields.empty() || fields.Matches(object.ToJson(resource).value_or(Json())));
}

class Informer::State {
 public:
  // Exactly one of `handler` and `on_state_change` is set.
  struct Subscriber {
    Handler handler{};
    std::function<void()> on_state_change{};
    absl::Duration resync = absl::InfiniteDuration();
    EventLoop::Id timer = 0;
  };

  State(const Client& client, Resource resource, InformerOptions options, const WatchTuning& tuning)
      : shared_state{client,
                     std::move(resource),
                     std::move(options),
                     tuning.Normalize(),
                     std::bind_front(&State::OnChanges, this),
                     std::bind_front(&State::OnStateChange, this)} {}

  EventLoop& loop() const { return shared_state.client.transport().loop(); }
  bool has_namespace_selector() const { return shared_state.options.namespaces_from != nullptr; }

  // Visits the reflector of `namespace_`, or every reflector if it is empty.
  void ForEachReflector(std::string_view namespace_,
                        absl::FunctionRef<void(Reflector&)> visit) const {
    if (namespace_.empty()) {
      for (const auto all = reflectors.All(); const auto& entry : *all) visit(*entry.second);
    } else if (const auto reflector = reflectors.Find(namespace_)) {
      visit(*reflector);
    }
  }

  // Returns whether the informer must wait for `reflector` to sync. With a namespace selector, one
  // namespace with a permanent error must not block the others.
  bool IsRequiredForSync(const Reflector& reflector) const {
    return !has_namespace_selector() || !reflector.HasPermanentSyncError();
  }

  absl::Status MakeNotSyncedError() const {
    return absl::UnavailableError(StrCat("the cache of ", shared_state.resource.name(),
                                         " has not synced yet; call WaitForSync first"));
  }

  absl::StatusOr<std::shared_ptr<Reflector>> GetSyncedReflector(std::string_view namespace_) const {
    std::shared_ptr<Reflector> reflector = reflectors.Find(namespace_);
    if (!reflectors.are_namespaces_known() || (reflector != nullptr && !reflector->synced()))
      return MakeNotSyncedError();
    if (reflector != nullptr) return reflector;
    const std::string name = shared_state.resource.name();
    return absl::FailedPreconditionError(
        has_namespace_selector()
            ? StrCat(name, " are watched only in the selected namespaces; label ", namespace_,
                     ", or read live")
            : StrCat(name, " are watched only in ",
                     absl::StrJoin(shared_state.options.namespaces, ", "), "; add ", namespace_,
                     " to the namespaces, or read live"));
  }

  // Calls `read` for each synced reflector, and returns the records sorted by key. With a namespace
  // selector, an unsynced namespace is omitted; without one, it causes an error.
  absl::StatusOr<std::vector<RecordPtr>> CollectRecords(
      absl::FunctionRef<void(Reflector&, std::vector<RecordPtr>&)> read) const {
    bool is_complete = reflectors.are_namespaces_known();
    std::vector<RecordPtr> records;
    ForEachReflector("", [&](Reflector& reflector) {
      if (reflector.synced()) return read(reflector, records);
      is_complete = is_complete && has_namespace_selector();
    });
    if (!is_complete) return MakeNotSyncedError();
    return SortAndDeduplicateByKey(std::move(records));
  }

  Subscription AddSubscriber(std::shared_ptr<Informer> informer, Subscriber new_subscriber) {
    std::list<Subscriber>::iterator subscriber;
    loop().RunAndWait([&] {
      subscriber = subscribers.insert(subscribers.end(), std::move(new_subscriber));
      Replay(*subscriber, Change::Kind::kInitial);
      ScheduleResync(*subscriber);
    });
    return {this, [this, informer = std::move(informer), subscriber](void*) {
              // The subscriber is moved here, so that its callbacks' captures are destroyed on this
              // thread instead of the I/O thread.
              std::list<Subscriber> released;
              loop().RunAndWait([&] {
                loop().Cancel(subscriber->timer);
                released.splice(released.end(), subscribers, subscriber);
              });
            }};
  }

  const Reflector::SharedState shared_state;
  const absl::Time start_time = Clock::Real().Now();
  cache_internal::DecodedObjectCache decoded_objects;
  std::list<Subscriber> subscribers;  // I/O thread only.
  cache_internal::ReflectorSet reflectors{shared_state};

 private:
  // The methods below run on the I/O thread.
  void OnChanges(const std::vector<Change>& changes) const {
    for (const Subscriber& subscriber : subscribers) {
      if (!subscriber.handler) continue;
      for (const Change& change : changes) Deliver(subscriber, change);
    }
  }

  void OnStateChange() const {
    for (const Subscriber& subscriber : subscribers) {
      if (subscriber.on_state_change) subscriber.on_state_change();
    }
  }

  void Deliver(const Subscriber& subscriber, const Change& change) const {
    cache_internal::InvokeUserCallback("an event handler", shared_state.resource, *change.latest(),
                                       [&] { subscriber.handler(change); });
  }

  // Delivers every cached object to `subscriber` as a change of `kind`.
  void Replay(const Subscriber& subscriber, Change::Kind kind) const {
    if (!subscriber.handler) return;
    ForEachReflector("", [&](Reflector& reflector) {
      for (RecordPtr& record : reflector.store().ListWatched()) {
        Deliver(subscriber, {.kind = kind, .after = std::move(record)});
      }
    });
  }

  void ScheduleResync(Subscriber& subscriber) {
    if (subscriber.resync <= absl::ZeroDuration() ||
        subscriber.resync == absl::InfiniteDuration()) {
      return;
    }
    subscriber.timer =
        loop().StartTimer(AddJitter(subscriber.resync, /*fraction=*/0.1), [this, &subscriber] {
          Replay(subscriber, Change::Kind::kResync);
          ScheduleResync(subscriber);
        });
  }
};

Informer::Informer(const Client& client, Resource resource, InformerOptions options,
                   WatchTuning tuning)
    : state_(std::make_unique<State>(client, std::move(resource), std::move(options), tuning)) {}

Informer::~Informer() {
  state_.reset();
  // Return the freed memory to the OS. Records are small allocations, whose pages malloc would
  // otherwise retain.
  malloc_trim(0);
}

const Resource& Informer::resource() const { return state_->shared_state.resource; }
const InformerOptions& Informer::options() const { return state_->shared_state.options; }

absl::Time Informer::started() const { return state_->start_time; }

bool Informer::synced() const {
  bool synced = state_->reflectors.are_namespaces_known();
  state_->ForEachReflector("", [&](Reflector& reflector) {
    synced = synced && (reflector.synced() || !state_->IsRequiredForSync(reflector));
  });
  return synced;
}

absl::Status Informer::health() const {
  absl::Status status =
      state_->has_namespace_selector() ? options().namespaces_from->health() : absl::OkStatus();
  state_->ForEachReflector("", [&](Reflector& reflector) { status.Update(reflector.health()); });
  return status;
}

bool Informer::WatchesNamespace(std::string_view namespace_) const {
  return state_->reflectors.Find(namespace_) != nullptr;
}

std::vector<std::string> Informer::namespaces() const {
  std::vector<std::string> names;
  for (const auto all = state_->reflectors.All(); const auto& entry : *all) {
    names.push_back(entry.first);
  }
  return names;
}

absl::Time Informer::GetListTime(std::string_view namespace_) const {
  absl::Time oldest =
      state_->reflectors.are_namespaces_known() ? absl::InfiniteFuture() : absl::InfinitePast();
  state_->ForEachReflector(namespace_, [&](Reflector& reflector) {
    if (!namespace_.empty() || state_->IsRequiredForSync(reflector)) {
      oldest = std::min(oldest, reflector.list_time());
    }
  });
  return oldest;
}

Informer::Stats Informer::stats() const {
  Stats stats;
  state_->ForEachReflector("", [&](Reflector& reflector) {
    for (const RecordPtr& record : reflector.store().ListWatched()) {
      ++stats.objects;
      stats.bytes += record->size();
    }
    stats.staleness = std::max(stats.staleness, reflector.staleness());
  });
  return stats;
}

absl::Status Informer::WaitForSync(const Cancellation& cancellation) const {
  absl::Status status = state_->reflectors.WaitForNamespaces(cancellation);
  state_->ForEachReflector("", [&](Reflector& reflector) {
    if (!status.ok()) return;
    status = reflector.WaitForSync(cancellation);
    if (!state_->IsRequiredForSync(reflector) && !absl::IsUnimplemented(status))
      status = absl::OkStatus();
  });
  return status;
}

absl::StatusOr<RecordPtr> Informer::Get(const ObjectKey& key) const {
  const bool namespaced = resource().namespaced;
  if (namespaced && key.namespace_.empty()) {
    return absl::InvalidArgumentError(
        StrCat("the key of ", resource().kind, " ", key.name, " needs a namespace"));
  }
  TRIMTAB_ASSIGN_OR_RETURN(const auto reflector, state_->GetSyncedReflector(key.namespace_));
  const std::string text = namespaced ? key.ToString() : key.name;
  if (RecordPtr record = reflector->store().Get(text)) return record;
  return absl::NotFoundError(StrCat(resource().kind, " ", text, " not found"));
}

absl::StatusOr<std::vector<RecordPtr>> Informer::List(const Query& query) const {
  const auto run = [&](Reflector& reflector, std::vector<RecordPtr>& records) {
    reflector.planner().Run(query, records);
  };
  if (query.namespace_.empty()) return state_->CollectRecords(run);
  if (!resource().namespaced) return List({.labels = query.labels, .owner_uid = query.owner_uid});
  TRIMTAB_ASSIGN_OR_RETURN(const auto reflector, state_->GetSyncedReflector(query.namespace_));
  std::vector<RecordPtr> records;
  run(*reflector, records);
  return SortAndDeduplicateByKey(std::move(records));
}

absl::StatusOr<AnyObject> Informer::Decode(const RecordPtr& record, const TypeInfo& type) const {
  return state_->decoded_objects.Decode(resource(), record, type);
}

absl::StatusOr<std::vector<AnyObject>> Informer::Decode(
    const absl::StatusOr<std::vector<RecordPtr>>& records, const TypeInfo& type) const {
  if (!records.ok()) return records.status();
  std::vector<AnyObject> objects;
  objects.reserve(records->size());
  for (const RecordPtr& record : *records) {
    if (absl::StatusOr<AnyObject> object = Decode(record, type); object.ok()) {
      objects.push_back(*std::move(object));
    } else {
      LogWarning(StrCat("omitting an object from a cache list: ", object.status().message()));
    }
  }
  return objects;
}

Informer::Index Informer::AddIndex(const IndexFunction& function) {
  const auto exception_safe_function = [this, function](const RecordPtr& record) {
    std::vector<std::string> values;
    cache_internal::InvokeUserCallback("an index function", resource(), *record,
                                       [&] { values = function(record); });
    return values;
  };
  const std::shared_ptr<const IndexFunction> index(
      new IndexFunction(exception_safe_function),
      [informer = shared_from_this()](const IndexFunction* released) {
        informer->state_->ForEachReflector(
            "", [&](Reflector& reflector) { reflector.DropIndex(released); });
        delete released;
      });
  return [this, index](std::string_view value) {
    return state_->CollectRecords([&](Reflector& reflector, std::vector<RecordPtr>& records) {
      reflector.GetOrCreateIndex(index.get()).Find(value, records);
    });
  };
}

Subscription Informer::Subscribe(Handler handler, absl::Duration resync) {
  return state_->AddSubscriber(shared_from_this(),
                               {.handler = std::move(handler), .resync = resync});
}

Subscription Informer::SubscribeToLists(std::function<void()> callback) {
  return state_->AddSubscriber(shared_from_this(), {.on_state_change = std::move(callback)});
}

void Informer::Relist() {
  state_->loop().RunAndWait(
      [this] { state_->ForEachReflector("", std::mem_fn(&Reflector::Relist)); });
}

void Informer::EvictUnassignedObjects() {
  state_->loop().RunAndWait(
      [this] { state_->ForEachReflector("", std::mem_fn(&Reflector::EvictUnassignedObjects)); });
}

void Informer::UpdateShardRanges(const HashRanges& gained_ranges) {
  state_->loop().RunAndWait([&] {
    state_->ForEachReflector(
        "", [&](Reflector& reflector) { reflector.UpdateShardRanges(gained_ranges); });
  });
}

void Informer::RecordResponse(const RecordPtr& record) {
  if (const auto reflector = state_->reflectors.Find(record->namespace_()))
    reflector->RecordResponse(record);
}

void Informer::RecordDeletion(const ObjectKey& key, std::string_view uid) {
  if (const auto reflector = state_->reflectors.Find(key.namespace_)) {
    reflector->store().AddTombstone(key.ToString(), uid);
  }
}

absl::Status Informer::Refresh(const Client& client, std::string_view namespace_) {
  absl::Status status;
  state_->ForEachReflector(namespace_, [&](Reflector& reflector) {
    if (status.ok() && state_->IsRequiredForSync(reflector))
      status = reflector.Refresh(client, namespace_);
  });
  return status;
}

}  // namespace trimtab
