// The processor "instance": the life cycle of a ServiceInstance. An instance stands for one custom
// resource, of a kind that an installed package provides. docs/packages.md lists the phases.

#include <trimtab/trimtab.h>

#include "package/grant.h"
#include "package/impersonated_cluster.h"
#include "package/plan.h"
#include "package/timeout.h"
#include "resource_configuration.h"
#include "serviceinstance.h"
#include "trimtab/runtime/phases.h"

namespace trimtab::package {
namespace {

using v1alpha1::ServiceBinding;
using v1alpha1::ServiceInstance;
using v1alpha1::ServiceInstanceStatus;

// Holds one ImpersonatedCluster per binding, while at least one of the binding's instances uses it.
class ImpersonatedClusterPool {
 public:
  // Returns the cluster of `binding`, and retains it for the instance that `ctx` syncs.
  std::shared_ptr<ImpersonatedCluster> Acquire(Context& ctx, const std::string& binding,
                                               const Trigger& trigger) {
    const absl::MutexLock lock(&mutex_);
    if (const absl::Time now = Clock::Real().Now(); now >= next_cleanup_time_) {
      // Clean up the pool periodically, because an instance that moves to another shard gets no
      // final sync in which to call Release.
      next_cleanup_time_ = now + absl::Seconds(10);
      std::erase_if(by_instance_, [&](const auto& entry) { return !ctx.Syncs(entry.first); });
    }
    std::erase_if(by_binding_, [](const auto& entry) { return entry.second.expired(); });
    std::shared_ptr<ImpersonatedCluster> cluster = by_binding_[binding].lock();
    if (cluster == nullptr) {
      by_binding_[binding] = cluster = std::make_shared<ImpersonatedCluster>(
          ctx, binding, [trigger](const Informer& informer, const Change& change) {
            trigger.Fire(ObjectKey::Parse(change.latest()->key()), informer, change);
          });
    }
    return by_instance_[ctx.key()] = cluster;
  }

  void Release(const ObjectKey& instance) {
    const absl::MutexLock lock(&mutex_);
    by_instance_.erase(instance);
  }

 private:
  absl::Mutex mutex_;
  absl::Time next_cleanup_time_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, std::weak_ptr<ImpersonatedCluster>> by_binding_ ABSL_GUARDED_BY(mutex_);
  std::map<ObjectKey, std::shared_ptr<ImpersonatedCluster>> by_instance_ ABSL_GUARDED_BY(mutex_);
};

OwnershipPolicy MakeOwnershipPolicy(const ServiceInstance& instance) {
  return {.owner_label = kInstanceLabel,
          .binding_name = instance.spec.binding,
          .field_manager = kInstanceFieldManager,
          .may_adopt = instance.spec.adopt.value_or(false),
          .is_repairing = true};
}

// By kstatus's rules a resource without a status is ready, so the package's operator gets a grace
// period to write the status. Returns the remaining part of that period.
absl::Duration GetRemainingGracePeriod(const ServiceInstance& instance) {
  constexpr absl::Duration kMaxGracePeriod = absl::Seconds(10);
  const absl::StatusOr<MicroTime> phase_start =
      MicroTime::Parse(instance.status.phase_since.value_or(""));
  if (instance.status.phase != "Initializing" || !phase_start.ok()) return absl::ZeroDuration();
  return phase_start->time() + std::min(kMaxGracePeriod, ParseTimeout(instance.spec.timeout) / 2) -
         absl::Now();
}

// Derives the instance's Ready condition from `record`, the instance's custom resource.
Step PropagateReadiness(Context& ctx, const ServiceInstance& instance, const Resource& resource,
                        const Record& record) {
  TRIMTAB_ASSIGN_OR_RETURN(const Json object, record.ToJson(resource));
  const Readiness readiness = ReadinessOf(object);
  const absl::Duration grace_period = GetRemainingGracePeriod(instance);
  if (resource.status_subresource && object["status"].AsMap().empty() &&
      grace_period > absl::ZeroDuration()) {
    return Step::Wait(
        "ResourceNotReady",
        StrCat(resource.kind, " ", record.key(), ": its operator has not written a status yet"),
        grace_period);
  }
  if (readiness.ready()) {
    ctx.SetCondition("Ready", true, "ResourceReady");
    return Step::Next();
  }
  const std::string message = StrCat(resource.kind, " ", record.key(), ": ", readiness.message);
  if (readiness.state == Readiness::State::kFailed)
    return Terminal(absl::FailedPreconditionError(message));
  return Step::Wait("ResourceNotReady", message);
}

// The handlers of a ServiceInstance's phases.
class InstanceHandlers {
 public:
  explicit InstanceHandlers(Trigger trigger) : trigger_(std::move(trigger)) {}

