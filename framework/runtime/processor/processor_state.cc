#include "processor/processor_state.h"

#include <algorithm>

#include "trimtab/api/text.h"

namespace trimtab::runtime_internal {
namespace {

// Returns the processor's previous field managers, followed by `current_manager`.
std::vector<std::string> ListFieldManagers(const ProcessorSpec& spec,
                                           const std::string& current_manager) {
  std::vector<std::string> managers = spec.previous_field_managers;
  managers.push_back(current_manager);
  return managers;
}

}  // namespace

ProcessorState::ProcessorState(ProcessorSpec processor_spec, Cluster& target_cluster)
    : spec(std::move(processor_spec)),
      cluster(target_cluster),
      field_manager(StrCat(Record::kManagerPrefix, "/", spec.name)),
      sources(spec),
      status{spec.name, spec.sources[0].resource, StatusSchema::Find(*spec.sources[0].type),
             ListFieldManagers(spec, field_manager), target_cluster},
      history(static_cast<size_t>(std::max(spec.settings.history_kilobytes, 0)) * 1024),
      events(target_cluster.client().WithFieldManager(field_manager), field_manager) {}

}  // namespace trimtab::runtime_internal
