// Decides field ownership for a package's object that other field managers also write. A foreign
// field is one that the package declares, but leaves to another manager.

#ifndef TRIMTAB_CONTROLLERS_PACKAGE_FOREIGN_FIELDS_H_
#define TRIMTAB_CONTROLLERS_PACKAGE_FOREIGN_FIELDS_H_

#include <optional>
#include <set>
#include <string>

#include "trimtab/runtime/apply_configuration.h"

namespace trimtab::package {

using ManagerNames = std::set<std::string>;

// Every `live` parameter in this file is an object from the API server, with its managedFields.

// Returns the field managers of the tools that installed `live` previously. `declared` is the
// object in the package. Unless `is_adopting`, only Helm counts as an installer.
ManagerNames FindPreviousInstallers(const Json& declared, const Json& live, bool is_adopting);

// Returns `configuration` without the placeholders that other field managers have filled: CA
// bundles, scaled replica counts and generated data. Returns null if there are none. Any other
// change is drift.
std::optional<ApplyConfiguration> EraseForeignFields(const ApplyConfiguration& configuration,
                                                     const Json& live, std::string_view own_manager,
                                                     const ManagerNames& previous_installers);

}  // namespace trimtab::package

#endif  // TRIMTAB_CONTROLLERS_PACKAGE_FOREIGN_FIELDS_H_
