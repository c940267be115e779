#include "sync/offline_sync.h"

#include "sync/sync.h"

namespace trimtab::internal {

Result RunOfflineSync(const ProcessorSpec& spec, const Client& client,
                      absl::FunctionRef<std::vector<Json>(const Resource&)> list_objects,
                      const ObjectKey& key) {
  Cluster cluster(client, {.tuning = {.streaming_list = false}});
  runtime_internal::ProcessorState processor_state(spec, cluster);
  TRIMTAB_RETURN_IF_ERROR(processor_state.sources.Open(cluster));
  // The informers' lists were empty, so add the stored objects as if they were write responses.
  for (const auto& [source, source_cluster, informer] : processor_state.sources.all()) {
    for (const Json& object : list_objects(source.resource)) {
      TRIMTAB_ASSIGN_OR_RETURN(const RecordPtr record,
                               Record::From(object.Dump(), Encoding::kJson));
      informer->RecordResponse(record);
    }
  }
  WorkQueue queue;
  queue.Add(RawApi(client, spec.sources[0].resource).Resolve(key).ToString());
  const Work work = queue.TryTake().value();
  runtime_internal::SyncObserver null_observer;
  return runtime_internal::Sync(processor_state, work, /*permit=*/{}, null_observer).Run();
}

}  // namespace trimtab::internal
