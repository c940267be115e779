#ifndef TRIMTAB_CMD_PROFILING_HANDLER_H_
#define TRIMTAB_CMD_PROFILING_HANDLER_H_

#include "trimtab/base/cancellation.h"
#include "trimtab/server/http_server.h"

namespace trimtab::cmd {

// Serves /debug/pprof/profile?seconds=N and /debug/pprof/heap. `stop` ends a CPU profile early.
ServerResponse HandleProfileRequest(const Cancellation& stop, const ServerRequest& request);

}  // namespace trimtab::cmd

#endif  // TRIMTAB_CMD_PROFILING_HANDLER_H_
