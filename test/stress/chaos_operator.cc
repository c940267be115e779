// chaos-operator PLUGIN KUBECONFIG NAMESPACE ADDRESS
//
// Runs the "assembler" processor with short timeouts. An HTTP server at ADDRESS responds with
// "idle" or "busy", followed by the kind, name and resourceVersion of each cached object.

#include <set>

#include "trimtab/base/signals.h"
#include "trimtab/server/http_server.h"
#include "trimtab/trimtab.h"

namespace trimtab {
namespace {

std::string DescribeState(const Cluster& cluster, const Processor& processor) {
  std::set<std::string> lines;
  for (const auto& informer : cluster.informers()) {
    for (const RecordPtr& record : informer->List().value_or(std::vector<RecordPtr>())) {
      lines.insert(StrCat(informer->resource().kind, " ", record->name(), " ",
                          record->resource_version(), "\n"));
    }
  }
  const ProcessorStats stats = processor.stats();
  std::string text =
      processor.running() && stats.idle() && stats.queue.delayed == 0 ? "idle\n" : "busy\n";
  for (const std::string& line : lines) text += line;
  return text;
}

absl::Status Run(const std::vector<std::string>& args) {
  const std::stop_token stop = StopOnSignal();
  InitLogging(LogFormat::kText, Severity::kDebug);
  ProcessorMap processors;
  TRIMTAB_RETURN_IF_ERROR(LoadPlugin(args.at(0), processors));
  TRIMTAB_ASSIGN_OR_RETURN(const Processor* processor, processors.Find("assembler"));
  TRIMTAB_ASSIGN_OR_RETURN(Config config, LoadConfig({.kubeconfig = args.at(1)}));
  config.timeout = absl::Seconds(4);
  TRIMTAB_ASSIGN_OR_RETURN(const Client client, Client::Create(config));
  Cluster cluster(client, {.namespaces = {args.at(2)},
                           .tuning = {.watch_timeout = absl::Seconds(3),
                                      .first_backoff = absl::Milliseconds(20),
                                      .max_backoff = absl::Milliseconds(500)}});
  TRIMTAB_ASSIGN_OR_RETURN(const auto server,
                           HttpServer::Start({.address = args.at(3)}, [&](const ServerRequest&) {
                             return ServerResponse{.body = DescribeState(cluster, *processor)};
                           }));
  const std::vector<std::string> names = {processor->name()};
  TRIMTAB_RETURN_IF_ERROR(processors.Start(cluster, names, stop));
  LogInfo("running");
  Cancellation(stop).Sleep(absl::InfiniteDuration()).IgnoreError();
  return processors.Stop(names, absl::Seconds(25));
}

}  // namespace
}  // namespace trimtab

int main(int argc, char** argv) {
  const absl::Status status = trimtab::Run({argv + 1, argv + argc});
  if (!status.ok()) trimtab::LogError(trimtab::ToStdStringView(status.message()));
  return status.ok() ? 0 : 1;
}
