#include "history/hot_loop/causal_chain.h"

#include <algorithm>

#include "history/hot_loop/loop_rules.h"
#include "trimtab/api/text.h"

namespace trimtab::runtime_internal {
namespace {

constexpr size_t kMaxParticipantCount = 16;
constexpr absl::Duration kRotationInterval = absl::Seconds(30);

int CountIterations(const CausalChain& chain) {
  int iteration_count = 0;
  for (const CausalChain::Participant& participant : chain.participants)
    iteration_count += participant.iteration_count;
  return iteration_count;
}

}  // namespace

CausalChainIndex::ChainPtr CausalChainIndex::ExtendChain(std::string participant_name,
                                                         const TriggerEvents& triggers,
                                                         absl::Time now) const {
  CausalChain chain;
  for (const TriggerEvent& event : triggers.recorded) {
    const FieldChanges& fields = event.fields;
    // The field manager is unknown for a deletion and for an update that only removes fields, so a
    // processor may have made such a change.
    const bool may_be_from_processor =
        fields.manager.empty() || fields.manager.starts_with(Record::kManagerPrefix);
    const ChainPtr preceding_chain = may_be_from_processor ? FindChain(event.object) : nullptr;
    // A status update by a child's own controller neither continues nor ends a chain.
    if (preceding_chain == nullptr && IsChildStatusUpdate(event)) continue;
    if (preceding_chain == nullptr || triggers.dropped_count > 0) {
      chain = {};
      break;
    }
    if (chain.participants.empty() || CountIterations(*preceding_chain) > CountIterations(chain))
      chain = {preceding_chain->participants, event.object,
               fields.paths.empty() ? "" : fields.paths[0]};
  }
  auto& participants = chain.participants;
  const auto own_participant =
      std::ranges::find(participants, participant_name, &CausalChain::Participant::name);
  if (own_participant == participants.end()) {
    if (participants.size() == kMaxParticipantCount) participants.erase(participants.begin());
    participants.push_back(
        {.name = std::move(participant_name), .iteration_count = 1, .first_iteration_time = now});
  } else if (own_participant + 1 != participants.end()) {
    ++own_participant->iteration_count;
    std::rotate(own_participant, own_participant + 1, participants.end());
  } else {
    chain.is_self_triggered = true;
  }
  return std::make_shared<CausalChain>(std::move(chain));
}

void CausalChainIndex::RecordWrite(std::string_view object, ChainPtr chain, absl::Time now) {
  const absl::MutexLock lock(&mutex_);
  if (now >= rotation_time_ ||
      chains_by_object_hash_.current_generation_size() >= kMaxLoopKeyCount) {
    chains_by_object_hash_.StartGeneration();
    rotation_time_ = now + kRotationInterval;
  }
  chains_by_object_hash_.Put(absl::HashOf(ToAbslStringView(object)), std::move(chain));
}

CausalChainIndex::ChainPtr CausalChainIndex::FindChain(std::string_view object) const {
  const size_t hash = absl::HashOf(ToAbslStringView(object));
  const absl::MutexLock lock(&mutex_);
  return chains_by_object_hash_.Get(hash);
}

}  // namespace trimtab::runtime_internal
