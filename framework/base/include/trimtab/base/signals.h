#ifndef TRIMTAB_BASE_SIGNALS_H_
#define TRIMTAB_BASE_SIGNALS_H_

#include <stop_token>

namespace trimtab {

// Returns a token that is stopped by SIGINT, SIGTERM or SIGHUP. A second signal, at least one
// second later, exits the process immediately. Call it only from main(), before starting any
// thread.
std::stop_token StopOnSignal();

}  // namespace trimtab

#endif  // TRIMTAB_BASE_SIGNALS_H_
