// `trimtab resolve`.

#include <iostream>

#include "traffic_commands.h"
#include "trimtab/api/status.h"
#include "trimtab/api/text.h"
#include "trimtab/base/log.h"
#include "trimtab/base/signals.h"

namespace trimtab::cmd {
namespace {

std::string FormatAddresses(const Resolution& resolution) {
  std::string lines;
  for (const Address& address : resolution.addresses) lines += address.ToString() + "\n";
  return lines;
}

// Prints each new address list until `stop` is requested or standard output is closed.
absl::Status WatchAddresses(const Resolver& resolver, const std::stop_token& stop) {
  std::optional<std::string> printed_lines;
  bool is_stale = false;
  const absl::Status status = resolver.Watch(stop, [&](const ResolutionPtr& resolution) {
    if (std::exchange(is_stale, resolution->stale()) != resolution->stale()) {
      std::cerr << (is_stale ? StrCat("trimtab: stale: ", resolution->failure.message())
                             : "trimtab: up to date")
                << '\n';
    }
    const std::string lines = FormatAddresses(*resolution);
    if (std::exchange(printed_lines, lines) != lines) std::cout << lines << '\n' << std::flush;
    return std::cout.good();
  });
  return stop.stop_requested() ? absl::OkStatus() : status;
}

}  // namespace

absl::StatusOr<ResolutionPtr> WaitForFirstResolution(const Resolver& resolver,
                                                     const Cancellation& cancellation) {
  ResolutionPtr first_resolution;
  const absl::Status status = resolver.Watch(
      cancellation.WithTimeout(absl::Seconds(30)), [&](const ResolutionPtr& resolution) {
        first_resolution = resolution;
        return !resolution->known() && resolution->failure.ok();
      });
  TRIMTAB_RETURN_IF_ERROR(Annotate(status, "waiting for the API server"));
  if (!first_resolution->known()) return first_resolution->failure;
  return first_resolution;
}

absl::Status ResolveService(const ResolveFlags& flags) {
  const std::stop_token stop = StopOnSignal();
  InitLogging();
  TRIMTAB_ASSIGN_OR_RETURN(const Client client, Client::Connect(flags.cluster));
  // Credentials are awaited separately, since the timeout of WaitForFirstResolution is too short
  // for an interactive login.
  TRIMTAB_RETURN_IF_ERROR(client.transport().WaitForCredentials(stop));
  const Resolver resolver(EndpointSliceDiscoverer(client, *flags.target));
  TRIMTAB_ASSIGN_OR_RETURN(const ResolutionPtr first_resolution,
                           WaitForFirstResolution(resolver, stop));
  if (first_resolution->empty()) {
    const absl::Status service_status =
        CheckServiceExists(client.WithCancellation(stop), *flags.target);
    if (absl::IsNotFound(service_status) && !flags.watch) return service_status;
    std::cerr << "trimtab: "
              << (absl::IsNotFound(service_status) ? service_status.message() : "no live address")
              << '\n';
  }
  if (flags.watch) return WatchAddresses(resolver, stop);
  std::cout << FormatAddresses(*first_resolution);
  return absl::OkStatus();
}

}  // namespace trimtab::cmd
