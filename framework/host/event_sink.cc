#include "event_sink.h"

#include "trimtab/api/text.h"

namespace trimtab::host_internal {

absl::StatusOr<std::shared_ptr<void>> ConnectEventSink(const ResolvedInstallation& installation,
                                                       DispatcherOptions options,
                                                       const Metrics& metrics) {
  constexpr absl::Duration kDrainTimeout = absl::Seconds(5);
  options.metrics = metrics;
  absl::StatusOr<std::shared_ptr<Dispatcher>> new_dispatcher =
      Dispatcher::Create(std::move(options));
  if (!new_dispatcher.ok()) return Annotate(new_dispatcher.status(), "the event sink");
  const std::shared_ptr<Dispatcher>& dispatcher = *new_dispatcher;
  for (Processor* processor : installation.processors) {
    processor->spec().publish =
        [dispatcher, source = StrCat("/trimtab/", installation.name, "/", processor->name())](
            const std::string& type, const std::string& key, const Json& data) {
          dispatcher
              ->Publish({.type = type,
                         .source = source,
                         .subject = key,
                         .content_type = "application/json",
                         .data = data.Dump()})
              .IgnoreError();
        };
  }
  return std::shared_ptr<void>(dispatcher.get(), [=, processors = installation.processors](void*) {
    for (Processor* processor : processors) processor->spec().publish = nullptr;
    dispatcher->Shutdown(kDrainTimeout);
  });
}

}  // namespace trimtab::host_internal
