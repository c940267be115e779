#include "sync/lifecycle.h"

#include <algorithm>

namespace trimtab::runtime_internal {

LifecycleAction ChooseLifecycleAction(const ProcessorSpec& spec, const Record& object) {
  using enum LifecycleAction;
  if (object.annotation(kPausedAnnotation) == "true") return kPause;
  const bool has_finalizer = HasOwnFinalizer(spec, object);
  if (object.deleting()) return has_finalizer ? kCleanUp : kSyncDeletedKey;
  return spec.cleanup && !has_finalizer ? kAddFinalizerAndSync : kSync;
}

bool HasOwnFinalizer(const ProcessorSpec& spec, const Record& object) {
  return spec.cleanup &&
         std::ranges::contains(object.finalizers(), std::string_view(spec.finalizer));
}

Json MakeFinalizerPatch(const Record& object, std::string_view finalizer, bool should_be_present) {
  Json::Array finalizers;
  for (const std::string_view name : object.finalizers()) {
    if (name != finalizer) finalizers.emplace_back(name);
  }
  if (should_be_present) finalizers.emplace_back(finalizer);
  const Json metadata =
      Json::Map{{"resourceVersion", object.resource_version()}, {"finalizers", finalizers}};
  return Json::Map{{"metadata", metadata}};
}

}  // namespace trimtab::runtime_internal