  // Returns Next once the resource is up to date and ready.
  Step Reconcile(Context& ctx, const ServiceInstance& instance) const {
    Step step = SyncResource(ctx, instance);
    if (step.kind != Step::Kind::kGoTo && !step.done() && !IsConflict(step.error)) {
      ctx.SetCondition("Ready", false, step.reason, step.message);
    }
    return step;
  }

  Step SyncRunning(Context& ctx, const ServiceInstance& instance) const {
    Step step = Reconcile(ctx, instance);
    return step.done() ? Step::Wait("", "") : step;
  }

  Step SyncFailed(Context& ctx, const ServiceInstance& instance) const {
    Step step = Reconcile(ctx, instance);
    if (step.done()) return Step::GoTo("Running");
    return IsTerminal(step.error) ? Step::Wait("Refused", step.message, absl::Minutes(1)) : step;
  }

  // Deletes the instance's custom resource, and waits until it no longer exists.
  Step DeleteResource(Context& ctx, const ServiceInstance& instance) const {
    ctx.SetCondition("Ready", false, "Deleting");
    TRIMTAB_ASSIGN_OR_RETURN(const bool is_crd_terminating,
                             IsCrdTerminating(ctx, GetApiResource<ServiceInstance>()));
    if (is_crd_terminating || !instance.status.resource) return Step::Next();
    if (absl::IsNotFound(ctx.ReadLive<ServiceBinding>({.name = instance.spec.binding}).status()))
      return Step::Next();

    const auto cluster =
        ctx.State<ImpersonatedClusterPool>().Acquire(ctx, instance.spec.binding, trigger_);
    const Client client = cluster->client(ctx);
    const auto resource = cluster->discovery().Find(instance.status.resource->api_version,
                                                    instance.status.resource->kind);
    if (absl::IsUnimplemented(resource.status())) return Step::Next();
    TRIMTAB_RETURN_IF_ERROR(resource.status());
    TRIMTAB_RETURN_IF_ERROR(WatchResources(ctx, *cluster, *resource, instance).status());
    TRIMTAB_ASSIGN_OR_RETURN(const LiveObject live, LiveObject::Read(client, *resource, ctx.key()));
    if (!live.exists() || !MakeOwnershipPolicy(instance).IsOwned(*live.record)) return Step::Next();
    TRIMTAB_ASSIGN_OR_RETURN(const bool is_deleted, live.Delete(client));
    if (is_deleted) return Step::Next();
    return Step::Wait(
        "Finalizing",
        StrCat("waiting for the deletion of ", resource->kind, " ", live.record->key()),
        absl::Minutes(1));
  }

 private:
  static absl::StatusOr<std::shared_ptr<Informer>> WatchResources(Context& ctx,
                                                                  ImpersonatedCluster& cluster,
                                                                  const Resource& resource,
                                                                  const ServiceInstance& instance) {
    return cluster.Watch(ctx, resource, {.labels = {{kInstanceLabel, instance.spec.binding}}});
  }

