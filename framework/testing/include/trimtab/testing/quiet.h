// Checks that controllers reach a steady state in which they write nothing.
//
//   TRIMTAB_EXPECT_OK(CheckGoesQuiet(plane->client(), processors));

#ifndef TRIMTAB_TESTING_QUIET_H_
#define TRIMTAB_TESTING_QUIET_H_

#include "trimtab/runtime/processor_map.h"

namespace trimtab::testing {

// Waits until the caches of `cluster` match what `client` lists on the server, and `processors`
// have no key that is ready or being synced. A processor that waits for a CRD is not settled.
absl::Status AwaitSettled(Cluster& cluster, ProcessorMap& processors, const Client& client,
                          const Cancellation& deadline);

// Runs `processors` on the existing objects until they settle, and then again with empty caches, as
// after a restart. Returns OK once such a run syncs every object with no error and no write other
// than Events. Otherwise the error names the object that is written repeatedly, or a CRD that is
// still missing after `timeout`. The processors are stopped on return.
absl::Status CheckGoesQuiet(const Client& client, ProcessorMap& processors,
                            absl::Duration timeout = absl::Seconds(30));

}  // namespace trimtab::testing

#endif  // TRIMTAB_TESTING_QUIET_H_
