#ifndef TRIMTAB_CMD_PROFILING_PROFILE_H_
#define TRIMTAB_CMD_PROFILING_PROFILE_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "trimtab/base/cancellation.h"

namespace trimtab::cmd {

// Sampled stacks with their values, as in pprof's data model.
struct Profile {
  struct ValueType {
    std::string name;
    std::string unit;
  };

  struct Sample {
    std::vector<uintptr_t> addresses{};  // Innermost first, each within its call instruction.
    std::vector<int64_t> values{};       // One for each of `value_types`.
  };

  std::vector<ValueType> value_types{};
  std::vector<Sample> samples{};
  absl::Duration duration{};
};

// Samples the process with gperftools until `duration` has passed or `stop` is cancelled.
// Returns AlreadyExists if another CPU profile is running.
absl::StatusOr<Profile> CollectCpuProfile(absl::Duration duration, const Cancellation& stop);

// Returns the live allocations that jemalloc has sampled. Returns FailedPrecondition unless the
// process runs with jemalloc and its profiler.
absl::StatusOr<Profile> CollectHeapProfile();

// Returns pprof's protobuf format. It includes the symbols, so pprof needs no binary.
std::string EncodeProfile(const Profile& profile);

}  // namespace trimtab::cmd

#endif  // TRIMTAB_CMD_PROFILING_PROFILE_H_
