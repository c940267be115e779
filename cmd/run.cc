#include "absl/strings/str_join.h"
#include "installation.h"
#include "profiling/handler.h"
#include "trimtab/api/files.h"
#include "trimtab/api/text.h"
#include "trimtab/base/crash_handler.h"
#include "trimtab/base/signals.h"
#include "trimtab/base/stack_trace.h"
#include "trimtab/diagnostics/otlp.h"

namespace trimtab::cmd {
namespace {

absl::StatusOr<std::map<std::string, Config>> LoadAdditionalClusters(const RunFlags& flags,
                                                                     const Settings& settings) {
  std::map<std::string, ConfigOptions> options_by_name = settings.clusters;
  for (const std::string& flag : flags.clusters) {
    const size_t separator_index = flag.find('=');
    options_by_name[flag.substr(0, separator_index)] = {.kubeconfig =
                                                            flag.substr(separator_index + 1)};
  }
  std::map<std::string, Config> configs;
  for (const auto& [name, config_options] : options_by_name) {
    const absl::StatusOr<Config> config = LoadConfig(config_options);
    TRIMTAB_RETURN_IF_ERROR(Annotate(config.status(), StrCat("cluster ", name)));
    settings.ApplyTo(configs[name] = *config);
  }
  return configs;
}

absl::StatusOr<std::optional<DispatcherOptions>> BuildEventSinkOptions(const RunFlags& flags) {
  if (flags.event_sink.empty()) return std::nullopt;
  // The dispatcher has one worker, so that an object's phase changes arrive in order while the sink
  // is healthy.
  DispatcherOptions options{.url = flags.event_sink, .workers = 1};
  if (!flags.event_sink_ca.empty()) {
    TRIMTAB_ASSIGN_OR_RETURN(options.ca_bundle, ReadFile(flags.event_sink_ca));
  }
  StartDeliveryThreads();
  return options;
}

absl::StatusOr<HostOptions> BuildHostOptions(const RunFlags& flags, const Settings& settings) {
  const ElectionTiming defaults;
  HostOptions options{.leader_elect = flags.leader_elect,
                      .election = {flags.lease_duration.value_or(defaults.lease),
                                   flags.renew_deadline.value_or(defaults.renew_deadline),
                                   flags.retry_period.value_or(defaults.retry)},
                      .force = flags.force,
                      .health_address = flags.health_address,
                      .metrics_address = flags.metrics_address,
                      .metrics_secure = flags.metrics_secure,
                      .metrics_cert_dir = flags.metrics_cert_dir,
                      .webhook_address = flags.webhook_address,
                      .webhook_service = flags.webhook_service,
                      .webhook_url = flags.webhook_url,
                      .webhook_cert_dir = flags.webhook_cert_dir};
  TRIMTAB_ASSIGN_OR_RETURN(options.installation, BuildInstallation(flags, settings));
  TRIMTAB_ASSIGN_OR_RETURN(options.clusters, LoadAdditionalClusters(flags, settings));
  TRIMTAB_ASSIGN_OR_RETURN(options.event_sink, BuildEventSinkOptions(flags));
  return options;
}

// Enables the diagnostics that need process-wide state, which a library must not install.
void EnableProcessDiagnostics(const RunFlags& flags, const Config& config,
                              const ProcessorMap& processors, const Cancellation& stop,
                              HostOptions& options) {
  const Installation& installation = options.installation;
  options.crash_journal = std::make_shared<CrashJournal>(
      StrCat(config.server, " ", installation.name, " ", absl::StrJoin(processors.names(), ",")));
  InstallCrashHandler({flags.termination_message_path, options.crash_journal});
  EnableThreadStackCapture();
  options.profile_handler = std::bind_front(HandleProfileRequest, stop);
  options.on_shutdown_timeout = [] {
    FlushLog();
    std::_Exit(1);
  };
  // OTEL_* variables are often injected into every pod, so an invalid one is not fatal.
  const absl::StatusOr<std::shared_ptr<Tracer>> tracer = StartOtlpTracer(
      installation.name.empty() ? "trimtab" : installation.name, processors.metrics());
  if (!tracer.ok()) LogError(StrCat("tracing is off: ", tracer.status().message()));
  options.tracer = tracer.value_or(nullptr);
}

}  // namespace

absl::Status RunProcessors(const RunFlags& flags) {
  const std::stop_token stop = StopOnSignal();
  TRIMTAB_ASSIGN_OR_RETURN(Settings settings, LoadSettings(flags));
  if (!flags.log_format.empty()) {
    settings.log_format = flags.log_format == "json" ? LogFormat::kJson : LogFormat::kText;
  }
  InitLogging(settings.log_format, flags.verbose ? Severity::kDebug : settings.log_level);
  ProcessorMap processors;
  TRIMTAB_RETURN_IF_ERROR(LoadProcessors(flags, settings, processors));
  TRIMTAB_ASSIGN_OR_RETURN(Config config,
                           LoadConfig({.kubeconfig = flags.kubeconfig, .context = flags.context}));
  settings.ApplyTo(config);
  TRIMTAB_ASSIGN_OR_RETURN(HostOptions options, BuildHostOptions(flags, settings));
  EnableProcessDiagnostics(flags, config, processors, stop, options);
  return RunHost(std::move(config), processors, options, stop);
}

}  // namespace trimtab::cmd
