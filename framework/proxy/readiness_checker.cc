#include "readiness_checker.h"

#include <curl/curl.h>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/post.hpp>
#include <ranges>

#include "absl/cleanup/cleanup.h"
#include "trimtab/base/url.h"

namespace trimtab::proxy_internal {
namespace {

constexpr int kMaxProbedBackendCount = 5;

std::string FormatProbeUrl(const ReadinessProbe& probe) {
  return StrCat(probe.protocol == ReadinessProbe::Protocol::kHttps ? "https://" : "http://",
                internal::FormatUrlHost(probe.host), ":", probe.port,
                probe.path.starts_with('/') ? "" : "/", probe.path);
}

// Ends the transfer at the first byte of the body, since only the status matters.
size_t RejectProbeBody(char* /*data*/, size_t /*size*/, size_t /*count*/, void* /*context*/) {
  return 0;
}

int AbortProbeIfStopped(void* stop, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
  return static_cast<const std::stop_token*>(stop)->stop_requested() ? 1 : 0;
}

absl::Status RunProbe(const ReadinessProbe& probe, const std::stop_token& stop) {
  const bool is_tcp = probe.protocol == ReadinessProbe::Protocol::kTcp;
  const std::string url = FormatProbeUrl(probe);
  CURL* const curl = curl_easy_init();
  curl_slist* headers = nullptr;
  const absl::Cleanup free_handles = [&] {
    curl_easy_cleanup(curl);
    curl_slist_free_all(headers);
  };
  for (const auto& [name, value] : probe.headers) {
    headers = curl_slist_append(headers, StrCat(name, value.empty() ? ";" : ": ", value).c_str());
  }
  curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl, CURLOPT_CONNECT_ONLY, is_tcp ? 1L : 0L);
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "kube-probe/trimtab");
  curl_easy_setopt(curl, CURLOPT_PROXY, "");
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_SSL_VERIFYPEER, 0L);
  curl_easy_setopt(curl, CURLOPT_SSL_VERIFYHOST, 0L);
  curl_easy_setopt(
      curl, CURLOPT_TIMEOUT_MS,
      absl::ToInt64Milliseconds(std::clamp(probe.timeout, absl::Milliseconds(1), absl::Hours(24))));
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, RejectProbeBody);
  curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, AbortProbeIfStopped);
  curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &stop);
  curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
  const CURLcode result = curl_easy_perform(curl);
  long status = 0;  // NOLINT(google-runtime-int): libcurl's type.
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
  if (is_tcp ? result == CURLE_OK : status >= 200 && status < 400) return absl::OkStatus();
  return absl::UnavailableError(
      StrCat(probe.host, ":", probe.port, is_tcp ? "" : probe.path, ": ",
             status > 0 ? StrCat("status ", status) : curl_easy_strerror(result)));
}

}  // namespace

void ReadinessChecker::CheckAsync(Callback callback) {
  callbacks_.push_back(std::move(callback));
  if (callbacks_.size() > 1) return;
  thread_ =
      std::jthread([this, work_guard = asio::make_work_guard(io_)](const std::stop_token& stop) {
        asio::post(work_guard.get_executor(), [this, status = RunProbes(stop)] {
          for (const Callback& pending_callback : std::exchange(callbacks_, {}))
            pending_callback(status);
        });
      });
}

absl::Status ReadinessChecker::RunProbes(const std::stop_token& stop) const {
  for (const ReadinessProbe& probe : probes_) TRIMTAB_RETURN_IF_ERROR(RunProbe(probe, stop));
  if (!probes_.empty()) return absl::OkStatus();
  absl::Status status = absl::UnavailableError("no backend is available");
  const ResolutionPtr resolution = backends_.Latest();
  for (const auto& address : resolution->addresses | std::views::take(kMaxProbedBackendCount)) {
    status = RunProbe({.host = address.host, .port = address.port}, stop);
    if (status.ok()) break;
  }
  return status;
}

}  // namespace trimtab::proxy_internal
