#include "processor/sources.h"

#include <algorithm>

#include "trimtab/api/api_version.h"
#include "trimtab/api/key_namespace.h"
#include "trimtab/api/text.h"
#include "trimtab/election/share.h"

namespace trimtab::runtime_internal {

using Role = ProcessorSpec::Role;

std::string DescribeObject(const Resource& resource, std::string_view key,
                           std::string_view cluster) {
  return StrCat(resource.kind, " ", key, cluster.empty() ? "" : " in ", cluster);
}

std::optional<std::string> GetControllerKey(const Record& child, const Resource& owner) {
  const std::optional<Record::Owner> controller = child.controller();
  // Ignores the version, since all versions of a kind refer to the same objects.
  if (!controller || controller->kind != owner.kind ||
      ParseApiVersion(controller->api_version).group != owner.group) {
    return std::nullopt;
  }
  return owner.namespaced ? StrCat(child.namespace_(), "/", controller->name)
                          : StrCat(controller->name);
}

absl::Status Sources::Open(Cluster& cluster) {
  for (const ProcessorSpec::Source& source : spec_.sources) {
    TRIMTAB_ASSIGN_OR_RETURN(Cluster * source_cluster, cluster.Peer(source.cluster));
    sources_.push_back({source, *source_cluster,
                        source_cluster->Acquire(source.resource, MakeInformerOptions(source))});
  }
  for (const ProcessorSpec::Index& index : spec_.indexes) {
    Index& added_index = indexes_.emplace_back();
    absl::StatusOr<SourceList> indexed_sources = FindReadable(index.resource, "");
    // If the local cluster has no source of the kind, the index uses the first other cluster that
    // has one.
    for (const Source& other : sources_) {
      if (indexed_sources.ok() || other.spec.resource != index.resource) continue;
      added_index.cluster = other.spec.cluster;
      indexed_sources = FindReadable(index.resource, added_index.cluster);
    }
    TRIMTAB_RETURN_IF_ERROR(indexed_sources.status());
    for (const Source* source : *indexed_sources)
      added_index.by_informer[source->informer.get()] = source->informer->AddIndex(index.function);
  }
  return absl::OkStatus();
}

InformerOptions Sources::MakeInformerOptions(const ProcessorSpec::Source& source) const {
  InformerOptions options = source.options;
  if (spec_.share == nullptr || source.unsharded) return options;
  if (source.role == Role::kFor) {
    options.share = [share = spec_.share](const Record& object) {
      return share->Holds(object.key());
    };
  } else if (source.role == Role::kOwns) {
    options.share = [share = spec_.share, owner = spec_.sources[0].resource](const Record& child) {
      const std::optional<std::string> key = GetControllerKey(child, owner);
      return key && share->Holds(*key);
    };
  }
  // Lets the API server filter the watch by namespace ranges. That requires both the For kind and
  // the watched kind to be namespaced, since only then is a child in its owner's namespace.
  if (options.share && spec_.share->shard_by() == ShardBy::kNamespace &&
      spec_.sources[0].resource.namespaced && source.resource.namespaced) {
    options.get_shard_ranges = [share = spec_.share] { return share->owned_ranges(); };
  }
  return options;
}

bool Sources::IsKeyAssigned(std::string_view key) const {
  return primary().WatchesNamespace(internal::GetKeyNamespace(key)) &&
         (spec_.share == nullptr || spec_.share->Holds(key));
}

const Sources::Source& Sources::GetSource(const Informer& informer) const {
  return *std::ranges::find(sources_, &informer,
                            [](const Source& source) { return source.informer.get(); });
}

absl::StatusOr<Sources::SourceList> Sources::FindReadable(const Resource& resource,
                                                          std::string_view cluster) const {
  SourceList readable_sources;
  for (const Source& source : sources_) {
    const Resource& watched_resource = source.spec.resource;
    if (!watched_resource.SameKind(resource) || watched_resource.version != resource.version ||
        (watched_resource.metadata_only && !resource.metadata_only) ||
        source.spec.cluster != cluster) {
      continue;
    }
    readable_sources.insert(
        source.is_reads_or_watches()
            ? std::ranges::find_if_not(readable_sources, &Source::is_reads_or_watches)
            : readable_sources.end(),
        &source);
  }
  if (!readable_sources.empty()) return readable_sources;
  const std::string problem =
      StrCat("doesn't watch whole objects of ", resource.api_version(), " ", resource.kind);
  const std::string call = StrCat("Reads<", resource.kind, ">()");
  if (cluster.empty()) return WithRemedy(MakeUndeclaredError(problem, call), "or use ReadLive");
  return MakeUndeclaredError(StrCat(problem, " in ", cluster),
                             StrCat(call, ".In(\"", cluster, "\")"));
}

absl::StatusOr<const Sources::Source*> Sources::FindFirstInCluster(std::string_view cluster) const {
  for (const Source& source : sources_) {
    if (source.spec.cluster == cluster) return &source;
  }
  return MakeUndeclaredError(StrCat("has no kind in the cluster ", cluster),
                             StrCat("Reads<Kind>().In(\"", cluster, "\")"));
}

absl::Status Sources::CheckUnsharded(const Source& source) const {
  if (!source.is_sharded()) return absl::OkStatus();
  const std::string& kind = source.spec.resource.kind;
  return MakeUndeclaredError(
      StrCat("is sharded, so this replica has only some objects of ", kind),
      StrCat("Unsharded(), after ", source.spec.role == Role::kFor ? "For<" : "Owns<", kind, ">,"));
}

absl::StatusOr<Informer*> Sources::FindOwnedInformer(std::string_view api_version,
                                                     std::string_view kind) const {
  for (const auto& [source, cluster, informer] : sources_) {
    if (source.role == Role::kOwns && source.resource.kind == kind &&
        source.resource.api_version() == api_version) {
      return informer.get();
    }
  }
  return MakeUndeclaredError(StrCat("doesn't own ", api_version, " ", kind),
                             StrCat("Owns<", kind, ">()"));
}

absl::StatusOr<const Sources::Index*> Sources::FindIndex(const Resource& resource,
                                                         std::string_view name) const {
  for (size_t i = 0; i < indexes_.size(); ++i) {
    if (spec_.indexes[i].name == name && spec_.indexes[i].resource.SameKind(resource))
      return &indexes_[i];
  }
  return MakeUndeclaredError(StrCat("has no index \"", name, "\" of ", resource.kind),
                             StrCat("Index<", resource.kind, ">(\"", name, "\", function)"));
}

absl::Status Sources::MakeUndeclaredError(std::string_view problem, std::string_view call) const {
  return Terminal(absl::FailedPreconditionError(
      StrCat("processor ", spec_.name, " ", problem, "; add .", call, " to its declaration")));
}

}  // namespace trimtab::runtime_internal
