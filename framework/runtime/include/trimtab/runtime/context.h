// The API that a handler uses during one sync. A sync is one reconciliation of one key, and "the
// owner" is the object being synced.
//
// A Context is not thread-safe, and is valid until the handler returns.

#ifndef TRIMTAB_RUNTIME_CONTEXT_H_
#define TRIMTAB_RUNTIME_CONTEXT_H_

#include <string>
#include <string_view>
#include <type_traits>
#include <typeinfo>

#include "trimtab/api/codec.h"
#include "trimtab/cache/cluster.h"
#include "trimtab/queue/cause.h"
#include "trimtab/queue/result.h"
#include "trimtab/runtime/reader.h"

namespace trimtab {

namespace runtime_internal {
struct ContextDependencies;
struct PeerDependencies;
}  // namespace runtime_internal

namespace internal {

// A type-erased reference to an object. `resource` is null for the untyped Object, whose kind is
// known only from its own apiVersion and kind fields.
struct ObjectRef {
  template <KubernetesObject T>
  static ObjectRef To(const T& object) {
    const Resource* resource = nullptr;
    if constexpr (TypedObject<T>) resource = &GetApiResource<T>();
    return {resource, T::kType, &object, object.metadata};
  }

  const Resource* resource;
  const TypeInfo& type;
  const void* value;
  const meta::v1::ObjectMeta& metadata;
};

}  // namespace internal

// A string_view that also converts from other string types, such as the result of
// absl::Status::message.
struct Message : std::string_view {
  // NOLINTBEGIN(google-explicit-constructor)
  Message(const char* text) : std::string_view(text) {}
  template <class Text>
    requires std::is_class_v<Text>
  Message(const Text& text) : std::string_view(text.data(), text.size()) {}
  // NOLINTEND(google-explicit-constructor)
};

enum class ConditionStatus : uint8_t { kFalse, kTrue, kUnknown };

// A handler's access to another cluster during one sync. It reads only the kinds that the processor
// declares for that cluster with ProcessorBuilder::In.
class Peer : public Reader {
 public:
  // Handlers get a Peer from Context::In. The arguments must outlive this object.
  Peer(const runtime_internal::PeerDependencies& dependencies, std::string_view name,
       Cluster& cluster);

  // Returns a client of this cluster that is bound to the sync. See Context::Bind.
  const Client& client() const { return client_; }

  // Works like Context::ApplyOwned, for a kind that is declared for this cluster. Owner references
  // cannot cross clusters, so an annotation on `object` names the owner instead. Kubernetes
  // therefore does not garbage-collect `object`: delete it in a Cleanup handler.
  template <TypedObject T>
  Shared<T> Apply(const T& object) const {
    return RetainObject<T>(ApplyTypeErased(internal::ObjectRef::To(object)));
  }

  // Deletes the object at `key` if Apply created it for this owner. Otherwise does nothing.
  template <TypedObject T>
  absl::Status Delete(const ObjectKey& key) const {
    return DeleteTypeErased(GetApiResource<T>(), key);
  }

 private:
  // Each XxxTypeErased method implements the public template Xxx.
  absl::StatusOr<AnyObject> ApplyTypeErased(const internal::ObjectRef& object) const;
  absl::Status DeleteTypeErased(const Resource& resource, const ObjectKey& key) const;

  // Returns the value of the annotation that names the owner.
  std::string GetOwnerId() const;

  const runtime_internal::PeerDependencies& deps_;
  Cluster& cluster_;
  Client client_;
};

// The first argument of every handler. It inherits the methods that read from the caches.
class Context : public Reader {
 public:
  // The framework constructs the Context. `dependencies` must outlive it.
  explicit Context(const runtime_internal::ContextDependencies& dependencies);

  // Returns the namespace and name of the owner.
  const ObjectKey& key() const;

  // Returns the reason why the key was enqueued.
  const Cause& cause() const;

  // Returns the defaults given to ProcessorBuilder::Settings, overridden by the settings file.
  const Json& settings() const;

  // Returns the sync's cancellation, which fires when `ProcessorSettings::timeout` or the shutdown
  // grace period expires. Requests through this context honor it, and a handler's own long-running
  // work should too.
  const Cancellation& cancellation() const;

