#include "binding_state.h"

#include "binding_sync.h"
#include "package/grant.h"
#include "package/storage.h"
#include "trimtab/api/conditions.h"
#include "trimtab/client/api.h"

namespace trimtab::package {
namespace {

using v1alpha1::ServicePackage;

// The processor's BindingState of each binding, by binding name.
struct BindingStateMap {
  absl::Mutex mutex;
  std::map<std::string, std::shared_ptr<BindingState>> by_binding ABSL_GUARDED_BY(mutex);
};

// Records the result of unpacking in the status of the ServicePackage `stored_package`.
absl::Status UpdateValidCondition(Context& ctx, const ServicePackage& stored_package,
                                  const absl::StatusOr<Package>& unpacked) {
  ServicePackage updated_package = stored_package;
  updated_package.status.observed_generation = stored_package.metadata.generation;
  if (unpacked.ok()) updated_package.status.objects = std::ssize(unpacked->documents);
  SetCondition(updated_package.status.conditions,
               {.type = "Valid",
                .status = unpacked.ok() ? "True" : "False",
                .observed_generation = stored_package.metadata.generation,
                .reason = unpacked.ok() ? "Checked" : "Invalid",
                .message = std::string(unpacked.status().message())},
               absl::Now());
  if (updated_package.status == stored_package.status) return absl::OkStatus();
  TRIMTAB_ASSIGN_OR_RETURN(const Json status, ToJsonValue(updated_package.status));
  return Api<Metadata<ServicePackage>>(ctx.client())
      .Patch(KeyOf(stored_package), Patch::Merge(Json::Map{{"status", status}}),
             {.subresource = "status"})
      .status();
}

}  // namespace

std::shared_ptr<BindingState> BindingState::GetOrCreate(Context& ctx, const ServiceBinding& binding,
                                                        const Trigger& trigger) {
  auto& states = ctx.State<BindingStateMap>();
  const absl::MutexLock lock(&states.mutex);
  // Erase stale states here, because a binding gets no final sync if it moves to another shard or
  // if its finalizer is removed.
  std::erase_if(states.by_binding, [&](const auto& entry) {
    if (!ctx.Syncs({.name = entry.first})) return true;
    const auto cached_binding = ctx.Get<Metadata<ServiceBinding>>(entry.first);
    return !cached_binding.ok() || cached_binding->metadata.uid != entry.second->uid_;
  });
  std::shared_ptr<BindingState>& state = states.by_binding[binding.metadata.name];
  if (state == nullptr) state = std::make_shared<BindingState>(ctx, binding, trigger);
  return state;
}

void BindingState::Erase(Context& ctx, const std::string& binding) {
  auto& states = ctx.State<BindingStateMap>();
  const absl::MutexLock lock(&states.mutex);
  states.by_binding.erase(binding);
}

BindingState::BindingState(const Context& ctx, const ServiceBinding& binding,
                           const Trigger& trigger)
    : name_(binding.metadata.name),
      uid_(binding.metadata.uid),
      cluster_(ctx, name_,
               [trigger, key = KeyOf(binding)](const Informer& informer, const Change& change) {
                 trigger.Fire(key, informer, change);
               }) {}

absl::StatusOr<std::shared_ptr<const Release>> BindingState::LoadRelease(
    Context& ctx, const ServiceBinding& binding, const std::string& version,
    const std::string& crd_version) {
  std::string uids;
  for (const std::string& package_version : {version, crd_version}) {
    const auto stored_package =
        ctx.Get<Metadata<ServicePackage>>(GetStoredName(binding.spec.package, package_version));
    if (!stored_package.ok())
      return WithRemedy(stored_package.status(),
                        "store it with `trimtab install`, or apply what `trimtab pack` prints");
    uids += stored_package->metadata.uid;
  }
  if (uids == package_uids_) return release_;
  TRIMTAB_ASSIGN_OR_RETURN(Release release, BuildRelease(ctx, binding, version));
  if (crd_version != version) {
    TRIMTAB_ASSIGN_OR_RETURN(const Release newer_release, BuildRelease(ctx, binding, crd_version));
    release.MergeCrds(newer_release);
  }
  package_uids_ = uids;
  up_to_date_versions_.clear();
  return release_ = std::make_shared<Release>(std::move(release));
}

absl::StatusOr<Release> BindingState::BuildRelease(Context& ctx, const ServiceBinding& binding,
                                                   const std::string& version) {
  const std::string name = GetStoredName(binding.spec.package, version);
  TRIMTAB_ASSIGN_OR_RETURN(const ServicePackage stored_package,
                           Api<ServicePackage>(ctx.client()).Get({.name = name}));
  if (stored_package.spec.name != binding.spec.package) {
    return Terminal(absl::InvalidArgumentError(
        StrCat("ServicePackage ", name, " is a version of ", stored_package.spec.name)));
  }
  TRIMTAB_ASSIGN_OR_RETURN(const auto values_secret,
                           ReadValuesSecret(ctx.client(), stored_package));
  const absl::StatusOr<Package> package = Unpack({stored_package, values_secret});
  TRIMTAB_RETURN_IF_ERROR(UpdateValidCondition(ctx, stored_package, package));
  if (!package.ok()) return Terminal(Annotate(package.status(), StrCat("ServicePackage ", name)));
  TRIMTAB_ASSIGN_OR_RETURN(const ServerVersion server, Discovery(ctx.client()).Version());
  TRIMTAB_RETURN_IF_ERROR(Terminal(CheckAgainstServer(*package, server.minor_version)));
  absl::StatusOr<Release> release =
      Release::Create(*package, name_, binding.spec.namespace_.value_or("default"),
                      [&](std::string_view api_version, std::string_view kind) {
                        return cluster_.discovery().Find(api_version, kind);
                      });
  return absl::IsInvalidArgument(release.status()) ? Terminal(release.status())
                                                   : std::move(release);
}

absl::Status BindingState::RetainVersions(Context& ctx, const ServiceBinding& binding,
                                          bool should_release_others) {
  const v1alpha1::ServiceBindingStatus& status = binding.status;
  std::set<std::string> versions;
  for (const auto& version :
       {status.version, status.target_version, status.applied_version, status.crd_version}) {
    if (version) versions.insert(*version);
  }
  if (should_release_others && versions == retained_versions_) return absl::OkStatus();
  retained_versions_.clear();
  TRIMTAB_RETURN_IF_ERROR(package::RetainVersions(ctx.client(), name_, binding.spec.package,
                                                  versions, should_release_others));
  if (should_release_others) retained_versions_ = versions;
  return absl::OkStatus();
}

InformerOptions BindingState::MakeInformerOptions(const Resource& resource,
                                                  const ObjectKey& key) const {
  // For CRDs, select any value of kBindingLabel, because a CRD that several bindings share may be
  // labelled with another binding's name.
  if (GetStage(resource.api_version(), resource.kind) == Stage::kCrds)
    return {.labels = Selector::Parse(kBindingLabel).value()};
  InformerOptions options{.labels = {{kBindingLabel, name_}}};
  if (IsWatchedByName(resource)) {
    options.namespaces = {key.namespace_};
    options.fields = {{"metadata.name", key.name}};
  }
  return options;
}

std::shared_ptr<Informer> BindingState::StartWatch(const Resource& resource, const ObjectKey& key) {
  return cluster_.StartInformer(ToMetadataOnly(resource), MakeInformerOptions(resource, key));
}

absl::StatusOr<std::shared_ptr<Informer>> BindingState::Watch(Context& ctx,
                                                              const Resource& resource,
                                                              const ObjectKey& key) {
  return cluster_.Watch(ctx, ToMetadataOnly(resource), MakeInformerOptions(resource, key));
}

BindingSync::BindingSync(Context& context, const ServiceBinding& service_binding,
                         const Trigger& trigger)
    : ctx(context),
      binding(service_binding),
      state(BindingState::GetOrCreate(ctx, binding, trigger)),
      client(state->cluster().client(ctx)),
      policy(OwnershipPolicy::ForBinding(binding)),
      operation(ctx, binding) {
  policy.all_bindings = ctx.List<ServiceBinding>().value_or(SharedList<ServiceBinding>());
  policy.applier = state->cluster().applier();
}

}  // namespace trimtab::package
