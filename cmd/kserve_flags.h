// The flags that `trimtab proxy` has only because KServe passes them to its agent.

#ifndef TRIMTAB_CMD_KSERVE_FLAGS_H_
#define TRIMTAB_CMD_KSERVE_FLAGS_H_

#include <string_view>

#include "subcommand.h"
#include "traffic_commands.h"

namespace trimtab::cmd {

// Whether `url` has the scheme of S3, Google Cloud Storage or Azure Blob Storage.
bool IsBlobStoreUrl(std::string_view url);

// Adds KServe's agent flags to `proxy`. Call it after adding --log-ca-file, because one of the
// agent flags is declared mutually exclusive with that flag.
void AddKServeAgentFlags(CLI::App& proxy, ProxyFlags& flags);

}  // namespace trimtab::cmd

#endif  // TRIMTAB_CMD_KSERVE_FLAGS_H_
