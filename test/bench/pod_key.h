#ifndef TRIMTAB_TEST_BENCH_POD_KEY_H_
#define TRIMTAB_TEST_BENCH_POD_KEY_H_

#include "trimtab/api/resource.h"
#include "trimtab/api/text.h"

namespace trimtab::bench {

inline constexpr int kNamespaceCount = 20;
inline constexpr int kPodsPerDeployment = 20;

// Returns the key of a sample pod. The peers use the same formula.
inline ObjectKey MakePodKey(int pod_index) {
  const int deployment_index = pod_index / kPodsPerDeployment;
  return {StrCat("team-", deployment_index % kNamespaceCount),
          StrCat("service-", deployment_index, "-7d9f8b6c5d-", 10000 + pod_index)};
}

}  // namespace trimtab::bench

#endif  // TRIMTAB_TEST_BENCH_POD_KEY_H_
