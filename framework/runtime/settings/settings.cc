#include "trimtab/runtime/settings.h"

#include <filesystem>

#include "settings/settings_section.h"
#include "trimtab/api/files.h"
#include "trimtab/api/text.h"

namespace trimtab {
namespace {

using runtime_internal::SettingsSection;

constexpr int kMaxWorkers = 1000;
constexpr int kMaxHistoryKilobytes = 1 << 20;
constexpr int kMaxBurst = 1'000'000;

// Overwrites `per_second` and `burst` with the values in the `rateLimit` section `rate`. A section
// that is not empty must result in a positive `per_second`.
void ReadRateLimit(SettingsSection rate, double& per_second, int& burst) {
  rate.ReadPositive("perSecond", per_second);
  rate.Read("burst", burst, 1, kMaxBurst);
  if (!rate.empty() && per_second == 0) rate.ReportInvalidValue("perSecond", "a positive number");
}

void ReadClientSettings(SettingsSection client, Config& config) {
  client.ReadPositive("timeout", config.timeout);
  ReadRateLimit(client.ReadSection("rateLimit"), config.requests_per_second, config.burst);
}

void ReadProcessorSettings(SettingsSection processor, ProcessorSettings& settings) {
  processor.Read("workers", settings.workers, 1, kMaxWorkers);
  processor.ReadPositive("timeout", settings.timeout);
  processor.ReadPositive("resync", settings.resync);
  processor.Read("debounce", settings.queue.debounce);
  processor.Read("historyKilobytes", settings.history_kilobytes, 0, kMaxHistoryKilobytes);
  processor.Read("hotLoops", settings.hot_loops);
  processor.ReadPositive("lateWriteWindow", settings.late_write_window);

  double per_second = 0;
  int burst = 10;
  ReadRateLimit(processor.ReadSection("rateLimit"), per_second, burst);
  if (per_second > 0) settings.queue.event_limiter = TokenBucketLimiter(per_second, burst);

  SettingsSection backoff = processor.ReadSection("backoff");
  absl::Duration first_delay = kFirstBackoff;
  absl::Duration max_delay = kMaxBackoff;
  backoff.ReadPositive("first", first_delay);
  backoff.ReadPositive("max", max_delay);
  if (max_delay < first_delay)
    backoff.ReportInvalidValue("max",
                               StrCat("at least first, ", absl::FormatDuration(first_delay)));
  if (!backoff.empty()) settings.queue.backoff = ExponentialLimiter(first_delay, max_delay);
}

// Overwrites the defaults in `values` with the entries of `section`. An entry must have the type of
// its default, unless the default is null.
void ReadCustomSettings(SettingsSection section, Json& values) {
  for (auto& [key, value] : values.MutableMap()) {
    const Json& file_value = section.ReadRaw(key);
    if (file_value.is_null()) continue;
    const bool is_int_for_double =
        value.type() == Json::Type::kDouble && file_value.type() == Json::Type::kInt;
    if (value.is_null() || file_value.type() == value.type() || is_int_for_double) {
      value = file_value;
    } else {
      section.ReportInvalidValue(key, StrCat("of the same type as ", value.Dump()));
    }
  }
}

void ReadRootSettings(SettingsSection root, Settings& settings) {
  root.Read("processors", settings.manager.processors);
  root.Read("plugins", settings.plugins);
  root.Read("namespaces", settings.namespaces);
  root.Read("namespaceSelector", settings.namespace_selector);
  const Json::Map& cluster_entries = root.ReadRaw("clusters").AsMap();
  SettingsSection clusters = root.ReadSection("clusters");
  for (const auto& entry : cluster_entries) {
    SettingsSection cluster = clusters.ReadSection(entry.first);
    cluster.Read("kubeconfig", settings.clusters[entry.first].kubeconfig);
    cluster.Read("context", settings.clusters[entry.first].context);
  }
  root.ReadPositive("startupTimeout", settings.manager.startup_timeout);
  root.Read("shutdownGrace", settings.manager.shutdown_grace);
  SettingsSection log = root.ReadSection("log");
  log.Read("format", settings.log_format, {"text", "json"});
  log.Read("level", settings.log_level, {"debug", "info", "warning", "error"});
  // The client section is only validated here. Settings::ApplyTo reads it again.
  Config unused_config;
  ReadClientSettings(root.ReadSection("client"), unused_config);
  // The keys of `tuning` and `settings` are processor names, which are unknown until the plugins
  // are loaded. Settings::ApplyTo validates both sections.
  root.ReadRaw("tuning");
  root.ReadRaw("settings");
}

}  // namespace

absl::StatusOr<Settings> Settings::Load(const std::string& path) {
  TRIMTAB_ASSIGN_OR_RETURN(const std::string text, ReadFile(path));
  absl::StatusOr<Json> file = ParseYaml(text);
  absl::Status status = file.status();
  Settings settings;
  if (file.ok()) ReadRootSettings({*file, /*path=*/"", status}, settings);
  TRIMTAB_RETURN_IF_ERROR(Annotate(status, path));
  const std::filesystem::path directory = std::filesystem::path(path).parent_path();
  for (std::string& plugin : settings.plugins) plugin = directory / plugin;
  for (auto& [name, cluster] : settings.clusters) {
    if (!cluster.kubeconfig.empty()) cluster.kubeconfig = directory / cluster.kubeconfig;
  }
  settings.path_ = path;
  settings.file_ = *std::move(file);
  return settings;
}

void Settings::ApplyTo(Config& config) const {
  absl::Status unused_status;  // Load has already validated the client section.
  ReadClientSettings({file_["client"], /*path=*/"client", unused_status}, config);
}

absl::Status Settings::ApplyTo(ProcessorMap& processors) const {
  absl::Status status;
  {
    SettingsSection tuning(file_["tuning"], "tuning", status);
    SettingsSection custom(file_["settings"], "settings", status);
    // Accepts a section for each processor that the file lists, even if it is not in `processors`,
    // because a command-line flag may have selected other processors.
    for (const Json& name : file_["processors"].AsArray()) {
      tuning.ReadRaw(name.AsString());
      custom.ReadRaw(name.AsString());
    }
    for (const std::string& name : processors.names()) {
      ReadCustomSettings(custom.ReadSection(name), (*processors.Find(name))->spec().own_settings);
      ReadProcessorSettings(tuning.ReadSection(name), (*processors.Find(name))->spec().settings);
    }
  }
  return Annotate(status, path_);
}

}  // namespace trimtab
