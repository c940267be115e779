// The flags of `trimtab resolve` and `trimtab proxy`.

#ifndef TRIMTAB_CMD_TRAFFIC_FLAGS_H_
#define TRIMTAB_CMD_TRAFFIC_FLAGS_H_

#include "subcommand.h"

namespace trimtab::cmd {

// Each subcommand stores its outcome in `result` when it runs.
void AddResolveCommand(CLI::App& app, absl::Status& result);
void AddProxyCommand(CLI::App& app, absl::Status& result);

}  // namespace trimtab::cmd

#endif  // TRIMTAB_CMD_TRAFFIC_FLAGS_H_
