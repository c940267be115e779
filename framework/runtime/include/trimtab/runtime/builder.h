// Declares a processor.
//
//   processors.For<Database>("database")
//       .Owns<apps::v1::StatefulSet>()
//       .Watches<core::v1::Secret>(DatabasesUsing)
//       .Reads<Metadata<core::v1::Node>>()
//       .Cleanup("example.com/final-backup", BackUp)
//       .Workers(10)
//       .Sync(Sync);

#ifndef TRIMTAB_RUNTIME_BUILDER_H_
#define TRIMTAB_RUNTIME_BUILDER_H_

#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "trimtab/runtime/processor.h"

namespace trimtab {

// Fills in the ProcessorSpec of a processor that syncs the kind T. ProcessorMap::For returns one.
template <KubernetesObject T>
class ProcessorBuilder {
 public:
  ProcessorBuilder(ProcessorSpec& spec, const Resource& resource, WatchOptions<T> options)
      : spec_(spec) {
    AddSource(ProcessorSpec::Role::kFor, resource, std::move(options));
    spec_.hooks = {.name = spec_.name, .resource = resource};
  }

  // Watches a kind of children, which are objects that a T controls. A change to a child enqueues
  // the key of the object that the child's controller reference names.
  template <TypedObject Child>
  ProcessorBuilder& Owns(WatchOptions<Child> options = {}) {
    return AddSource(ProcessorSpec::Role::kOwns, GetApiResource<Child>(), std::move(options));
  }
  ProcessorBuilder& Owns(const Resource& resource, WatchOptions<Object> options = {}) {
    return AddSource(ProcessorSpec::Role::kOwns, resource, std::move(options));
  }

  // Watches a related kind. A change to an Other enqueues the keys that `map_function` returns for
  // its old and new versions. `map_function` takes (const Other&) or (const Reader&, const Other&),
  // returns std::vector<ObjectKey>, and runs on the I/O thread, so it must not block.
  template <TypedObject Other, class Map>
  ProcessorBuilder& Watches(Map map_function, WatchOptions<Other> options = {}) {
    return Watches<Other>(GetApiResource<Other>(), std::move(map_function), std::move(options));
  }
  template <KubernetesObject Other, class Map>
  ProcessorBuilder& Watches(const Resource& resource, Map map_function,
                            WatchOptions<Other> options = {}) {
    using Keys = std::vector<ObjectKey>;
    AddSource(ProcessorSpec::Role::kWatches, resource, std::move(options));
    ProcessorSpec::Mapper& mapper = spec_.sources.back().mapper;
    if constexpr (std::is_invocable_r_v<Keys, const Map&, const Reader&, const Other&>) {
      mapper = [map_function = std::move(map_function)](const Reader& reader, const void* other) {
        return map_function(reader, *static_cast<const Other*>(other));
      };
    } else if constexpr (std::is_invocable_r_v<Keys, const Map&, const Other&>) {
      mapper = [map_function = std::move(map_function)](const Reader&, const void* other) {
        return map_function(*static_cast<const Other*>(other));
      };
    } else {
      static_assert(!sizeof(Map*),
                    "Watches<K> needs a function like: std::vector<trimtab::ObjectKey> Map(const "
                    "trimtab::Reader&, const K&); the Reader is optional");
    }
    return *this;
  }

  // Caches a kind for reading. Its changes enqueue no key.
  template <TypedObject Other>
  ProcessorBuilder& Reads(WatchOptions<Other> options = {}) {
    return AddSource(ProcessorSpec::Role::kReads, GetApiResource<Other>(), std::move(options));
  }
  ProcessorBuilder& Reads(const Resource& resource, WatchOptions<Object> options = {}) {
    return AddSource(ProcessorSpec::Role::kReads, resource, std::move(options));
  }

  // Filters the changes of the preceding For, Owns or Watches. If When is called several times, a
  // change must pass every predicate. A change that pauses or resumes an object, or starts its
  // deletion, bypasses the predicates.
  ProcessorBuilder& When(Predicate predicate) {
    spec_.sources.back().predicates.push_back(std::move(predicate));
    return *this;
  }

  // Makes the preceding Watches or Reads watch the cluster that the administrator configures under
  // the name `cluster`. The Reader passed to a map function still reads the local cluster. See
  // Context::In.
  ProcessorBuilder& In(std::string cluster) {
    return SetField(spec_.sources.back().cluster, std::move(cluster));
  }

  // Makes each replica cache all objects of the preceding For or Owns kind even under --shard, so
  // that a handler can list them.
  ProcessorBuilder& Unsharded() { return SetField(spec_.sources.back().unsharded, true); }

  // Adds the cache index `name` for Reader::Find. `get_index_values` returns the values under which
  // an object is found. The kind Other must be declared with For, Owns, Watches or Reads.
  template <TypedObject Other = T>
  ProcessorBuilder& Index(
      std::string name, std::type_identity_t<std::function<std::vector<std::string>(const Other&)>>
                            get_index_values) {
    const Resource& resource = GetApiResource<Other>();
    spec_.indexes.push_back({std::move(name), resource,
                             internal::EraseType<Other>(resource, std::move(get_index_values))});
    return *this;
  }

  // Adds an RBAC rule to the generated manifests, for requests that a handler sends through its
  // client.
  ProcessorBuilder& Needs(Right right) {
    spec_.rights.push_back(std::move(right));
    return *this;
  }

  // Names the field managers that this processor replaces, such as "manager" for a
  // controller-runtime operator. ApplyOwned and SetStatus treat the fields of those managers as
  // this processor's, and so remove the ones that the handler omits.
  ProcessorBuilder& PreviousFieldManagers(std::vector<std::string> names) {
    return SetField(spec_.previous_field_managers, std::move(names));
  }

