// Registers the subcommands for packages and instances, and their flags.

#include "absl/time/time.h"
#include "commands.h"
#include "subcommand.h"

namespace trimtab::cmd {
namespace {

void AddTimeoutOption(CLI::App& command, CommonFlags& flags, const std::string& help) {
  command.add_option("--timeout", flags.timeout, help)->check([](const std::string& text) {
    absl::Duration timeout;
    const bool is_valid = absl::ParseDuration(text, &timeout) && timeout >= absl::Milliseconds(1) &&
                          timeout < absl::Hours(100000);
    return std::string(is_valid ? "" : "expected a duration with a unit, such as 90s or 5m");
  });
}

void AddWaitOptions(CLI::App& command, CommonFlags& flags, const std::string& timeout_help) {
  AddTimeoutOption(command, flags, timeout_help);
  command.add_flag("--wait", flags.wait, "With --wait=false, return once the request is stored");
}

void AddRolloutOptions(CLI::App& command, RolloutFlags& flags) {
  command.add_flag("--replace", flags.replace,
                   "Delete and recreate the objects that cannot be updated in place");
  command.add_flag("--no-hooks", flags.no_hooks, "Skip Helm hooks");
}

void AddPackageOptions(CLI::App& command, InstallFlags& flags) {
  command
      .add_option("PATH", flags.path, "A manifest, a directory of manifests, or a Kappital package")
      ->required();
  command.add_option("--name", flags.name,
                     "Package name; default: from metadata.yaml or the file name");
  command.add_option(
      "--version", flags.version,
      "Package version; default: from metadata.yaml or the file name, or else a checksum");
  command.add_flag("--adopt", flags.adopt, "Adopt existing objects");
  command.add_flag("--rollback", flags.rollback,
                   "With --rollback=false, a failed upgrade is not rolled back");
  AddRolloutOptions(command, flags);
  AddClusterOptions(command, flags, "Default namespace of the package's objects");
}

void AddInstanceCommands(CLI::App& app, absl::Status& result) {
  CLI::App& instance = *app.add_subcommand("instance", "Create or delete an instance of a package")
                            ->require_subcommand(1);
  auto [create, flags] = AddSubcommand(
      instance, "create", "Create an instance, or replace its values", CreateInstance, result);
  create.add_option("NAME", flags.name)->required();
  create.add_option("--binding", flags.binding, "The installed package's name")->required();
  create.add_option("--kind", flags.kind,
                    "Kind of the resource; required if the package has several");
  create.add_option("--values", flags.values_file,
                    "A YAML file, merged over the package's defaults");
  create
      .add_option("--set", flags.value_overrides,
                  "PATH.TO.KEY=YAML, overrides --values; may be repeated")
      ->allow_extra_args(false);
  create.add_flag("--adopt", flags.adopt, "Adopt an existing resource of this name");
  AddWaitOptions(create, flags, "Readiness timeout; default: 10m");
  AddClusterOptions(create, flags);

  auto [remove, remove_flags] = AddSubcommand(
      instance, "delete", "Delete an instance and its resource", DeleteInstance, result);
  remove.add_option("NAME", remove_flags.name)->required();
  AddWaitOptions(remove, remove_flags, "Deletion timeout; default: 5m");
  AddClusterOptions(remove, remove_flags);
}

}  // namespace

void AddPackageCommands(CLI::App& app, absl::Status& result) {
  auto [install, install_flags] =
      AddSubcommand(app, "install", "Install a package, or upgrade it", InstallPackage, result);
  AddPackageOptions(install, install_flags);
  AddWaitOptions(install, install_flags, "Readiness timeout; default: 5m");
  install.add_flag("--dry-run", install_flags.dry_run,
                   "Show what would change, and change nothing");

  auto [pack, pack_flags] =
      AddSubcommand(app, "pack", "Print what install would store, for kubectl or GitOps",
                    PrintPackedObjects, result);
  AddPackageOptions(pack, pack_flags);
  AddTimeoutOption(pack, pack_flags, "Readiness timeout; default: 5m");

  auto [rollback, rollback_flags] = AddSubcommand(
      app, "rollback", "Roll a package back to its previous version", RollBackPackage, result);
  rollback.add_option("NAME", rollback_flags.name)->required();
  rollback.add_option("--version", rollback_flags.version, "Target version, from the history");
  AddRolloutOptions(rollback, rollback_flags);
  AddWaitOptions(rollback, rollback_flags, "Readiness timeout");
  AddClusterOptions(rollback, rollback_flags);

  auto [uninstall, uninstall_flags] = AddSubcommand(
      app, "uninstall", "Remove a package that is no longer in use", UninstallPackage, result);
  uninstall.add_option("NAME", uninstall_flags.name)->required();
  CLI::Option* cascade = uninstall.add_flag("--cascade", uninstall_flags.cascade,
                                            "Delete its instances first, after confirmation");
  uninstall
      .add_flag("--orphan", uninstall_flags.orphan,
                "Stop managing the package, and keep its objects")
      ->excludes(cascade);
  uninstall.add_flag("-y,--yes", uninstall_flags.yes, "Skip the confirmation");
  uninstall.add_flag("--no-hooks", uninstall_flags.no_hooks, "Skip Helm hooks");
  AddWaitOptions(uninstall, uninstall_flags, "Deletion timeout; default: 5m");
  AddClusterOptions(uninstall, uninstall_flags);

  for (const auto& [name, help, function] :
       {std::tuple("suspend", "Stop repairing a package and its instances", &SuspendPackage),
        std::tuple("resume", "Resume repairing a package and its instances", &ResumePackage)}) {
    auto [command, flags] = AddSubcommand(app, name, help, function, result);
    command.add_option("NAME", flags.name)->required();
    AddWaitOptions(command, flags, "How long to wait for the operator; 20s at most");
    AddClusterOptions(command, flags);
  }

  auto [list, list_flags] = AddSubcommand(
      app, "list", "Show the installed packages and their instances", ListPackages, result);
  AddClusterOptions(list, list_flags, "Show only this namespace's instances");

  auto [history, history_flags] = AddSubcommand(
      app, "history", "Show a package's installs, upgrades and rollbacks", PrintHistory, result);
  history.add_option("NAME", history_flags.name)->required();
  AddClusterOptions(history, history_flags);

  AddInstanceCommands(app, result);
}

}  // namespace trimtab::cmd
