#include "process.h"

#include <chrono>
#include <cmath>
#include <ctime>
#include <utility>

#include "trimtab/api/files.h"
#include "trimtab/api/status.h"
#include "trimtab/api/text.h"
#include "trimtab/testing/scratch.h"

namespace trimtab::bench {

double GetMonotonicSeconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

absl::StatusOr<Process> Process::Start(Command command, const Cancellation& cancellation) {
  Process process;
  process.name_ = command.argv[0];
  process.deadline_ = cancellation.WithTimeout(absl::Minutes(5));
  TRIMTAB_ASSIGN_OR_RETURN(process.process_,
                           Subprocess::Start(testing::WithParentDeathSignal(std::move(command))));
  return process;
}

absl::Status Process::WaitUntil(absl::FunctionRef<bool()> condition, absl::Duration poll_interval) {
  while (true) {
    const bool has_exited = process_->Poll().has_value();
    if (condition()) return absl::OkStatus();
    if (has_exited)
      return absl::InternalError(
          StrCat(name_, " exited before the expected condition held: ", process_->err()));
    if (const absl::Status sleep_status = deadline_.Sleep(poll_interval); !sleep_status.ok())
      return Annotate(sleep_status, StrCat("waiting for ", name_, " ", process_->err()));
  }
}

bool Process::HasOutput(std::string_view text) const {
  return StrCat("\n", process_->out()).find(text) != std::string::npos;
}

absl::Status Process::WaitForOutput(std::string_view text) {
  return WaitUntil([&] { return HasOutput(text); });
}

absl::StatusOr<double> Process::WaitForMeasurement(std::string_view name) {
  const std::string label = StrCat("\n", name, " ");
  TRIMTAB_RETURN_IF_ERROR(WaitForOutput(label));
  const std::string output = StrCat("\n", process_->out());
  return std::stod(output.substr(output.find(label) + label.size()));
}

absl::Status Process::WaitForSuccess(absl::Duration poll_interval) {
  return WaitUntil([&] { return process_->Poll() == 0; }, poll_interval);
}

absl::Status Process::WaitUntilCpuIdle() {
  constexpr double kMaxIdleCpuSeconds = 0.0025;  // 1% of the poll interval.
  double previous_cpu_seconds = -1;
  const auto is_idle = [&] {
    const double current_cpu_seconds = cpu_seconds();
    return current_cpu_seconds - std::exchange(previous_cpu_seconds, current_cpu_seconds) <
           kMaxIdleCpuSeconds;
  };
  return WaitUntil(is_idle, absl::Milliseconds(250));
}

double Process::cpu_seconds() const {
  clockid_t clock{};
  timespec cpu_time{};
  if (clock_getcpuclockid(process_->pid(), &clock) != 0 || clock_gettime(clock, &cpu_time) != 0)
    return NAN;
  return absl::ToDoubleSeconds(absl::DurationFromTimespec(cpu_time));
}

double Process::ReadMemoryMegabytes(std::string_view label) const {
  const std::string status = ReadFile(StrCat("/proc/", process_->pid(), "/status")).value_or("");
  const size_t position = status.find(label);
  return position == std::string::npos
             ? NAN
             : std::stod(status.substr(position + label.size())) * 1024 / 1e6;
}

absl::Status Process::ResetPeakMemory() const {
  // Writing 5 to clear_refs resets VmHWM to the current resident set size; see proc(5).
  return WriteFile(StrCat("/proc/", process_->pid(), "/clear_refs"), "5");
}

}  // namespace trimtab::bench
