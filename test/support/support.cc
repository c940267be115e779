#include "support.h"

#include <glog/logging.h>

#include <cstdlib>
#include <filesystem>

namespace trimtab::testing {

std::string GetSourcePath(std::string_view relative_path) {
  return StrCat(TRIMTAB_SOURCE_DIR "/", relative_path);
}
std::string GetBuildPath(std::string_view relative_path) {
  return StrCat(TRIMTAB_BUILD_DIR "/", relative_path);
}

std::optional<std::string> FindRealInput(std::string_view relative_path) {
  std::string path = StrCat(TRIMTAB_REAL_INPUT "/", relative_path);
  return std::filesystem::exists(path) ? std::optional(path) : std::nullopt;
}

int GetIntFromEnvironment(const char* variable, int default_value) {
  const char* value = std::getenv(variable);  // NOLINT(concurrency-mt-unsafe)
  return value != nullptr ? std::stoi(value) : default_value;
}

Command MakeTrimtabCommand(std::vector<std::string> args) {
  args.insert(args.begin(), GetBuildPath("bin/trimtab"));
  // The command must never use the kubeconfig of the user who runs the tests.
  return WithParentDeathSignal({.argv = std::move(args), .env = {{"KUBECONFIG", "/nonexistent"}}});
}

CommandResult RunTrimtabCommand(std::vector<std::string> args) {
  return Must(RunCommand(MakeTrimtabCommand(std::move(args)),
                         Cancellation().WithTimeout(kDefaultWaitTimeout)));
}

// NOLINTBEGIN(concurrency-mt-unsafe): tests set variables before they start clients.
ScopedEnvironmentVariable::ScopedEnvironmentVariable(std::string name, const std::string& value)
    : name_(std::move(name)) {
  if (const char* previous_value = std::getenv(name_.c_str())) previous_value_ = previous_value;
  setenv(name_.c_str(), value.c_str(), 1);
}

ScopedEnvironmentVariable::~ScopedEnvironmentVariable() {
  if (previous_value_) {
    setenv(name_.c_str(), previous_value_->c_str(), 1);
  } else {
    unsetenv(name_.c_str());
  }
}
// NOLINTEND(concurrency-mt-unsafe)

class LogCapture::Sink : public google::LogSink {
 public:
  void send(google::LogSeverity severity, const char* /*path*/, const char* /*file*/, int /*line*/,
            const google::LogMessageTime& /*time*/, const char* message, size_t size) override {
    // Severity has the additional level kDebug below glog's lowest level, so each Severity value is
    // the glog level plus one.
    lines.Add(std::pair(static_cast<Severity>(severity + 1), std::string(message, size)));
  }

  Guarded<std::vector<std::pair<Severity, std::string>>> lines;
};

LogCapture::LogCapture() : sink_(std::make_unique<Sink>()) { google::AddLogSink(sink_.get()); }
LogCapture::~LogCapture() { google::RemoveLogSink(sink_.get()); }

std::vector<std::string> LogCapture::lines(Severity min_severity) const {
  std::vector<std::string> lines;
  for (const auto& [severity, line] : sink_->lines.Get()) {
    if (severity >= min_severity) lines.push_back(line);
  }
  return lines;
}

}  // namespace trimtab::testing

int main(int argc, char** argv) {
  ::testing::InitGoogleMock(&argc, argv);
  trimtab::InitLogging();
  return RUN_ALL_TESTS();
}
