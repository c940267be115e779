#include "trimtab/diagnostics/endpoints.h"

#include "access.h"
#include "pages.h"
#include "trimtab/api/text.h"

namespace trimtab {
namespace {

std::optional<ServerResponse> CheckRequestMethod(const ServerRequest& request) {
  if (request.method == "GET" || request.method == "HEAD") return std::nullopt;
  return ServerResponse{.status = 405,
                        .body = "method not allowed: use GET or HEAD\n",
                        .headers = {{"Allow", "GET, HEAD"}}};
}

}  // namespace

absl::StatusOr<std::unique_ptr<HttpServer>> ServeProbes(std::string address, Probes probes) {
  return HttpServer::Start(
      {.address = std::move(address), .limits = kDiagnosticLimits, .handler_thread_count = 1},
      [probes = std::move(probes)](const ServerRequest& request) -> ServerResponse {
        if (request.path != "/healthz" && request.path != "/readyz") {
          return {404, "not found: valid paths are /healthz and /readyz\n"};
        }
        if (auto error_response = CheckRequestMethod(request)) return *std::move(error_response);
        const auto& probe = request.path == "/healthz" ? probes.healthy : probes.ready;
        const absl::Status status = probe ? probe() : absl::OkStatus();
        return status.ok() ? ServerResponse{200, "ok\n"}
                           : ServerResponse{503, StrCat(status.message(), "\n")};
      });
}

absl::Status CheckHealth(const Processor& processor, bool should_run_workers) {
  const ProcessorStats stats = processor.stats();
  if (const std::vector<ActiveSync> stuck_syncs = processor.ListStuckSyncs();
      !stuck_syncs.empty()) {
    std::string stuck_keys;
    for (const ActiveSync& sync : stuck_syncs)
      stuck_keys += StrCat(stuck_keys.empty() ? "" : ", ", sync.key);
    return absl::DeadlineExceededError(
        StrCat("processor ", processor.name(), " has ", stuck_syncs.size(), " of ",
               stats.configured_workers, " workers stuck past its sync deadline of ",
               absl::FormatDuration(processor.spec().settings.timeout), ": ", stuck_keys));
  }
  if (should_run_workers && stats.running_workers < stats.configured_workers) {
    return absl::UnavailableError(StrCat("processor ", processor.name(), " has ",
                                         stats.running_workers, " of its ",
                                         stats.configured_workers, " workers"));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<HttpServer>> ServeMetrics(std::string address, Metrics metrics,
                                                         MetricsAccess access,
                                                         std::optional<DiagnosticsTarget> target) {
  TRIMTAB_ASSIGN_OR_RETURN(const bool is_loopback, HttpServer::IsLoopback(address));
  if (!is_loopback && !access.authorizer_config) {
    return absl::InvalidArgumentError(StrCat(
        "metrics address ", address, " is not a loopback address and would be unauthenticated; ",
        "set MetricsAccess.authorizer_config"));
  }
  // The client sends no token over plain HTTP, and such a server may review another identity.
  if (access.authorizer_config && !access.authorizer_config->server.starts_with("https://")) {
    return absl::FailedPreconditionError(
        "metrics authorization requires an https:// API server URL");
  }
  if (access.authorizer_config && !access.certificate) {
    TRIMTAB_ASSIGN_OR_RETURN(Certificate self_signed_certificate,
                             SelfSignedCertificate({"localhost"}, absl::Hours(10 * 365 * 24)));
    access.certificate = [self_signed_certificate = std::move(self_signed_certificate)] {
      return self_signed_certificate;
    };
  }
  return HttpServer::Start(
      {std::move(address), std::move(access.certificate), kDiagnosticLimits},
      [metrics = std::move(metrics), authorizer_config = std::move(access.authorizer_config),
       target = std::move(target)](const ServerRequest& request) -> ServerResponse {
        const bool is_scrape = request.path == "/metrics";
        if (target && request.path == "/")
          return {.status = 302, .headers = {{"Location", "status"}}};
        const bool is_profile =
            target && target->profile_handler && request.path.starts_with("/debug/pprof/");
        if (!is_scrape && !is_profile &&
            !(target && (request.path == "/why" || request.path == "/status"))) {
          return {404, target ? "not found: valid paths are /metrics, /status and /why\n"
                              : "not found: the only valid path is /metrics\n"};
        }
        std::optional<ServerResponse> error_response = CheckRequestMethod(request);
        if (!error_response && authorizer_config) {
          error_response = diagnostics_internal::AuthorizeRequest(
              *authorizer_config, target ? target->installation : ObjectKey(), request);
        } else if (!error_response && !is_scrape) {
          error_response = diagnostics_internal::CheckLoopbackHost(request);
        }
        if (error_response) return *std::move(error_response);
        if (is_scrape) return {200, metrics.Scrape(), "text/plain; version=0.0.4; charset=utf-8"};
        if (is_profile) return target->profile_handler(request);
        const diagnostics_internal::QueryParameters parameters =
            diagnostics_internal::ParseQuery(request.query);
        return request.path == "/why"
                   ? diagnostics_internal::HandleWhyRequest(*target, parameters)
                   : diagnostics_internal::HandleStatusRequest(*target, parameters);
      });
}

}  // namespace trimtab
