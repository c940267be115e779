#include <iostream>

#include "commands.h"
#include "subcommand.h"
#include "traffic_flags.h"
#include "trimtab/base/crash_handler.h"
#include "trimtab/base/log.h"
#include "trimtab/runtime/version.h"

namespace trimtab::cmd {
namespace {

void AddInstallationFlags(CLI::App& command, LinkedPlugin plugin, InstallationFlags& flags) {
  flags.linked_plugin = plugin;
  command
      .add_option("--processors", flags.processors,
                  "Comma-separated processors to run; default: those of the plugins, or else "
                  "operator,instance")
      ->delimiter(',');
  command.add_option("--plugin", flags.plugins, "A plugin to load; may be repeated");
  command.add_option("--config", flags.config, "A settings file; flags override it");
  command
      .add_option("-n,--namespace", flags.namespaces,
                  "Comma-separated namespaces to watch; default: all")
      ->delimiter(',');
  command
      .add_option("--namespace-selector", flags.namespace_selector,
                  "Watch the namespaces that match this label selector, now or later")
      ->excludes("--namespace");
  CLI::Option* shard =
      command.add_flag("--shard", flags.shard, "Divide the objects among the replicas");
  command
      .add_option("--shard-by", flags.shard_by,
                  "What the replicas divide; with namespace, the server filters their watches")
      ->check(CLI::IsMember({"key", "namespace"}))
      ->capture_default_str()
      ->needs(shard);
  command.add_option("--name", flags.name,
                     "Name of the Lease and the installation's other objects; default: derived "
                     "from the processors");
  command
      .add_option("--leader-election-id", flags.lease_name,
                  "Like --name, and may contain dots if no Service is named after it")
      ->excludes("--name");
  command.add_option("--own-namespace,--leader-election-namespace", flags.own_namespace,
                     "Namespace of the installation's objects; default: the only watched "
                     "namespace, or else trimtab-system");
}

void AddRunCommand(CLI::App& app, LinkedPlugin plugin, absl::Status& result) {
  auto [run, flags] =
      AddSubcommand(app, "run", "Run processors until interrupted", RunProcessors, result);
  AddInstallationFlags(run, plugin, flags);
  AddKubeconfigOptions(run, flags, "KUBECONFIG, the pod's service account, or ~/.kube/config");
  run.add_option("--cluster", flags.clusters,
                 "Another cluster for processors to use; may be repeated")
      ->type_name("NAME=KUBECONFIG")
      ->check([](const std::string& text) {
        const size_t separator_index = text.find('=');
        return separator_index > 0 && separator_index < text.size() - 1
                   ? ""
                   : "expected NAME=KUBECONFIG";
      });
  CLI::Option* sink =
      run.add_option("--event-sink", flags.event_sink,
                     "URL that receives phase changes and handlers' events as CloudEvents");
  run.add_option("--event-sink-ca", flags.event_sink_ca,
                 "PEM file of the CA certificates for --event-sink")
      ->needs(sink);
  run.add_option("--log-format", flags.log_format)->check(CLI::IsMember({"text", "json"}));
  run.add_flag("-v,--verbose", flags.verbose,
               "Log at debug level, including expected transient errors");
  run.add_option("--termination-message-path", flags.termination_message_path,
                 "Receives the crash report, if the file exists")
      ->capture_default_str();

  run.add_flag("--leader-elect", flags.leader_elect, "Run processors only while holding the Lease")
      ->excludes("--shard");
  run.add_flag("--force", flags.force, "Run even if another leader is running the same processors");
  AddDurationOption(run, "--leader-elect-lease-duration", flags.lease_duration,
                    "How long standbys wait after the leader's last renewal; default: 15s");
  AddDurationOption(run, "--leader-elect-renew-deadline", flags.renew_deadline,
                    "How long the leader keeps running without a renewal; default: 10s");
  AddDurationOption(run, "--leader-elect-retry-period", flags.retry_period,
                    "Interval between renewals; default: 2s");

  run.add_option("--health-probe-bind-address", flags.health_address,
                 "Address for /healthz and /readyz, or 0 to disable; default: 127.0.0.1:8081");
  run.add_option(
      "--metrics-bind-address", flags.metrics_address,
      "Address for /metrics, /status and /why, or 0 to disable; default: 127.0.0.1:8080");
  run.add_flag("--metrics-secure", flags.metrics_secure,
               "Require TLS and a token on loopback, as on any other address");
  run.add_option("--metrics-cert-dir", flags.metrics_cert_dir,
                 "Directory with tls.crt and tls.key; default: a self-signed certificate");

  run.add_option("--webhook-bind-address", flags.webhook_address,
                 "Address for webhooks, or 0 to disable; default: 127.0.0.1:9443");
  CLI::Option* service = run.add_flag("--webhook-service", flags.webhook_service,
                                      "Serve webhooks behind the Service of `trimtab manifests`");
  run.add_option("--webhook-url", flags.webhook_url,
                 "Serve webhooks, and have the API server call https://HOST:PORT")
      ->excludes(service);
  run.add_option(
      "--webhook-cert-dir", flags.webhook_cert_dir,
      "Serve webhooks with tls.crt and tls.key from this directory, without registering them");
}

void AddManifestsCommand(CLI::App& app, LinkedPlugin plugin, absl::Status& result) {
  auto [manifests, flags] =
      AddSubcommand(app, "manifests", "Print processors' RBAC, workload or CRDs, offline",
                    PrintManifests, result);
  AddInstallationFlags(manifests, plugin, flags);
  CLI::Option* workload = manifests.add_flag("--workload", flags.workload,
                                             "Print their Deployment and what it needs instead");
  manifests
      .add_option("--image", flags.image,
                  "Container image; default: the one that ./dev image builds")
      ->needs(workload);
  CLI::Option* crd =
      manifests
          .add_option("--crd", flags.crd_files,
                      "Print this file's CRDs instead, with their conversion settings; may be "
                      "repeated")
          ->type_name("FILE")
          ->excludes(workload);
  manifests
      .add_option("--webhook-url", flags.webhook_url,
                  "Convert at https://HOST:PORT, as given to `trimtab run`; by default at the "
                  "Service of --workload")
      ->needs(crd);
}

void AddWhyCommand(CLI::App& app, absl::Status& result) {
  auto [why, flags] = AddSubcommand(app, "why", "Show why an object was synced, or why it was not",
                                    ExplainObject, result);
  why.add_option("KIND", flags.kind, "Kind or resource name, as for kubectl")->required();
  why.add_option("NAME", flags.name)->required();
  why.add_option("-n,--namespace", flags.namespace_,
                 "Namespace of the object; default: the context's");
  AddKubeconfigOptions(why, flags);
  why.add_option("-o,--output", flags.output)->check(CLI::IsMember({"text", "json"}));
  why.add_option("--own-namespace", flags.own_namespace,
                 "Namespace of the operator, if you may not list Leases cluster-wide")
      ->capture_default_str();
  why.add_option("--address", flags.address, "Metrics address of a local operator")
      ->type_name("HOST:PORT")
      ->check([](const std::string& text) {
        const bool has_no_url_delimiter = text.find_first_of("/?#@ ") == std::string::npos;
        return has_no_url_delimiter && text.contains(':') && text[0] != ':' ? ""
                                                                            : "expected HOST:PORT";
      });
}

void AddConvertCommand(CLI::App& app, absl::Status& result) {
  auto [convert, flags] = AddSubcommand(
      app, "convert", "Print a manifest in another encoding, offline", ConvertFile, result);
  convert.add_option("FILE", flags.file, "YAML, JSON or protobuf; - is standard input")->required();
  convert.add_option("--to", flags.to)
      ->required()
      ->check(CLI::IsMember({"json", "yaml", "protobuf"}));
}

void AddGenerateCommand(CLI::App& app, absl::Status& result) {
  auto [generate, flags] = AddSubcommand(app, "generate", "Write C++ types for the CRDs in a file",
                                         GenerateTypes, result);
  generate.add_option("FILE", flags.file, "One or more CRDs")->required();
  generate.add_option("--out", flags.output_directory, "Output directory for the headers")
      ->required();
  generate.add_option("--cpp-namespace", flags.cpp_namespace,
                      "C++ namespace of the types; default: the global namespace");
}

void AddNewCommand(CLI::App& app, absl::Status& result) {
  auto [command, flags] =
      AddSubcommand(app, "new", "Write a plugin project, with its test", CreateProject, result);
  command.add_option("DIR", flags.directory)->required();
  command.add_option("--kind", flags.kind, "Kind of the project's custom resource")
      ->capture_default_str();
  command.add_option("--group", flags.group, "API group of the custom resource")
      ->capture_default_str();
}

}  // namespace

int Main(int argc, char** argv, LinkedPlugin plugin) try {
  InstallCrashHandler();
  CLI::App app("Trimtab runs Kubernetes controllers.", "trimtab");
  app.set_version_flag("--version", "trimtab " TRIMTAB_VERSION);
  app.require_subcommand(0, 1);
  absl::Status result;
  AddRunCommand(app, plugin, result);
  AddManifestsCommand(app, plugin, result);
  AddWhyCommand(app, result);
  AddPackageCommands(app, result);
  AddResolveCommand(app, result);
  AddProxyCommand(app, result);
  AddConvertCommand(app, result);
  AddNewCommand(app, result);
  AddGenerateCommand(app, result);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  if (app.get_subcommands().empty()) {
    std::cerr << app.help();
    return 2;
  }
  FlushLog();
  if (!std::cout.flush()) result.Update(absl::DataLossError("cannot write to standard output"));
  if (!result.ok()) std::cerr << "trimtab: " << result.message() << '\n';
  return result.ok() ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << "trimtab: " << error.what() << '\n';
  return 1;
}

}  // namespace trimtab::cmd
