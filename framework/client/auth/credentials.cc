#include "auth/credentials.h"

#include "absl/strings/ascii.h"
#include "absl/time/clock.h"
#include "trimtab/api/files.h"
#include "trimtab/api/status.h"
#include "trimtab/api/text.h"
#include "trimtab/base/clock.h"

namespace trimtab::client_internal {
namespace {

// Loads `source` into `value`. Keeps the previous `value` if the file is missing or empty, as it
// can be during a rotation.
absl::Status LoadCredential(std::string_view description, const Credential& source,
                            bool is_initial_load, std::string& value) {
  if (is_initial_load) value = source.data;
  if (source.file.empty()) return absl::OkStatus();
  const absl::StatusOr<std::string> text = ReadFile(source.file);
  if (text.ok() && !absl::StripAsciiWhitespace(*text).empty()) value = *text;
  if (!value.empty()) return absl::OkStatus();
  return absl::FailedPreconditionError(
      StrCat(description, ": ",
             text.ok() ? StrCat(source.file, " is empty") : StrCat(text.status().message()),
             "; restore the file, or correct its path in the kubeconfig"));
}

}  // namespace

bool UsesExecPlugin(const Config& config) {
  return config.exec && config.token.empty() && config.client_certificate.empty() &&
         config.username.empty();
}

absl::Status Credentials::ReadFiles(CredentialSnapshot& snapshot, bool is_initial_load) const {
  TRIMTAB_RETURN_IF_ERROR(LoadCredential("certificate authority", config_.certificate_authority,
                                         is_initial_load, snapshot.ca_bundle));
  TRIMTAB_RETURN_IF_ERROR(LoadCredential("client certificate", config_.client_certificate,
                                         is_initial_load, snapshot.certificate));
  TRIMTAB_RETURN_IF_ERROR(
      LoadCredential("client key", config_.client_key, is_initial_load, snapshot.key));
  TRIMTAB_RETURN_IF_ERROR(LoadCredential("token", config_.token, is_initial_load, snapshot.token));
  absl::StripAsciiWhitespace(&snapshot.token);
  return absl::OkStatus();
}

absl::Status Credentials::LoadFiles() {
  auto snapshot = std::make_shared<CredentialSnapshot>();
  TRIMTAB_RETURN_IF_ERROR(ReadFiles(*snapshot, /*is_initial_load=*/true));
  const absl::MutexLock lock(&mutex_);
  current_snapshot_ = std::move(snapshot);
  last_load_time_ = Clock::Real().Now();
  return absl::OkStatus();
}

bool Credentials::IsPluginResultStale() const {
  return UsesExecPlugin(config_) &&
         (is_plugin_result_rejected_ ||
          (!is_prefetched_ && absl::Now() >= current_snapshot_->plugin_expiry));
}

absl::StatusOr<std::shared_ptr<const CredentialSnapshot>> Credentials::Get(
    const Cancellation& cancellation) {
  CredentialSnapshot next_snapshot;
  bool should_run_plugin = false;
  while (true) {
    {
      const absl::MutexLock lock(&mutex_);
      should_run_plugin = IsPluginResultStale();
      is_prefetched_ = false;
      if (!should_run_plugin && Clock::Real().Now() - last_load_time_ < config_.reread_after)
        return current_snapshot_;
      if (std::exchange(is_idle_, false)) {
        next_snapshot = *current_snapshot_;
        break;
      }
    }
    TRIMTAB_RETURN_IF_ERROR(cancellation.Await(mutex_, absl::Condition(&is_idle_)));
  }
  absl::Status status = ReadFiles(next_snapshot, /*is_initial_load=*/false);
  if (status.ok() && should_run_plugin && config_.exec) {
    status = RunExecPlugin(config_, *config_.exec, cancellation, next_snapshot);
  }
  const absl::MutexLock lock(&mutex_);
  is_idle_ = true;
  TRIMTAB_RETURN_IF_ERROR(status);
  last_load_time_ = Clock::Real().Now();
  if (should_run_plugin) is_plugin_result_rejected_ = false;
  return current_snapshot_ = std::make_shared<CredentialSnapshot>(std::move(next_snapshot));
}

absl::Status Credentials::Prefetch(const Cancellation& cancellation) {
  if (!UsesExecPlugin(config_) || !NeedsPlugin()) return absl::OkStatus();
  TRIMTAB_RETURN_IF_ERROR(Get(cancellation).status());
  const absl::MutexLock lock(&mutex_);
  is_prefetched_ = true;
  return absl::OkStatus();
}

bool Credentials::NeedsPlugin() {
  const absl::MutexLock lock(&mutex_);
  return IsPluginResultStale();
}

void Credentials::Invalidate(const CredentialSnapshot* rejected_snapshot,
                             bool should_rerun_plugin) {
  const absl::MutexLock lock(&mutex_);
  if (rejected_snapshot != current_snapshot_.get()) return;
  last_load_time_ = absl::InfinitePast();
  is_plugin_result_rejected_ = is_plugin_result_rejected_ || should_rerun_plugin;
}

}  // namespace trimtab::client_internal
