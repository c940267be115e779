// Prints an operation's effect on each object, one line per object.

#ifndef TRIMTAB_CMD_PACKAGES_REPORT_H_
#define TRIMTAB_CMD_PACKAGES_REPORT_H_

#include "package/preflight.h"

namespace trimtab::cmd {

// Prints the paths of changed fields, never their values. Unless `should_print_all`, prints only
// replacements, hooks and shared CRDs.
void PrintChanges(const package::Preflight& preflight, bool should_print_all);

void PrintRemovals(const std::vector<package::RemovalPlan>& removals);

// After a failed upgrade, prints what its rollback has pruned or kept.
void PrintRolledBackObjects(const package::Preflight& preflight,
                            const v1alpha1::ServiceBinding& binding);

}  // namespace trimtab::cmd

#endif  // TRIMTAB_CMD_PACKAGES_REPORT_H_
