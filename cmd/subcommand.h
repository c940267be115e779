#ifndef TRIMTAB_CMD_SUBCOMMAND_H_
#define TRIMTAB_CMD_SUBCOMMAND_H_

#include <CLI/CLI.hpp>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "flag_checks.h"
#include "usage_error.h"

namespace trimtab::cmd {

// Adds a subcommand, and returns it with a `Flags` to which the caller binds options. When it runs,
// it calls `command` with those flags and stores the status in `result`. A usage error, from
// CheckFlags or from `command`, is reported as a parse error.
template <class Flags>
std::pair<CLI::App&, Flags&> AddSubcommand(CLI::App& app, const std::string& name,
                                           const std::string& summary,
                                           absl::Status (*command)(const Flags&),
                                           absl::Status& result) {
  CLI::App* subcommand = app.add_subcommand(name, summary);
  auto flags = std::make_shared<Flags>();
  subcommand->callback([subcommand, command, flags, &result] {
    for (const CLI::Option* option : subcommand->get_options()) {
      if (option->get_required() && option->results() == CLI::results_t{""})
        throw CLI::ValidationError(option->get_name(), "must not be empty");
    }
    if constexpr (requires { CheckFlags(*flags); }) result = CheckFlags(*flags);
    if (result.ok()) result = command(*flags);
    if (IsUsageError(result)) throw CLI::ValidationError(std::string(result.message()));
  });
  return {*subcommand, *flags};
}

// Binds `flags.kubeconfig` and `flags.context`. `default_sources` completes the help text.
template <class Flags>
void AddKubeconfigOptions(CLI::App& command, Flags& flags,
                          const std::string& default_sources = "KUBECONFIG, or ~/.kube/config") {
  command.add_option("--kubeconfig", flags.kubeconfig,
                     "Kubeconfig file; default: " + default_sources);
  command.add_option("--context", flags.context, "Kubeconfig context");
}

// Like AddKubeconfigOptions, and also binds `flags.namespace_`.
template <class Flags>
void AddClusterOptions(CLI::App& command, Flags& flags, const std::string& namespace_help = "") {
  AddKubeconfigOptions(command, flags);
  command.add_option("-n,--namespace", flags.namespace_, namespace_help);
}

inline void AddDurationOption(CLI::App& command, const std::string& name,
                              std::optional<absl::Duration>& target, const std::string& help) {
  const auto parse = [&target, name](const std::string& text) {
    if (!absl::ParseDuration(text, &target.emplace())) {
      throw CLI::ValidationError(
          name, "expected a duration with a unit, such as 15s, got \"" + text + "\"");
    }
  };
  command.add_option_function<std::string>(name, parse, help)->type_name("DURATION");
}

// Adds install, pack, rollback, uninstall, suspend, resume, list, history and instance.
void AddPackageCommands(CLI::App& app, absl::Status& result);

}  // namespace trimtab::cmd

#endif  // TRIMTAB_CMD_SUBCOMMAND_H_