  // Returns a client for Api<T>, for requests that the methods below do not cover. The client's
  // writes update the caches, and its requests end at the sync's deadline. For a client that
  // outlives the sync, use cluster().client().
  const Client& client() const;
  // Returns the cluster that the processor runs against.
  Cluster& cluster() const;

  // Returns a copy of `client` that is bound to this sync: the copy has the sync's deadline,
  // rejects writes once the key is no longer assigned to this replica, and reports its writes to
  // `trimtab why`.
  Client Bind(const Client& client) const;

  // Returns the cluster named `cluster`. The processor must declare at least one kind for it with
  // ProcessorBuilder::In.
  absl::StatusOr<Peer> In(std::string_view cluster) const;

  // Returns the processor's single instance of S, which is created on first use and destroyed when
  // the processor stops. Use it for the processor's own clients and watches. All workers share the
  // instance, so S must be thread-safe. Its contents are lost at a restart, so the handler must be
  // able to rebuild them.
  template <class S>
  S& State() const {
    return *static_cast<S*>(
        GetStateTypeErased(typeid(S), [] { return std::shared_ptr<void>(std::make_shared<S>()); }));
  }

  // Returns whether `key` is currently assigned to this replica. Under --shard or a namespace
  // selector, this replica can lose a key without syncing it a last time, so use this method to
  // find the entries to evict from State.
  bool Syncs(const ObjectKey& key) const;

  // Reads from the API server, bypassing the cache. The kind need not be declared.
  template <TypedObject T>
  Shared<T> ReadLive(const ObjectKey& key) {
    return RetainObject<T>(ReadLiveTypeErased(GetApiResource<T>(), T::kType, key));
  }

  // ---- Children. Their kinds must be declared with Owns. A child gets a controller reference to
  // the owner, and the owner's namespace if it has none. These methods never modify an object that
  // the owner does not control: they return an error and record a Warning Event. A child that this
  // processor created and that has lost its controller reference, as in a restore from a backup, is
  // adopted again.

  // Writes `child` with server-side apply. Fields that an earlier call set and this call omits are
  // removed, and the fields of other field managers are kept. The write is skipped if it would
  // change nothing.
  template <KubernetesObject T>
  Shared<T> ApplyOwned(const T& child) {
    return RetainObject<T>(ApplyOwnedTypeErased(internal::ObjectRef::To(child)));
  }

  // Creates a child, by name or by generateName. If the response to the create is lost, a retry
  // does not create a duplicate.
  template <KubernetesObject T>
  Shared<T> CreateOwned(const T& child) {
    return RetainObject<T>(
        CreateOwnedTypeErased(internal::ObjectRef::To(child), /*allow_existing=*/false));
  }

  // Creates `child` unless it exists, and never updates an existing child. Use this method for
  // random content, such as a generated password.
  template <KubernetesObject T>
  Shared<T> CreateOnce(const T& child) {
    return RetainObject<T>(
        CreateOwnedTypeErased(internal::ObjectRef::To(child), /*allow_existing=*/true));
  }

  // Adds a controller reference to the owner if `object` has no controller. The resourceVersion of
  // `object` is the precondition of the write.
  template <KubernetesObject T>
  Shared<T> Adopt(const T& object) {
    return RetainObject<T>(AdoptTypeErased(internal::ObjectRef::To(object)));
  }

  // Lists the children of this kind, including those that are being deleted.
  template <TypedObject T>
  absl::StatusOr<SharedList<T>> ListOwned() {
    return internal::CastAll<T>(ListOwnedTypeErased(GetApiResource<T>(), T::kType));
  }
  absl::StatusOr<SharedList<Object>> ListOwned(const Resource& resource) {
    return internal::CastAll<Object>(ListOwnedTypeErased(resource, Object::kType));
  }

  // If the sync succeeds, deletes the children of this kind that the sync has not passed to
  // ApplyOwned, CreateOwned, CreateOnce, Adopt or Keep. Call Prune after those methods. Calling one
  // of them for this kind after Prune is an error, because an early return between the two calls
  // would delete desired children. Another processor's children are never deleted.
  template <TypedObject T>
  absl::Status Prune() {
    return Prune(GetApiResource<T>());
  }
  absl::Status Prune(const Resource& resource);

