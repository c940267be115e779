#include "config/kubeconfig.h"

#include <filesystem>
#include <set>

#include "absl/strings/escaping.h"
#include "trimtab/api/files.h"
#include "trimtab/api/status.h"
#include "trimtab/api/text.h"
#include "trimtab/api/yaml.h"

namespace trimtab::client_internal {
namespace {

// Reads the fields of one kubeconfig entry, and records the first validation error.
class FieldReader {
 public:
  FieldReader(const Json& value, std::string file) : value_(value), file_(std::move(file)) {
    ExpectType(value, Json::Type::kMap, "the value", "a map");
  }

  const Json& operator[](std::string_view name) const { return value_[name]; }
  const absl::Status& status() const { return status_; }
  void RecordError(const std::string& message) {
    status_.Update(absl::InvalidArgumentError(message));
  }

  std::string ReadString(std::string_view name) { return ExpectString(value_[name], name); }

  std::string ExpectString(const Json& value, std::string_view name) {
    return ExpectType(value, Json::Type::kString, name, "a string; put it in quotes").AsString();
  }

  bool ReadBool(std::string_view name) {
    return ExpectType(value_[name], Json::Type::kBool, name, "true or false").AsBool();
  }

  const Json::Array& ExpectList(const Json& value, std::string_view name) {
    return ExpectType(value, Json::Type::kArray, name, "a list").AsArray();
  }

  std::vector<std::string> ExpectStringList(const Json& value, std::string_view name) {
    std::vector<std::string> strings;
    for (const Json& text : ExpectList(value, name)) strings.push_back(ExpectString(text, name));
    return strings;
  }

  // Resolves `path` relative to the directory of the kubeconfig file.
  std::string ResolvePath(const std::string& path) const {
    return path.empty() ? "" : (std::filesystem::absolute(file_).parent_path() / path).string();
  }

  // Reads the file path in the field `name`, or the base64 text in the field "`name`-data".
  Credential ReadPem(const std::string& name) {
    Credential pem{.file = ResolvePath(ReadString(name))};
    if (!absl::Base64Unescape(ReadString(name + "-data"), &pem.data)) {
      RecordError(StrCat(name, "-data is not base64; copy it again, or give ", name, " a file"));
    }
    if (!pem.file.empty() && !pem.data.empty()) {
      RecordError(StrCat("both ", name, " and ", name, "-data are set; remove one"));
    }
    return pem;
  }

 private:
  const Json& ExpectType(const Json& value, Json::Type type, std::string_view name,
                         std::string_view expected) {
    if (!value.is_null() && value.type() != type) RecordError(StrCat(name, " must be ", expected));
    return value;
  }

