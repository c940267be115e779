// The subcommands of `trimtab`, each with its parsed flags.

#ifndef TRIMTAB_CMD_COMMANDS_H_
#define TRIMTAB_CMD_COMMANDS_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "command_line.h"

namespace trimtab::cmd {

// The flags that `run` and `manifests` share.
struct InstallationFlags {
  LinkedPlugin linked_plugin = nullptr;
  std::vector<std::string> namespaces;
  std::vector<std::string> processors;
  std::vector<std::string> plugins;
  std::string config;
  std::string lease_name;  // An alternative to `name`.
  std::string name;
  std::string own_namespace;
  std::string namespace_selector;
  bool shard = false;
  std::string shard_by = "key";
};

struct RunFlags : InstallationFlags {
  std::string kubeconfig;
  std::string context;
  std::string log_format;
  bool verbose = false;
  std::vector<std::string> clusters;  // Each as NAME=KUBECONFIG.
  std::string event_sink;
  std::string event_sink_ca;
  std::string termination_message_path = "/dev/termination-log";

  // Each of the following flags sets a field of HostOptions, which documents its meaning.
  bool leader_elect = false;
  bool force = false;
  std::optional<absl::Duration> lease_duration;
  std::optional<absl::Duration> renew_deadline;
  std::optional<absl::Duration> retry_period;
  std::string health_address;
  std::string metrics_address;
  bool metrics_secure = false;
  std::string metrics_cert_dir;
  std::string webhook_address;
  bool webhook_service = false;
  std::string webhook_url;
  std::string webhook_cert_dir;
};
absl::Status RunProcessors(const RunFlags& flags);

struct ManifestsFlags : InstallationFlags {
  bool workload = false;
  std::string image;
  std::vector<std::string> crd_files;
  std::string webhook_url;
};
absl::Status PrintManifests(const ManifestsFlags& flags);

struct WhyFlags {
  std::string kind;
  std::string name;
  std::string kubeconfig;
  std::string context;
  std::string namespace_;
  std::string own_namespace = "trimtab-system";
  std::string address;
  std::string output = "text";
};
absl::Status ExplainObject(const WhyFlags& flags);

struct ConvertFlags {
  std::string file;
  std::string to;
};
absl::Status ConvertFile(const ConvertFlags& flags);

struct NewFlags {
  std::string directory;
  std::string kind = "Website";
  std::string group = "example.com";
};
absl::Status CreateProject(const NewFlags& flags);

struct GenerateFlags {
  std::string file;
  std::string output_directory;
  std::string cpp_namespace;
};
absl::Status GenerateTypes(const GenerateFlags& flags);

}  // namespace trimtab::cmd

#endif  // TRIMTAB_CMD_COMMANDS_H_