  // Excludes `child` from Prune without writing it.
  template <KubernetesObject T>
  absl::Status Keep(const T& child) {
    return KeepTypeErased(internal::ObjectRef::To(child));
  }

  // Deletes an object of any kind, with its UID and resourceVersion as preconditions. Returns OK if
  // it no longer exists.
  template <KubernetesObject T>
  absl::Status Delete(const T& object) {
    return DeleteTypeErased(internal::ObjectRef::To(object));
  }

  // ---- The owner's status. Edits accumulate, and are written once when the sync ends, even if the
  // sync fails. The write is skipped if it would change nothing. The edits are merged into the
  // newest version of the object, so only a concurrent change to the same field is a conflict. The
  // framework sets observedGeneration and each condition's lastTransitionTime.

  // Replaces the owner's status with `status`. A field or condition that `status` omits is removed,
  // unless another field manager wrote it. If `status` has no conditions, all existing conditions
  // are kept.
  template <TypedObject T>
  absl::Status SetStatus(const T& owner, const decltype(T::status)& status) {
    return SetStatusTypeErased(internal::ObjectRef::To(owner), &status);
  }

  // Modifies the status. `edit` receives a reference to the status, including this sync's earlier
  // edits.
  template <TypedObject T, std::invocable<decltype(T::status)&> Edit>
  absl::Status EditStatus(const T& owner, Edit edit) {
    return EditStatusTypeErased(internal::ObjectRef::To(owner), [&](void* status) {
      edit(*static_cast<decltype(T::status)*>(status));
    });
  }
  absl::Status EditStatus(const Object& owner, absl::FunctionRef<void(Json&)> edit) {
    return EditStatusTypeErased(internal::ObjectRef::To(owner),
                                [&](void* status) { edit(*static_cast<Json*>(status)); });
  }

  // Sets the condition `type` in status.conditions. `reason` is one CamelCase word.
  void SetCondition(std::string_view type, bool is_true, std::string_view reason,
                    Message message = "");
  void SetCondition(std::string_view type, ConditionStatus status, std::string_view reason,
                    Message message = "");

  // Writes the accumulated status edits now instead of at the end of the sync. Use it to persist a
  // decision before an action that a retry must not repeat or contradict, and perform the action
  // only if the result is OK.
  absl::Status FlushStatus();

  // ---- Kubernetes Events about the owner. They are sent in the background, and never fail a sync.

  // Records an Event of type Normal.
  void Event(std::string_view reason, Message message);
  // Records an Event of type Warning.
  void Warn(std::string_view reason, Message message);

  // Sends a CloudEvent about the owner, if there is an --event-sink. It never blocks or fails a
  // sync.
  void Publish(const std::string& type, const Json& data) const;

  // Returns `text` with the values of the Secrets that this sync has read or written redacted.
  // Logs, Events and status messages are redacted automatically, so they do not need this call.
  std::string Redact(Message text) const;

 private:
  // Each XxxTypeErased method implements the public template Xxx.
  void* GetStateTypeErased(const std::type_info& type, std::shared_ptr<void> (*factory)()) const;
  absl::StatusOr<AnyObject> ReadLiveTypeErased(const Resource& resource, const TypeInfo& type,
                                               const ObjectKey& key);
  absl::StatusOr<AnyObject> ApplyOwnedTypeErased(const internal::ObjectRef& child);
  absl::StatusOr<AnyObject> CreateOwnedTypeErased(const internal::ObjectRef& child,
                                                  bool allow_existing);
  absl::StatusOr<AnyObject> AdoptTypeErased(const internal::ObjectRef& object);
  absl::StatusOr<std::vector<AnyObject>> ListOwnedTypeErased(const Resource& resource,
                                                             const TypeInfo& type);
  absl::Status KeepTypeErased(const internal::ObjectRef& child);
  absl::Status DeleteTypeErased(const internal::ObjectRef& object);
  absl::Status SetStatusTypeErased(const internal::ObjectRef& owner, const void* status);
  absl::Status EditStatusTypeErased(const internal::ObjectRef& owner,
                                    absl::FunctionRef<void(void*)> edit);

  const runtime_internal::ContextDependencies& deps_;
};

}  // namespace trimtab

#endif  // TRIMTAB_RUNTIME_CONTEXT_H_
