// Helpers for both the unit and the cluster tests.

#ifndef TRIMTAB_TEST_SUPPORT_SUPPORT_H_
#define TRIMTAB_TEST_SUPPORT_SUPPORT_H_

#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "trimtab/api/codec.h"
#include "trimtab/api/text.h"
#include "trimtab/base/log.h"
#include "trimtab/testing/matchers.h"
#include "trimtab/testing/scratch.h"
#include "trimtab/wire/record.h"

namespace trimtab::testing {

using Code = absl::StatusCode;
using ::testing::AllOf;
using ::testing::Contains;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::Ge;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::SizeIs;
using ::testing::UnorderedElementsAre;

// Sanitizers use additional memory, so memory limits are not asserted under them.
#ifdef TRIMTAB_SANITIZED
inline constexpr bool kSanitized = true;
#else
inline constexpr bool kSanitized = false;
#endif

// Throws if `status` is an error, which GoogleTest reports as a test failure. Use it for setup
// steps that are not under test.
inline void Must(const absl::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.ToString());
}
template <class T>
T Must(absl::StatusOr<T> result) {
  Must(result.status());
  return *std::move(result);
}

inline Json MustParseYaml(std::string_view text) { return Must(ParseYaml(text)); }
// Returns a JSON-encoded Record of the object in `yaml`.
inline RecordPtr ParseRecord(std::string_view yaml) {
  return Must(Record::From(MustParseYaml(yaml).Dump(), Encoding::kJson));
}

// Returns the absolute path of `relative_path` in the source directory.
std::string GetSourcePath(std::string_view relative_path);
// Returns the absolute path of `relative_path` in the build directory.
std::string GetBuildPath(std::string_view relative_path);

// Returns the path of a third-party input file in the TRIMTAB_REAL_INPUT directory, if it exists.
std::optional<std::string> FindRealInput(std::string_view relative_path);

int GetIntFromEnvironment(const char* variable, int default_value);
// Returns the number of seeds for a randomized test: TRIMTAB_SEEDS, or `default_value`.
inline int GetSeedCount(int default_value) {
  return GetIntFromEnvironment("TRIMTAB_SEEDS", default_value);
}

// Returns a `trimtab` command with `args` and no kubeconfig.
Command MakeTrimtabCommand(std::vector<std::string> args);
// Runs MakeTrimtabCommand(args), and waits for it to exit.
CommandResult RunTrimtabCommand(std::vector<std::string> args);

// Sets an environment variable, and restores it on destruction.
class ScopedEnvironmentVariable {
 public:
  ScopedEnvironmentVariable(std::string name, const std::string& value);
  ScopedEnvironmentVariable(const ScopedEnvironmentVariable&) = delete;
  ScopedEnvironmentVariable& operator=(const ScopedEnvironmentVariable&) = delete;
  ~ScopedEnvironmentVariable();

 private:
  std::string name_;
  std::optional<std::string> previous_value_;
};

// Captures this process's log lines during its lifetime.
class LogCapture {
 public:
  LogCapture();
  ~LogCapture();

  std::vector<std::string> lines(Severity min_severity) const;
  std::vector<std::string> errors() const { return lines(Severity::kError); }

 private:
  class Sink;
  std::unique_ptr<Sink> sink_;
};

// A mutex-guarded value that a test shares with handlers on other threads.
template <class T>
class Guarded {
 public:
  T Get() const {
    const absl::MutexLock lock(&mutex_);
    return value_;
  }
  template <class Mutator>
  void Edit(Mutator mutate) {
    const absl::MutexLock lock(&mutex_);
    mutate(value_);
  }
  template <class Element>
  void Add(Element element) {
    Edit([&](T& list) { list.push_back(std::move(element)); });
  }

 private:
  mutable absl::Mutex mutex_;
  T value_ ABSL_GUARDED_BY(mutex_){};
};

// The strings that handlers record, in call order.
using CallLog = Guarded<std::vector<std::string>>;

}  // namespace trimtab::testing

#endif  // TRIMTAB_TEST_SUPPORT_SUPPORT_H_