  // Enqueues each key that `trigger` fires.
  ProcessorBuilder& On(Trigger trigger) {
    spec_.triggers.push_back(std::move(trigger));
    return *this;
  }

  // `handler` is called for each object that exists and is not being deleted. Workers call it
  // concurrently for different objects.
  template <class Handler>
  ProcessorBuilder& Sync(Handler handler) {
    spec_.sync = EraseHandlerType(std::move(handler));
    return *this;
  }

  // Sets a handler that receives a key instead of an object, as an alternative to Sync. `handler`
  // is also called during and after an object's deletion.
  template <class Handler>
  ProcessorBuilder& SyncKey(Handler handler) {
    constexpr bool kIsValidHandler =
        std::is_invocable_r_v<Result, const Handler&, Context&, const ObjectKey&>;
    static_assert(kIsValidHandler,
                  "SyncKey needs a function like: trimtab::Result Sync(trimtab::Context&, const "
                  "trimtab::ObjectKey&)");
    if constexpr (kIsValidHandler) spec_.sync_key = std::move(handler);
    return *this;
  }

  // Adds `finalizer` to each object before its first sync. Once the object is being deleted,
  // `handler` is called instead of the sync handler, and the finalizer is removed when `handler`
  // returns Done.
  template <class Handler>
  ProcessorBuilder& Cleanup(std::string finalizer, Handler handler) {
    spec_.finalizer = std::move(finalizer);
    spec_.cleanup = EraseHandlerType(std::move(handler));
    return *this;
  }

  // Declares a validating webhook for each create and update of the For kind. The `old` argument of
  // `handler` is null for a create. See hooks.h.
  ProcessorBuilder& Validate(typename TypedHooks<T>::Validator handler) {
    TypedHooks<T>{spec_.hooks}.Validate(std::move(handler));
    return *this;
  }
  // Declares a validating webhook for each delete of the For kind.
  ProcessorBuilder& ValidateDelete(typename TypedHooks<T>::DeleteValidator handler) {
    TypedHooks<T>{spec_.hooks}.ValidateDelete(std::move(handler));
    return *this;
  }
  // Declares a mutating webhook for the For kind, which runs before validation.
  ProcessorBuilder& Default(typename TypedHooks<T>::Defaulter handler) {
    TypedHooks<T>{spec_.hooks}.Default(std::move(handler));
    return *this;
  }

  // Declares a conversion webhook between the For kind and its API version Other. The input's
  // metadata is copied to the output; docs/webhooks.md describes how a conversion function edits
  // labels and annotations.
  template <TypedObject Other>
  ProcessorBuilder& Converts(std::function<absl::StatusOr<T>(const Other&)> from_other,
                             std::function<absl::StatusOr<Other>(const T&)> to_other) {
    TypedHooks<T>{spec_.hooks}.template Converts<Other>(std::move(from_other), std::move(to_other));
    return *this;
  }

  // Declares the keys and default values of the processor's section of the settings file. See
  // Context::settings.
  ProcessorBuilder& Settings(Json::Map defaults) {
    return SetField(spec_.own_settings, Json(std::move(defaults)));
  }

  // Sets the maximum number of concurrent syncs.
  ProcessorBuilder& Workers(int count) { return SetField(spec_.settings.workers, count); }
  // Sets the timeout of each sync.
  ProcessorBuilder& Timeout(absl::Duration timeout) {
    return SetField(spec_.settings.timeout, timeout);
  }
  // Syncs every object again once per `period`, even if it has not changed.
  ProcessorBuilder& Resync(absl::Duration period) {
    return SetField(spec_.settings.resync, period);
  }
  // Delays the sync after a change by `delay`, so that a burst of changes causes one sync.
  ProcessorBuilder& Debounce(absl::Duration delay) {
    return SetField(spec_.settings.queue.debounce, delay);
  }
  // Sets the limiter that computes the delay before a failed sync is retried.
  ProcessorBuilder& Backoff(RateLimiter limiter) {
    return SetField(spec_.settings.queue.backoff, std::move(limiter));
  }
  // Limits the rate of syncs that changes trigger, with a token bucket. See QueueOptions.
  ProcessorBuilder& RateLimit(double per_second, int burst) {
    return SetField(spec_.settings.queue.event_limiter, TokenBucketLimiter(per_second, burst));
  }

 private:
  template <class Value>
  ProcessorBuilder& SetField(Value& setting, Value value) {
    setting = std::move(value);
    return *this;
  }

  template <class Kind>
  ProcessorBuilder& AddSource(ProcessorSpec::Role role, const Resource& resource,
                              WatchOptions<Kind> options) {
    spec_.sources.push_back(
        {role, resource, &Kind::kType, internal::EraseType(resource, std::move(options))});
    return *this;
  }

  // Wraps `handler` in a function that takes the object as `const void*`.
  template <class Handler>
  static ProcessorSpec::Handler EraseHandlerType(Handler handler) {
    if constexpr (std::is_invocable_r_v<Result, const Handler&, Context&, const T&>) {
      return [handler = std::move(handler)](Context& ctx, const void* object) -> Result {
        return handler(ctx, *static_cast<const T*>(object));
      };
    } else {
      static_assert(!sizeof(Handler*),
                    "a handler must look like: trimtab::Result Sync(trimtab::Context&, const T&), "
                    "where T is the type given to For");
      return nullptr;
    }
  }

  ProcessorSpec& spec_;
};

}  // namespace trimtab

#endif  // TRIMTAB_RUNTIME_BUILDER_H_
