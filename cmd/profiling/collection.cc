// Collects CPU profiles with gperftools, and heap profiles with jemalloc.

#include <dlfcn.h>
#include <gperftools/profiler.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmath>
#include <cstring>
#include <span>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "profile.h"
#include "trimtab/api/files.h"
#include "trimtab/api/status.h"
#include "trimtab/api/text.h"

namespace trimtab::cmd {
namespace {

// Calls `write` with the path of an in-memory file, and returns the file's contents. Both profilers
// write to a path, and the root file system of a pod is read-only.
absl::StatusOr<std::string> CaptureFileOutput(
    absl::FunctionRef<absl::Status(const std::string& path)> write) {
  const int descriptor = memfd_create("profile", MFD_CLOEXEC);
  if (descriptor < 0) return absl::ErrnoToStatus(errno, "creating the profile's file");
  const absl::Cleanup close_file = [descriptor] { close(descriptor); };
  const std::string path = StrCat("/proc/self/fd/", descriptor);
  TRIMTAB_RETURN_IF_ERROR(write(path));
  return ReadFile(path);
}

// Parses `output`, a gperftools CPU profile. It consists of machine words: a header, one record per
// stack (sample count, depth, and that many addresses), and a final record with a count of zero.
std::vector<Profile::Sample> ParseCpuSamples(const std::string& output) {
  constexpr size_t kHeaderWordCount = 5;
  constexpr size_t kPeriodIndex = 3;
  std::vector<uintptr_t> words(output.size() / sizeof(uintptr_t));
  std::memcpy(words.data(), output.data(), words.size() * sizeof(uintptr_t));
  std::vector<Profile::Sample> samples;
  if (words.size() < kHeaderWordCount) return samples;
  const auto period_nanoseconds = static_cast<int64_t>(words[kPeriodIndex] * 1000);
  for (std::span remaining_words = std::span(words).subspan(kHeaderWordCount);
       remaining_words.size() > 2 && remaining_words[0] != 0 &&
       remaining_words[1] <= remaining_words.size() - 2;
       remaining_words = remaining_words.subspan(2 + remaining_words[1])) {
    const auto count = static_cast<int64_t>(remaining_words[0]);
    Profile::Sample& sample =
        samples.emplace_back(Profile::Sample{.values = {count, count * period_nanoseconds}});
    // All addresses but the first are return addresses. Subtracting 1 points into the call
    // instruction.
    for (const uintptr_t address : remaining_words.subspan(2, remaining_words[1]))
      sample.addresses.push_back(sample.addresses.empty() ? address : address - 1);
  }
  return samples;
}

bool IsInJemalloc(uintptr_t address) {
  Dl_info module{};
  return dladdr(reinterpret_cast<void*>(address), &module) != 0 &&
         std::string_view(module.dli_fname).contains("libjemalloc");
}

// Parses `output`, a jemalloc heap profile. It has the line "heap_v2/INTERVAL", and for each stack
// the lines "@ ADDRESS..." and "t*: COUNT: BYTES [...]".
std::vector<Profile::Sample> ParseHeapSamples(const std::string& output) {
  std::vector<Profile::Sample> samples;
  double interval_bytes = 1;
  std::vector<uintptr_t> addresses;
  for (const absl::string_view line : absl::StrSplit(output, '\n')) {
    const std::vector<absl::string_view> words =
        absl::StrSplit(line, absl::ByAnyChar(" :/"), absl::SkipEmpty());
    double count = 0;
    double bytes = 0;
    if (words.size() < 2 || (words[0] == "heap_v2" && absl::SimpleAtod(words[1], &interval_bytes)))
      continue;
    if (words[0] == "@") {
      addresses.clear();
      for (const absl::string_view word : words) {
        if (uintptr_t address = 0; absl::SimpleHexAtoi(word, &address) && !IsInJemalloc(address))
          addresses.push_back(address - 1);
      }
    } else if (words[0] == "t*" && words.size() > 2 && !addresses.empty() &&
               absl::SimpleAtod(words[1], &count) && absl::SimpleAtod(words[2], &bytes) &&
               bytes > 0) {
      const double sampling_probability = 1 - std::exp(-bytes / count / interval_bytes);
      samples.push_back({addresses,
                         {std::llround(count / sampling_probability),
                          std::llround(bytes / sampling_probability)}});
    }
  }
  return samples;
}

}  // namespace

absl::StatusOr<Profile> CollectCpuProfile(absl::Duration duration, const Cancellation& stop) {
  const absl::Time start_time = absl::Now();
  TRIMTAB_ASSIGN_OR_RETURN(const std::string output,
                           CaptureFileOutput([&](const std::string& path) {
                             if (ProfilerStart(path.c_str()) == 0)
                               return absl::AlreadyExistsError("another CPU profile is running");
                             stop.Sleep(duration).IgnoreError();
                             ProfilerStop();
                             return absl::OkStatus();
                           }));
  return Profile{{{"samples", "count"}, {"cpu", "nanoseconds"}},
                 ParseCpuSamples(output),
                 absl::Now() - start_time};
}

absl::StatusOr<Profile> CollectHeapProfile() {
  using Mallctl =
      int(const char* name, void* old_value, size_t* old_size, void* value, size_t size);
  TRIMTAB_ASSIGN_OR_RETURN(
      const std::string output, CaptureFileOutput([](const std::string& path) {
        auto* const mallctl = reinterpret_cast<Mallctl*>(dlsym(RTLD_DEFAULT, "mallctl"));
        const char* file = path.c_str();
        if (mallctl != nullptr &&
            mallctl("prof.dump", nullptr, nullptr, static_cast<void*>(&file), sizeof(file)) == 0)
          return absl::OkStatus();
        return absl::FailedPreconditionError(
            "heap profiling is off; start the process with LD_PRELOAD=libjemalloc.so.2 and "
            "MALLOC_CONF=prof:true");
      }));
  return Profile{{{"inuse_objects", "count"}, {"inuse_space", "bytes"}}, ParseHeapSamples(output)};
}

}  // namespace trimtab::cmd
