#include "kserve_flags.h"

#include <algorithm>
#include <array>
#include <functional>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "trimtab/api/text.h"

namespace trimtab::cmd {
namespace {

// Accepts `--name`, `--name=VALUE` and `--name VALUE`; KServe uses the last two.
CLI::Option* AddBooleanCallback(CLI::App& command, const std::string& name,
                                std::function<void(bool)> on_value, const std::string& help = "") {
  const auto parse = [name, on_value = std::move(on_value)](const std::string& text) {
    bool value = false;
    if (!absl::SimpleAtob(text, &value))
      throw CLI::ValidationError(name, StrCat("expected true or false, got \"", text, "\""));
    on_value(value);
  };
  return command.add_option_function<std::string>(name, parse, help)
      ->expected(0, 1)
      ->default_str("true")
      ->option_text("[BOOL]");
}

void AddBooleanOption(CLI::App& command, const std::string& name, bool& target,
                      const std::string& help) {
  AddBooleanCallback(command, name, [&target](bool value) { target = value; }, help);
}

void AddAnnotationsOption(CLI::App& proxy, std::map<std::string, std::string>& annotations) {
  const auto parse = [&annotations](const std::string& list) {
    for (const absl::string_view item : absl::StrSplit(list, ',', absl::SkipEmpty())) {
      const size_t separator = item.find('=');
      if (separator == absl::string_view::npos) {
        throw CLI::ValidationError(StrCat("expected KEY=VALUE, got \"", item, "\""));
      }
      annotations[std::string(item.substr(0, separator))] = std::string(item.substr(separator + 1));
    }
  };
  proxy.add_option("--metadata-annotations", "Comma-separated annotations for each event")
      ->each(parse)
      ->take_all()
      ->type_name("KEY=VALUE");
}

// Makes each of `names` a usage error that names the flag and the `feature` that it belongs to.
void RejectOptions(CLI::App& command, std::initializer_list<const char*> names,
                   const std::string& feature) {
  for (const char* name : names) {
    const auto reject = [name, feature](const std::string& /*value*/) {
      throw CLI::ValidationError(name, StrCat(feature, " is not supported"));
    };
    command.add_option_function<std::string>(name, reject)
        ->expected(0, 1)
        ->default_str("true")
        ->group("");
  }
}

// Adds the hidden boolean flag `name`, which enables an unsupported `feature`. Only false is
// accepted.
void RejectOptionIfTrue(CLI::App& command, const std::string& name, const std::string& feature) {
  const auto reject_if_true = [name, feature](bool is_enabled) {
    if (is_enabled) throw CLI::ValidationError(name, StrCat(feature, " is not supported"));
  };
  AddBooleanCallback(command, name, reject_if_true)->group("");
}

}  // namespace

bool IsBlobStoreUrl(std::string_view url) {
  return std::ranges::any_of(
      std::array{"s3://", "s3a://", "gs://", "gcs://", "abfs://", "abfss://"},
      [&](const char* scheme) { return url.starts_with(scheme); });
}

void AddKServeAgentFlags(CLI::App& proxy, ProxyFlags& flags) {
  AddAnnotationsOption(proxy, flags.proxy.log.annotations);
  AddBooleanOption(proxy, "--log-all-responses", flags.proxy.log.all_statuses,
                   "If false, log only responses with status 200; true by default");
  proxy
      .add_option("--log-work-queue-size", flags.sink.max_events, "Maximum number of queued events")
      ->check(CLI::Range(1, 1'000'000'000).description(""))
      ->capture_default_str();
  proxy
      .add_option("--logger-ca-cert-file", flags.mounted_ca_file,
                  "CA bundle in /etc/tls/logger, used if it exists; default: service-ca.crt")
      ->excludes("--log-ca-file");
  AddBooleanOption(proxy, "--logger-tls-skip-verify", flags.sink.insecure_skip_tls_verify,
                   "Accept any certificate from an https sink; false by default");
  RejectOptions(proxy,
                {"--log-store-path", "--log-store-format", "--log-marshaller-url",
                 "--log-marshaller-port", "--log-batch-size", "--log-batch-interval"},
                "logging to a blob store");
  RejectOptionIfTrue(proxy, "--enable-puller", "KServe's model puller");
  RejectOptions(proxy, {"--config-dir", "--model-dir"}, "KServe's model puller");
  RejectOptionIfTrue(proxy, "--enable-batcher", "KServe's request batcher");
  RejectOptions(proxy, {"--max-batchsize", "--max-latency"}, "KServe's request batcher");
}

}  // namespace trimtab::cmd
