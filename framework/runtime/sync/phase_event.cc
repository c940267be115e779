#include "sync/phase_event.h"

namespace trimtab::runtime_internal {

std::optional<Json> MakePhaseChangedEvent(const Resource& resource, const Record& before,
                                          const Record& after) {
  const Json previous_status = before.ToJson(resource).value_or(Json())["status"];
  const Json status = after.ToJson(resource).value_or(Json())["status"];
  if (status["phase"] == previous_status["phase"]) return std::nullopt;
  return Json(Json::Map{{"apiVersion", resource.api_version()},
                        {"kind", resource.kind},
                        {"namespace", before.namespace_()},
                        {"name", before.name()},
                        {"uid", before.uid()},
                        {"from", previous_status["phase"]},
                        {"phase", status["phase"]},
                        {"reason", status["reason"]},
                        {"message", status["message"]}});
}

}  // namespace trimtab::runtime_internal
