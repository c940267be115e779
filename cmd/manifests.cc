#include "trimtab/host/manifests.h"

#include <filesystem>
#include <iostream>

#include "installation.h"
#include "trimtab/api/text.h"
#include "trimtab/runtime/version.h"

namespace trimtab::cmd {
namespace {

absl::StatusOr<std::vector<Json>> BuildRequestedManifests(const ManifestsFlags& flags) {
  TRIMTAB_ASSIGN_OR_RETURN(const Settings settings, LoadSettings(flags));
  ProcessorMap processors;
  TRIMTAB_RETURN_IF_ERROR(LoadProcessors(flags, settings, processors));
  TRIMTAB_ASSIGN_OR_RETURN(const Installation installation, BuildInstallation(flags, settings));

  if (!flags.crd_files.empty()) {
    std::vector<Json> all_crds;
    for (const std::string& path : flags.crd_files) {
      TRIMTAB_ASSIGN_OR_RETURN(
          const std::vector<Json> crds,
          BuildCrdManifests(processors, installation, path, flags.webhook_url));
      all_crds.insert(all_crds.end(), crds.begin(), crds.end());
    }
    return all_crds;
  }
  if (!flags.workload) return RbacManifests(processors, installation);

  // `./dev image PLUGIN...` copies the plugins to /usr/local/lib/trimtab.
  std::vector<std::string> arguments;
  arguments.reserve(settings.plugins.size());
  for (const std::filesystem::path plugin : settings.plugins) {
    arguments.push_back(StrCat("--plugin=/usr/local/lib/trimtab/", plugin.filename().string()));
  }
  const std::string image =
      flags.image.empty() ? "localhost/trimtab:" TRIMTAB_VERSION : flags.image;
  return WorkloadManifests(processors, installation, image, arguments);
}

}  // namespace

absl::Status PrintManifests(const ManifestsFlags& flags) {
  TRIMTAB_ASSIGN_OR_RETURN(const std::vector<Json> objects, BuildRequestedManifests(flags));
  for (const Json& object : objects) std::cout << "---\n" << DumpYaml(object);
  return absl::OkStatus();
}

}  // namespace trimtab::cmd
