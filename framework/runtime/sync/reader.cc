#include "trimtab/runtime/reader.h"

#include <algorithm>

#include "sync/handler_dependencies.h"
#include "trimtab/api/text.h"
#include "trimtab/base/log.h"

namespace trimtab {
namespace {

using Source = runtime_internal::Sources::Source;

// Reads `key` from the API server, and applies the selectors, filter and transform of `source`, so
// that the result is what an unsharded cache would hold. Returns `not_found_error` if the object is
// filtered out, or is the synced object, for which the cache is authoritative.
absl::StatusOr<RecordPtr> ReadOutsideShard(const runtime_internal::ReaderDependencies& sync,
                                           const Source& source, const ObjectKey& key,
                                           const absl::Status& not_found_error) {
  if (source.spec.role == ProcessorSpec::Role::kFor && key == sync.owner.key)
    return not_found_error;
  TRIMTAB_ASSIGN_OR_RETURN(RecordPtr record, sync.client.ReadLive(source.spec.resource, key));
  const InformerOptions& options = source.spec.options;
  if (!options.Selects(source.spec.resource, *record)) return not_found_error;
  if (options.admit) record = options.admit(record);
  if (record == nullptr) return not_found_error;
  return record;
}

// Returns an error if `source` is sharded, since a search of its cache would be incomplete. The
// exception is a mapper's search of the For kind: it looks for keys to enqueue, so it needs only
// this replica's shard.
absl::Status CheckSearchable(const runtime_internal::Sources& sources, const Source& source,
                             bool is_mapper) {
  return is_mapper && source.spec.role == ProcessorSpec::Role::kFor
             ? absl::OkStatus()
             : sources.CheckUnsharded(source);
}

// Ranks the errors of several caches; if none has the object, Get returns the highest. A real
// failure outranks NotFound, since the failed cache might hold the object, and NotFound outranks an
// unwatched namespace (FailedPrecondition).
int GetErrorRank(const absl::Status& error) {
  if (error.ok()) return 0;
  if (absl::IsFailedPrecondition(error)) return 1;
  return absl::IsNotFound(error) ? 2 : 3;
}

}  // namespace

ObjectKey Reader::AddDefaultNamespace(const Resource& resource, ObjectKey key) const {
  if (resource.namespaced && key.namespace_.empty()) key.namespace_ = default_namespace_;
  return key;
}

absl::StatusOr<AnyObject> Reader::GetTypeErased(const Resource& resource, const TypeInfo& type,
                                                const ObjectKey& key) const {
  TRIMTAB_ASSIGN_OR_RETURN(const auto sources, sources_.FindReadable(resource, cluster_));
  absl::Status error;
  for (const Source* source : sources) {
    const Informer& informer = *source->informer;
    absl::StatusOr<RecordPtr> record = key.namespace_.empty()
                                           ? informer.Get(AddDefaultNamespace(resource, key))
                                           : informer.Get(key);
    if (absl::IsNotFound(record.status()) && source->is_sharded()) {
      if (sync_ != nullptr) {
        record =
            ReadOutsideShard(*sync_, *source, AddDefaultNamespace(resource, key), record.status());
      } else if (source == sources.front()) {
        record = sources_.CheckUnsharded(*source);
        // Log the error here, since the mapper that called Get cannot return it.
        LogError(ToStdStringView(record.status().message()));
      }
    }
    if (record.ok()) {
      if (sync_ != nullptr) sync_->redactor.RecordRead(resource, *record);
      return informer.Decode(*record, type);
    }
    if (GetErrorRank(record.status()) > GetErrorRank(error)) error = record.status();
  }
  return error;
}

absl::StatusOr<std::vector<RecordPtr>> Reader::SearchCaches(const Resource& resource,
                                                            std::string_view cluster,
                                                            SearchFunction search) const {
  TRIMTAB_ASSIGN_OR_RETURN(const auto sources, sources_.FindReadable(resource, cluster));
  const RecordPtr owner = sync_ != nullptr ? sync_->owner.record : nullptr;
  std::vector<RecordPtr> merged_records;
  absl::Status unwatched_error;
  int searched_count = 0;
  for (const Source* source : sources) {
    // If the kind is also declared with Reads or Watches, its Owns cache contributes only the
    // owner's children. That cache usually holds every object of the kind, and would bypass their
    // selectors.
    const bool is_limited_to_children =
        sources.front()->is_reads_or_watches() && !source->is_reads_or_watches();
    if (is_limited_to_children &&
        (owner == nullptr || source->spec.role != ProcessorSpec::Role::kOwns))
      continue;
    if (!is_limited_to_children)
      TRIMTAB_RETURN_IF_ERROR(CheckSearchable(sources_, *source, /*is_mapper=*/sync_ == nullptr));
    absl::StatusOr<std::vector<RecordPtr>> records = search(*source->informer);
    if (absl::IsFailedPrecondition(records.status())) {
      unwatched_error.Update(records.status());
      continue;
    }
    if (!records.ok() || sources.size() == 1) return records;
    ++searched_count;
    std::ranges::copy_if(
        *records, std::back_inserter(merged_records), [&](const RecordPtr& record) {
          return !is_limited_to_children ||
                 record->controller().value_or(Record::Owner()).uid == owner->uid();
        });
  }
  if (searched_count == 0) return unwatched_error;
  std::ranges::stable_sort(merged_records, {}, &Record::key);
  merged_records.erase(std::ranges::unique(merged_records, {}, &Record::key).begin(),
                       merged_records.end());
  return merged_records;
}

absl::StatusOr<std::vector<AnyObject>> Reader::ListTypeErased(const Resource& resource,
                                                              const TypeInfo& type,
                                                              const Query& query) const {
  const auto list = [&](const Informer& informer) { return informer.List(query); };
  return DecodeAll(resource, SearchCaches(resource, cluster_, list), type);
}

absl::StatusOr<std::vector<AnyObject>> Reader::FindTypeErased(const Resource& resource,
                                                              const TypeInfo& type,
                                                              std::string_view index,
                                                              std::string_view value) const {
  return DecodeAll(resource, FindRecords(resource, index, value), type);
}

std::vector<ObjectKey> Reader::FindKeysTypeErased(const Resource& resource, std::string_view index,
                                                  std::string_view value) const {
  const absl::StatusOr<std::vector<RecordPtr>> records = FindRecords(resource, index, value);
  std::vector<ObjectKey> keys;
  if (records.ok()) {
    for (const RecordPtr& record : *records) keys.push_back(ObjectKey::Parse(record->key()));
  } else if (sync_ != nullptr) {
    sync_->deferred_error.Update(records.status());
  } else {
    LogError(ToStdStringView(records.status().message()));
  }
  return keys;
}

absl::StatusOr<std::vector<RecordPtr>> Reader::FindRecords(const Resource& resource,
                                                           std::string_view index,
                                                           std::string_view value) const {
  TRIMTAB_ASSIGN_OR_RETURN(const auto* declared_index, sources_.FindIndex(resource, index));
  return SearchCaches(
      resource, declared_index->cluster,
      [&](const Informer& informer) -> absl::StatusOr<std::vector<RecordPtr>> {
        const auto entry = declared_index->by_informer.find(&informer);
        if (entry != declared_index->by_informer.end()) return entry->second(value);
        return absl::FailedPreconditionError(StrCat(
            "index \"", index, "\" is declared for another version or form of ", resource.kind));
      });
}

absl::StatusOr<std::vector<AnyObject>> Reader::DecodeAll(
    const Resource& resource, const absl::StatusOr<std::vector<RecordPtr>>& records,
    const TypeInfo& type) const {
  TRIMTAB_ASSIGN_OR_RETURN(const auto sources, sources_.FindReadable(resource, cluster_));
  if (sync_ != nullptr && records.ok()) {
    for (const RecordPtr& record : *records) sync_->redactor.RecordRead(resource, record);
  }
  return sources.front()->informer->Decode(records, type);
}

}  // namespace trimtab
