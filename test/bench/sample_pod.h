#ifndef TRIMTAB_TEST_BENCH_SAMPLE_POD_H_
#define TRIMTAB_TEST_BENCH_SAMPLE_POD_H_

#include "pod_key.h"
#include "trimtab/api/core_v1.h"

namespace trimtab::bench {

// Returns a running two-container pod, with the fields that a Deployment and a kubelet would set.
core::v1::Pod MakeSamplePod(int pod_index);

}  // namespace trimtab::bench

#endif  // TRIMTAB_TEST_BENCH_SAMPLE_POD_H_
