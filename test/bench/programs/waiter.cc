// A plugin whose handler sleeps for 50 ms, to simulate a call to an external system.

#include <trimtab/api/core_v1.h>
#include <trimtab/trimtab.h>

TRIMTAB_PLUGIN(processors) {
  processors.For<core::v1::ConfigMap>("waiter").Sync(
      [](trimtab::Context& ctx, const core::v1::ConfigMap&) -> trimtab::Result {
        TRIMTAB_RETURN_IF_ERROR(ctx.cancellation().Sleep(absl::Milliseconds(50)));
        return trimtab::Done();
      });
}
