#include "framework/runtime/sync/phase_event.h"

#include "support.h"
#include "trimtab/api/core_v1.h"

namespace trimtab::testing {
namespace {

// Returns the event for a Pod whose status changes from `old_status` to `new_status`, both in YAML.
std::optional<Json> MakePodPhaseEvent(std::string_view old_status, std::string_view new_status) {
  const auto make_pod = [](std::string_view status) {
    return ParseRecord(
        StrCat("{metadata: {namespace: ns, name: a, uid: u1}, status: ", status, "}"));
  };
  return ::trimtab::runtime_internal::MakePhaseChangedEvent(
      GetApiResource<core::v1::Pod>(), *make_pod(old_status), *make_pod(new_status));
}

TEST(PhaseEventTest, ChangedPhaseReturnsBothPhases) {
  EXPECT_EQ(MakePodPhaseEvent("{phase: Running}", "{phase: Failed, reason: Evicted, message: text}")
                .value_or(Json()),
            MustParseYaml(R"({apiVersion: v1, kind: Pod, namespace: ns, name: a, uid: u1,
                from: Running, phase: Failed, reason: Evicted, message: text})"));
}

TEST(PhaseEventTest, UnchangedPhaseReturnsNothing) {
  EXPECT_FALSE(
      MakePodPhaseEvent("{phase: Running}", "{phase: Running, message: text}").has_value());
}

}  // namespace
}  // namespace trimtab::testing