  // Applies the instance's custom resource unless it is up to date, and checks its readiness.
  Step SyncResource(Context& ctx, const ServiceInstance& instance) const {
    const Shared<ServiceBinding> binding = ctx.Get<ServiceBinding>(instance.spec.binding);
    if (!binding.ok() || !binding->status.version) {
      ctx.State<ImpersonatedClusterPool>().Release(ctx.key());
      return Step::Wait("OperatorNotReady",
                        StrCat("the binding ", instance.spec.binding,
                               binding.ok() ? " isn't installed yet" : " doesn't exist"));
    }
    const auto cluster =
        ctx.State<ImpersonatedClusterPool>().Acquire(ctx, instance.spec.binding, trigger_);
    TRIMTAB_ASSIGN_OR_RETURN(const ProvidedKind provided_kind,
                             SelectProvidedKind(instance, binding->status.offers));
    TRIMTAB_ASSIGN_OR_RETURN(
        const Resource resource,
        cluster->discovery().Find(provided_kind.api_version, provided_kind.kind));
    const ReleaseItem item{resource, ctx.key(), Stage::kCustomResources, "",
                           MakeResourceConfiguration(instance, provided_kind)};

    // The kind is stored in the status before the resource is created, so that deletion always
    // finds it.
    // status.intent holds the digest of the desired configuration.
    if (const std::string digest(item.configuration.digest()); instance.status.intent != digest) {
      TRIMTAB_RETURN_IF_ERROR(ctx.EditStatus(instance, [&](ServiceInstanceStatus& status) {
        status.resource = {{.api_version = provided_kind.api_version, .kind = provided_kind.kind}};
        status.intent = digest;
      }));
      const char* phase = instance.status.intent && instance.status.phase != "Initializing"
                              ? "Upgrading"
                              : "Initializing";
      ctx.SetCondition("Ready", false, phase);
      return Step::GoTo(phase);
    }

    TRIMTAB_ASSIGN_OR_RETURN(const std::shared_ptr<Informer> informer,
                             WatchResources(ctx, *cluster, resource, instance));
    OwnershipPolicy policy = MakeOwnershipPolicy(instance);
    policy.applier = cluster->applier();
    const absl::StatusOr<RecordPtr> cached_record = informer->Get(ctx.key());
    if (cached_record.ok() && policy.applier->IsKnownUpToDate(item.configuration, **cached_record))
      return PropagateReadiness(ctx, instance, resource, **cached_record);
    TRIMTAB_ASSIGN_OR_RETURN(const ApplyPlan plan,
                             ApplyPlan::Create(cluster->client(ctx), item, policy));
    if (plan.action == ApplyPlan::Action::kNone)
      return PropagateReadiness(ctx, instance, resource, *plan.live.record);
    if (IsSuspended(*binding))
      return Step::Wait("Suspended",
                        StrCat("the binding ", instance.spec.binding, " is suspended"));
    if ((binding->metadata.deletion_timestamp && !plan.live.exists()) ||
        !IsConditionTrue(binding->status.conditions, "Ready")) {
      return Step::Wait("OperatorNotReady",
                        StrCat("the binding ", instance.spec.binding, " is not ready"));
    }
    TRIMTAB_ASSIGN_OR_RETURN(const RecordPtr applied_record,
                             plan.Apply(cluster->client(ctx), policy, /*dry_run=*/false));
    // The grace period for writing the status (see GetRemainingGracePeriod) must not start before
    // the custom resource exists.
    if (!plan.live.exists() && instance.status.phase == "Initializing")
      return Step::GoTo("Initializing");
    return PropagateReadiness(ctx, instance, resource, *applied_record);
  }

  Trigger trigger_;
};

Phases<ServiceInstance> MakePhases(const InstanceHandlers& handlers) {
  const Phase<ServiceInstance> rollout{
      .main = std::bind_front(&InstanceHandlers::Reconcile, handlers),
      .next = "Running",
      .deadline =
          [](const ServiceInstance& instance) { return ParseTimeout(instance.spec.timeout); },
      .failure = "Failed"};
  const auto release_cluster = [](Context& ctx, const ServiceInstance&) {
    ctx.State<ImpersonatedClusterPool>().Release(ctx.key());
    return Step::Next();
  };
  return Phases<ServiceInstance>()
      .Add("Initializing", rollout)
      .Add("Upgrading", rollout)
      .Add("Running",
           {.main = std::bind_front(&InstanceHandlers::SyncRunning, handlers), .failure = "Failed"})
      .Add("Failed", {.main = std::bind_front(&InstanceHandlers::SyncFailed, handlers)})
      .Add("Deleting", {.main = std::bind_front(&InstanceHandlers::DeleteResource, handlers),
                        .after = release_cluster});
}

std::vector<ObjectKey> MapBindingToInstances(const Reader& reader, const ServiceBinding& binding) {
  return reader.FindKeys<ServiceInstance>("binding", binding.metadata.name);
}

}  // namespace
}  // namespace trimtab::package

TRIMTAB_PLUGIN(processors) {
  using namespace trimtab::package;  // NOLINT(google-build-using-namespace)
  constexpr bool kClusterWide = true;
  const trimtab::Trigger trigger;
  const trimtab::Phases<ServiceInstance> phases = MakePhases(InstanceHandlers(trigger));
  processors.For<ServiceInstance>("instance")
      .Index("binding",
             [](const ServiceInstance& instance) { return std::vector{instance.spec.binding}; })
      .Watches<ServiceBinding>(MapBindingToInstances)
      .On(trigger)
      .Needs({"trimtab.dev", {"servicebindings"}, {"get"}, "", kClusterWide})
      .Needs({"apiextensions.k8s.io", {"customresourcedefinitions"}, {"get"}, "", kClusterWide})
      .Needs({"", {"serviceaccounts"}, {"impersonate"}, kSystemNamespace})
      .Backoff(trimtab::ExponentialLimiter(trimtab::kFirstBackoff, absl::Seconds(30)))
      .Cleanup("trimtab.dev/instance", phases.Deleting("Deleting"))
      .Sync(phases);
}