  const Json& value_;
  std::string file_;
  absl::Status status_;
};

void ReadCluster(FieldReader& cluster, Config& config) {
  config.server = cluster.ReadString("server");
  config.certificate_authority = cluster.ReadPem("certificate-authority");
  config.insecure_skip_tls_verify = cluster.ReadBool("insecure-skip-tls-verify");
  config.tls_server_name = cluster.ReadString("tls-server-name");
  config.proxy_url = cluster.ReadString("proxy-url");
  if (cluster.ReadBool("disable-compression")) config.compression = false;
  if (config.server.empty()) cluster.RecordError("server is not set; set it to https://HOST:PORT");
  if (config.insecure_skip_tls_verify && !config.certificate_authority.empty()) {
    cluster.RecordError(
        "both certificate-authority and insecure-skip-tls-verify are set; remove one");
  }
  const std::string& proxy = config.proxy_url;
  if (!proxy.empty() && !proxy.starts_with("http://") && !proxy.starts_with("https://") &&
      !proxy.starts_with("socks5://")) {
    cluster.RecordError("proxy-url must start with http://, https:// or socks5://");
  }
}

ExecPlugin ReadExec(FieldReader& user, const Json& cluster) {
  const Json& exec = user["exec"];
  const auto read_exec_string = [&](std::string_view name) {
    return user.ExpectString(exec[name], StrCat("exec.", name));
  };
  ExecPlugin plugin{.api_version = read_exec_string("apiVersion"),
                    .command = read_exec_string("command"),
                    .args = user.ExpectStringList(exec["args"], "exec.args"),
                    .interactive_mode = read_exec_string("interactiveMode"),
                    .install_hint = read_exec_string("installHint"),
                    .provide_cluster_info = exec["provideClusterInfo"].AsBool()};
  for (const Json& variable : user.ExpectList(exec["env"], "exec.env")) {
    plugin.env[user.ExpectString(variable["name"], "an exec.env name")] =
        user.ExpectString(variable["value"], "an exec.env value");
  }
  for (const Json& extension : cluster["extensions"].AsArray()) {
    if (extension["name"] == "client.authentication.k8s.io/exec") {
      plugin.cluster_config = extension["extension"];
    }
  }
  if (plugin.command.empty()) user.RecordError("exec.command must not be empty");
  if (plugin.command.contains('/')) plugin.command = user.ResolvePath(plugin.command);
  std::string& mode = plugin.interactive_mode;
  if (plugin.api_version == "client.authentication.k8s.io/v1beta1") {
    if (mode.empty()) mode = "IfAvailable";
  } else if (plugin.api_version != "client.authentication.k8s.io/v1") {
    user.RecordError(
        "exec.apiVersion must be client.authentication.k8s.io/v1 or v1beta1; have your "
        "provider's tool write the kubeconfig again");
  }
  if (mode != "Never" && mode != "IfAvailable" && mode != "Always") {
    user.RecordError("exec.interactiveMode must be Never, IfAvailable or Always");
  }
  return plugin;
}

void ReadUser(FieldReader& user, const Json& cluster, Config& config) {
  config.client_certificate = user.ReadPem("client-certificate");
  config.client_key = user.ReadPem("client-key");
  config.token = {.data = user.ReadString("token"),
                  .file = user.ResolvePath(user.ReadString("tokenFile"))};
  config.username = user.ReadString("username");
  config.password = user.ReadString("password");
  config.impersonate = {.user = user.ReadString("as"),
                        .uid = user.ReadString("as-uid"),
                        .groups = user.ExpectStringList(user["as-groups"], "as-groups")};
  for (const auto& [key, values] : user["as-user-extra"].AsMap()) {
    config.impersonate.extra[key] = user.ExpectStringList(values, "as-user-extra");
  }
  if (!user["exec"].is_null()) config.exec = ReadExec(user, cluster);
  if (!user["auth-provider"].is_null()) {
    user.RecordError(
        "auth-provider is not supported; use the provider's exec plugin, such as kubelogin");
  }
  if (!config.token.empty() && !config.username.empty()) {
    user.RecordError("both token and username are set; remove one");
  }
  if (config.client_certificate.empty()) {
    config.client_key = {};
  } else if (config.client_key.empty()) {
    user.RecordError("client-certificate is set without client-key; add the key");
  }
}

}  // namespace

absl::Status Kubeconfig::Merge(const std::string& path) {
  TRIMTAB_ASSIGN_OR_RETURN(const std::string text, ReadFile(path));
  merged_paths_ += StrCat(merged_paths_.empty() ? "" : ", ", path);
  const absl::StatusOr<Json> file = ParseYaml(text);
  const absl::Status status = file.ok() ? MergeFile(path, *file) : file.status();
  return WithRemedy(Annotate(status, StrCat("kubeconfig ", path)),
                    "correct the file, or name another with --kubeconfig");
}

absl::Status Kubeconfig::MergeFile(const std::string& path, const Json& file) {
  FieldReader root(file, path);
  if (const std::string kind = root.ReadString("kind"); !kind.empty() && kind != "Config") {
    root.RecordError(StrCat("kind must be Config, got ", kind));
  }
  if (current_context_.empty()) current_context_ = root.ReadString("current-context");
  for (const std::string section : {"cluster", "user", "context"}) {
    std::set<std::string> names;
    for (const Json& entry : root.ExpectList(file[section + "s"], section + "s")) {
      const std::string name = root.ExpectString(entry["name"], StrCat("the name of a ", section));
      if (!names.insert(name).second)
        root.RecordError(StrCat(section, " \"", name, "\" is defined twice"));
      sections_[section].try_emplace(name, Entry{entry[section], path});
    }
  }
  return root.status();
}

absl::StatusOr<const Kubeconfig::Entry*> Kubeconfig::FindEntry(const std::string& section,
                                                               const std::string& name) const {
  std::string known_names;
  if (const auto entries = sections_.find(section); entries != sections_.end()) {
    for (const auto& [candidate, entry] : entries->second) {
      if (candidate == name) return &entry;
      known_names += StrCat(known_names.empty() ? "" : ", ", candidate);
    }
  }
  return absl::InvalidArgumentError(StrCat(
      "kubeconfig ", merged_paths_, " has no ",
      name.empty() && section == "context" ? "current-context" : StrCat(section, " \"", name, "\""),
      known_names.empty() ? StrCat("; add a ", section) : StrCat("; name one of: ", known_names),
      section == "context" && !known_names.empty() ? " (with --context)" : ""));
}

std::optional<std::string> Kubeconfig::GetNamespace(const std::string& context) const {
  const auto entry = FindEntry("context", context.empty() ? current_context_ : context);
  if (!entry.ok() || (*entry)->value["namespace"].AsString().empty()) return std::nullopt;
  return (*entry)->value["namespace"].AsString();
}

bool Kubeconfig::SelectsNoCluster(const std::string& context) const {
  const std::string& name = context.empty() ? current_context_ : context;
  if (name.empty()) return true;
  const auto entry = FindEntry("context", name);
  return entry.ok() && (*entry)->value["cluster"].AsString().empty() &&
         (*entry)->value["user"].AsString().empty();
}

absl::StatusOr<Config> Kubeconfig::Resolve(std::string context,
                                           const std::string& default_namespace) const {
  if (context.empty()) context = current_context_;
  const auto read_entry = [&](const std::string& section, const std::string& name,
                              absl::FunctionRef<void(FieldReader&)> read_fields) -> absl::Status {
    TRIMTAB_ASSIGN_OR_RETURN(const Entry* entry, FindEntry(section, name));
    FieldReader fields(entry->value, entry->file);
    read_fields(fields);
    return Annotate(fields.status(),
                    StrCat("kubeconfig ", entry->file, ": ", section, " \"", name, "\""));
  };

  Config config{.namespace_ = default_namespace};
  std::string cluster_name;
  std::string user_name;
  TRIMTAB_RETURN_IF_ERROR(read_entry("context", context, [&](FieldReader& fields) {
    cluster_name = fields.ReadString("cluster");
    user_name = fields.ReadString("user");
    if (std::string name = fields.ReadString("namespace"); !name.empty()) config.namespace_ = name;
  }));
  TRIMTAB_RETURN_IF_ERROR(read_entry("cluster", cluster_name,
                                     [&](FieldReader& fields) { ReadCluster(fields, config); }));
  if (user_name.empty()) return config;
  const Json& cluster = (*FindEntry("cluster", cluster_name))->value;
  TRIMTAB_RETURN_IF_ERROR(read_entry(
      "user", user_name, [&](FieldReader& fields) { ReadUser(fields, cluster, config); }));
  return config;
}

}  // namespace trimtab::client_internal
