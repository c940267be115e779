// The processors that the stress tests run. Neither deletes a duplicate child, so the tests detect
// every duplicate.

#include <trimtab/api/core_v1.h>
#include <trimtab/trimtab.h>

#include "widget.h"

namespace trimtab {
namespace {

using core::v1::ConfigMap;
using core::v1::Secret;

// Copies spec.size to an owned ConfigMap and to the status.
Result SyncMirror(Context& ctx, const Widget& widget) {
  TRIMTAB_RETURN_IF_ERROR(ctx.ApplyOwned(ConfigMap{.metadata = {.name = widget.metadata.name},
                                                   .data = {{"value", StrCat(widget.spec.size)}}})
                              .status());
  return ctx.SetStatus(widget, {.size = widget.spec.size});
}

// Returns the key of a ConfigMap that simulates an external resource: it has no owner reference, so
// only the cleanup handler deletes it.
ObjectKey GetExternalRecordKey(const Widget& widget) {
  return {widget.metadata.namespace_, "record-" + widget.metadata.name};
}

// Maintains the external record and one owned Secret for each item of spec.parts, and then calls
// SyncMirror.
Result SyncAssembler(Context& ctx, const Widget& widget) {
  if (const ObjectKey record_key = GetExternalRecordKey(widget);
      !ctx.Get<ConfigMap>(record_key).ok()) {
    TRIMTAB_RETURN_IF_ERROR(
        Api<ConfigMap>(ctx.client())
            .Apply({.metadata = {.name = record_key.name, .namespace_ = record_key.namespace_}})
            .status());
  }
  TRIMTAB_ASSIGN_OR_RETURN(const auto children, ctx.ListOwned<Secret>());
  for (const std::string& part : widget.spec.parts) {
    bool has_child = false;
    for (const auto& child : children) {
      if (child->metadata.labels.at("part") != part) continue;
      TRIMTAB_RETURN_IF_ERROR(ctx.Keep(*child));
      has_child = true;
    }
    if (has_child) continue;
    const Secret child{
        .metadata = {.generate_name = widget.metadata.name + "-", .labels = {{"part", part}}}};
    TRIMTAB_RETURN_IF_ERROR(ctx.CreateOwned(child).status());
  }
  TRIMTAB_RETURN_IF_ERROR(ctx.Prune<Secret>());
  return SyncMirror(ctx, widget);
}

Result CleanUpAssembler(Context& ctx, const Widget& widget) {
  return IgnoreNotFound(Api<ConfigMap>(ctx.client()).Delete(GetExternalRecordKey(widget)));
}

}  // namespace
}  // namespace trimtab

TRIMTAB_PLUGIN(processors) {
  processors.For<Widget>("mirror").Owns<core::v1::ConfigMap>().Sync(trimtab::SyncMirror);
  processors.For<Widget>("assembler")
      .Owns<core::v1::ConfigMap>()
      .Owns<core::v1::Secret>()
      .Cleanup("test.trimtab.dev/record", trimtab::CleanUpAssembler)
      .Backoff(trimtab::ExponentialLimiter(absl::Milliseconds(5), absl::Milliseconds(500)))
      .Sync(trimtab::SyncAssembler);
}
