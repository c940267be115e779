// Workloads for features that have no peer, each with a small and a large input.

#include <filesystem>

#include "load.h"
#include "workloads.h"

namespace trimtab::bench {
namespace {

// Runs `trimtab` with `args` in each round, and records its duration under `measure_name`.
absl::Status MeasureCommand(Bench& bench, const std::string& measure_name,
                            std::vector<std::string> args) {
  args.insert(args.begin(), kTrimtabBinary);
  return bench.RunRounds(3, {kTrimtab}, [&](const Implementation&) -> absl::Status {
    TRIMTAB_ASSIGN_OR_RETURN(const double seconds, bench.TimeCommand(args));
    bench.AddSample(measure_name, "ms", kTrimtab, seconds * 1000);
    return absl::OkStatus();
  });
}

// Collects a response body in `text`.
class BodyCollector : public ResponseSink {
 public:
  void OnHeaders(const HttpResponseHeaders& /*headers*/) override {}
  absl::Status OnData(std::string_view data) override {
    text += data;
    return absl::OkStatus();
  }

  std::string text;
};

// Times `request` on a keep-alive connection. Each response body must contain `expected_text`.
absl::Status TimeRequest(Bench& bench, const std::string& measure_name, const Client& client,
                         const HttpRequest& request, std::string_view expected_text) {
  constexpr int kRequestCount = 20;
  return bench.RunRounds(3, {kTrimtab}, [&](const Implementation&) -> absl::Status {
    const double start_seconds = GetMonotonicSeconds();
    for (int i = 0; i < kRequestCount; ++i) {
      BodyCollector response;
      TRIMTAB_RETURN_IF_ERROR(client.transport().Send(request, bench.cancellation(), response));
      if (!response.text.contains(expected_text))
        return absl::InternalError(
            StrCat(request.target, " returned an unexpected body: ", response.text));
    }
    bench.AddSample(measure_name, "ms", kTrimtab,
                    (GetMonotonicSeconds() - start_seconds) * 1000 / kRequestCount);
    return absl::OkStatus();
  });
}

HttpRequest MakeAdmissionRequest(const std::string& path, int config_entry_count) {
  Json app = MakeSampleWebApp(0);
  for (int i = 0; i < config_entry_count; ++i)
    app.Mutable("spec").Mutable("config").Mutable(StrCat("file-", i)) = std::string(1000, 'x');
  const Json review = Json::Map{
      {"apiVersion", "admission.k8s.io/v1"},
      {"kind", "AdmissionReview"},
      {"request", Json::Map{{"uid", "1"}, {"operation", "CREATE"}, {"object", std::move(app)}}}};
  return {"POST", path, {"Content-Type: application/json"}, review.Dump()};
}

absl::Status TimeWebhooks(Bench& bench) {
  const testing::TempDir directory;
  TRIMTAB_ASSIGN_OR_RETURN(const testing::KeyPair ca,
                           testing::CreateCertificateAuthority(directory, "ca"));
  TRIMTAB_RETURN_IF_ERROR(
      testing::IssueCertificate(directory, "tls", ca, "/CN=hooks", "IP:127.0.0.1").status());
  const std::string address = StrCat("127.0.0.1:", testing::FindFreePort());
  TRIMTAB_ASSIGN_OR_RETURN(
      Process webhook_process,
      bench.StartProcess({kTrimtab.program, "hooks", address, directory.path()}));
  TRIMTAB_RETURN_IF_ERROR(webhook_process.WaitForMeasurement("port").status());
  TRIMTAB_ASSIGN_OR_RETURN(const Client client,
                           Client::Create({.server = "https://" + address,
                                           .certificate_authority = {.file = ca.certificate}}));
  for (const auto& [size_label, config_entry_count] : {std::pair("small", 0), {"large", 1000}}) {
    TRIMTAB_RETURN_IF_ERROR(TimeRequest(
        bench, StrCat("validate-", size_label), client,
        MakeAdmissionRequest("/validate/webapp", config_entry_count), R"("allowed":true)"));
    TRIMTAB_RETURN_IF_ERROR(TimeRequest(bench, StrCat("default-", size_label), client,
                                        MakeAdmissionRequest("/default/webapp", config_entry_count),
                                        "JSONPatch"));
  }
  return absl::OkStatus();
}

// Times the diagnostics endpoints of an operator that has synced `app_count` WebApps.
absl::Status TimeDiagnostics(Bench& bench, const std::string& size_label, int app_count) {
  TRIMTAB_RETURN_IF_ERROR(bench.StartCluster());
  TRIMTAB_RETURN_IF_ERROR(PrepareForWebApps(bench.cluster()));
  TRIMTAB_RETURN_IF_ERROR(LoadWebApps(bench.client(), app_count));
  const std::string address = StrCat("127.0.0.1:", testing::FindFreePort());
  TRIMTAB_ASSIGN_OR_RETURN(
      Process operator_process,
      bench.StartProcess({kTrimtabBinary, "run", "--processors=webapp",
                          "--health-probe-bind-address=0", "--metrics-bind-address=" + address}));
  TRIMTAB_RETURN_IF_ERROR(operator_process.WaitUntilCpuIdle());
  TRIMTAB_ASSIGN_OR_RETURN(const Client client, Client::Create({.server = "http://" + address}));
  TRIMTAB_RETURN_IF_ERROR(
      MeasureCommand(bench, "why-" + size_label,
                     {"why", "webapp", "app-0", "-n", "team-0", "--address", address}));
  TRIMTAB_RETURN_IF_ERROR(TimeRequest(bench, "status-page-" + size_label, client,
                                      {.target = "/status"}, "Slowest keys"));
  return TimeRequest(bench, "scrape-" + size_label, client, {.target = "/metrics"},
                     "trimtab_cache_objects");
}

}  // namespace

absl::Status RunOfflineCommands(Bench& bench) {
  bench.StopCluster();
  const testing::TempDir output_directory;
  for (const auto& [size_label, file] :
       {std::pair("small", kSourceDir + "/manifests/crds/webapps.yaml"),
        {"large", kRealInput + "/operators/cnpg-1.29.1.yaml"}}) {
    if (!std::filesystem::exists(file)) continue;
    for (const char* encoding : {"json", "yaml"}) {
      TRIMTAB_RETURN_IF_ERROR(MeasureCommand(bench,
                                             StrCat("convert-to-", encoding, "-", size_label),
                                             {"convert", file, "--to", encoding}));
    }
    TRIMTAB_RETURN_IF_ERROR(MeasureCommand(bench, StrCat("generate-", size_label),
                                           {"generate", file, "--out", output_directory.path()}));
  }
  return absl::OkStatus();
}

absl::Status RunOperatorEndpoints(Bench& bench) {
  TRIMTAB_RETURN_IF_ERROR(TimeWebhooks(bench));
  TRIMTAB_RETURN_IF_ERROR(TimeDiagnostics(bench, "small", 1));
  return TimeDiagnostics(bench, "large", bench.object_count() / 20);
}

}  // namespace trimtab::bench
