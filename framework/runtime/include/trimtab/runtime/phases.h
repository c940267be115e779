// A state machine whose current phase is stored in the object's status, so that a new process
// resumes it.
//
//   Phases<Backup> phases;
//   phases.Add("Copying", {.before = ChooseSnapshot, .main = Copy, .after = RecordSize,
//                          .next = "Done",
//                          .deadline = [](const Backup&) { return absl::Hours(1); },
//                          .failure = "Failed"})
//       .Add("Done", {})
//       .Add("Failed", {});
//   processors.For<Backup>("backup").Owns<batch::v1::Job>().Sync(phases);
//
// An object starts in the first phase that was added. A phase has up to three steps: before, main
// and after. The object's status is written after each step, so a step sees what the previous step
// recorded. A step may run again after a crash, so it must be idempotent.
//
// The status type must have these optional string fields: phase, phaseStep, phaseSince,
// phaseDeadline, reason and message. Each change of phase records a Kubernetes Event. A step that
// returns an error fails the sync.

#ifndef TRIMTAB_RUNTIME_PHASES_H_
#define TRIMTAB_RUNTIME_PHASES_H_

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "absl/synchronization/mutex.h"
#include "absl/time/clock.h"
#include "trimtab/api/conditions.h"
#include "trimtab/api/text.h"
#include "trimtab/api/utf8.h"
#include "trimtab/client/errors.h"
#include "trimtab/queue/workers.h"
#include "trimtab/runtime/context.h"

namespace trimtab {

// The result of a step.
struct [[nodiscard]] Step {
  enum class Kind : uint8_t { kNext, kWait, kGoTo, kError };

  // Ends this step, so that the next step or phase starts.
  static Step Next() { return absl::OkStatus(); }

  // Runs the step again after a watch event, or after the delay `recheck`. The sync returns, so
  // waiting does not occupy a worker.
  static Step Wait(std::string reason, std::string message,
                   absl::Duration recheck = absl::InfiniteDuration()) {
    Step step(Kind::kWait, std::move(reason), std::move(message));
    step.recheck = recheck;
    return step;
  }

  // Starts `phase` from its first step, even if it is the current phase.
  static Step GoTo(std::string phase, std::string reason = "", std::string message = "") {
    Step step(Kind::kGoTo, std::move(reason), std::move(message));
    step.phase = std::move(phase);
    return step;
  }

  // An OK `status` is equivalent to Next. After an error, the step is retried until the phase's
  // deadline. A terminal error moves the object to the failure phase immediately.
  Step(const absl::Status& status)  // NOLINT(google-explicit-constructor)
      : kind(status.ok() ? Kind::kNext : Kind::kError),
        reason(status.ok() ? "" : "Error"),
        message(status.message()),
        error(status) {}

  bool done() const { return kind == Kind::kNext; }

  Kind kind;
  std::string reason;
  std::string message;
  std::string phase;                                  // The target of kGoTo.
  absl::Status error;                                 // The error of kError.
  absl::Duration recheck = absl::InfiniteDuration();  // The maximum delay of kWait.

 private:
  Step(Kind step_kind, std::string step_reason, std::string step_message)
      : kind(step_kind), reason(std::move(step_reason)), message(std::move(step_message)) {}
};

namespace internal {

// Delays an object that keeps entering a failure phase. The queue's backoff cannot do that, because
// the successful syncs between the failures reset it. Thread-safe.
class PhaseFailureBackoff {
 public:
  // Records that `object` has entered a failure phase, which increases its delay.
  void RecordFailure(const meta::v1::ObjectMeta& object);

  // Returns the time until the next step of `object` may run, which is zero or negative if it may
  // run now. An object whose generation has changed since its last failure is not delayed.
  absl::Duration GetRemainingDelay(const meta::v1::ObjectMeta& object) const;

 private:
  struct Failures {
    int64_t generation = 0;
    int count = 0;
    absl::Time retry_time;
  };

  mutable absl::Mutex mutex_;
  std::map<std::string, Failures> failures_by_uid_ ABSL_GUARDED_BY(mutex_);
  absl::Time next_sweep_time_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace internal

// The steps and transitions of one phase. Each member is optional.
template <class T>
struct Phase {
  using Function = std::function<Step(Context&, const T&)>;

  // The steps run in the order `before`, `main`, `after`.
  Function before{};
  Function main{};
  Function after{};

  // The phase to enter after the last step. If empty, the object stays in this phase and no step
  // runs again.
  std::string next{};

  // Returns the total timeout for the steps of this phase. It is called when the phase starts.
  std::function<absl::Duration(const T&)> deadline{};

  // The failure phase, which the object enters after a missed deadline or a terminal error.
  std::string failure{};
  // Called before the object enters `failure`, with the Step::GoTo for that transition. Returns
  // that step to proceed, or another step to override it.
  std::function<Step(Context&, const T&, Step)> on_failure{};
};

// A handler for ProcessorBuilder::Sync that runs one step in each sync. The method Deleting returns
// the corresponding handler for ProcessorBuilder::Cleanup.
template <TypedObject T>
class Phases {
 public:
  // Adds a phase. The first phase that is added is the initial phase.
  Phases& Add(std::string name, Phase<T> phase) {
    if (phases_.empty()) initial_phase_ = name;
    phases_[std::move(name)] = std::move(phase);
    return *this;
  }

  // Sets a function that runs before every step. The step runs only if `check` returns Next. Use
  // `check` to react to a new spec in any phase. `check` does not run during deletion.
  Phases& Interrupt(typename Phase<T>::Function check) {
    interrupt_ = std::move(check);
    return *this;
  }

  Result operator()(Context& ctx, const T& object) const {
    const absl::Duration delay =
        ctx.State<internal::PhaseFailureBackoff>().GetRemainingDelay(object.metadata);
    if (delay > absl::ZeroDuration()) return AgainAfter(delay);
    if (interrupt_) {
      if (Step step = CallStep(interrupt_, ctx, object); !step.done())
        return HandleStepResult(ctx, object, {}, std::move(step));
    }
    return object.status.phase ? RunCurrentStep(ctx, object)
                               : EnterPhase(ctx, object, Step::GoTo(initial_phase_));
  }

  // Returns a cleanup handler that moves an object that is being deleted to `phase`, and returns
  // Done after the last step of `phase`. The object never leaves `phase`: Phase::next is ignored,
  // and a failed step is retried with backoff.
  auto Deleting(std::string phase) const {
    Phases copy = *this;
    copy.is_deleting_ = true;
    if (const auto entry = copy.phases_.find(phase); entry != copy.phases_.end())
      entry->second.next.clear();
    return [self = std::move(copy), phase = std::move(phase)](Context& ctx,
                                                              const T& object) -> Result {
      if (object.status.phase != phase) return self.EnterPhase(ctx, object, Step::GoTo(phase));
      if (object.status.phase_step == kEndedStep) return Done();
      Result result = self.RunCurrentStep(ctx, object);
      return result.ok() && !result.again_after() ? AgainAfter(absl::ZeroDuration()) : result;
    };
  }

 private:
  using Status = decltype(T::status);
  using OptionalString = std::optional<std::string>;

  // The value of status.phaseStep after the last step of a phase.
  static constexpr std::string_view kEndedStep = "ended";
  static constexpr const char* kFailedReason = "PhaseFailed";
  static constexpr size_t kMaxMessageBytes = 4096;

  // Returns `text` as valid UTF-8 of at most kMaxMessageBytes, or nullopt if `text` is empty.
  static OptionalString TruncateText(const std::string& text) {
    return text.empty() ? OptionalString() : SanitizeUtf8(text, kMaxMessageBytes);
  }

  static absl::Time ParseTime(const OptionalString& text, absl::Time default_time) {
    const absl::StatusOr<MicroTime> time = MicroTime::Parse(text.value_or(""));
    return time.ok() ? time->time() : default_time;
  }

  // Returns the name of the first step of `phase` after `completed_step`, or kEndedStep if there is
  // none. `completed_step` is empty at the start of the phase.
  static std::string GetNextStepName(const Phase<T>& phase, std::string_view completed_step) {
    if (phase.before && completed_step.empty()) return "before";
    if (phase.main && (completed_step.empty() || completed_step == "before")) return "main";
    return std::string(phase.after && completed_step != "after" ? "after" : kEndedStep);
  }

  static absl::Status MakeUnknownPhaseError(const std::string& name) {
    return Terminal(absl::FailedPreconditionError(StrCat("no phase is named \"", name, "\"")));
  }

  // Calls `function`. An exception becomes an error step, so that the phase's deadline also applies
  // to a step that keeps throwing.
  static Step CallStep(const typename Phase<T>::Function& function, Context& ctx, const T& object) {
    Step step = Step::Next();
    const Result result = CatchExceptions([&] {
      step = function(ctx, object);
      return Done();
    });
    return result.ok() ? step : result.status();
  }

  bool IsFailurePhase(const std::string& name) const {
    return std::ranges::any_of(phases_,
                               [&](const auto& entry) { return entry.second.failure == name; });
  }

  // Updates the conditions for the phase that `transition` enters. Entering a failure phase sets
  // Ready to False. If the object has no Ready condition, Stalled is set to True instead, and is
  // removed when the object enters a phase that is not a failure phase. Does nothing if the status
  // type has no conditions.
  absl::Status UpdateConditions(Context& ctx, const T& object, const Step& transition) const {
    if constexpr (requires {
                    object.status.conditions[0].reason == "" &&
                        object.status.conditions[0].type == "";
                  }) {
      const bool is_failure_phase = IsFailurePhase(transition.phase);
      // `type` is the condition to set for a failure phase, or empty if Ready is already False.
      std::string_view type = "Stalled";
      TRIMTAB_RETURN_IF_ERROR(ctx.EditStatus(object, [&](Status& status) {
        if (const auto* ready = FindCondition(status.conditions, "Ready"))
          type = ready->status == "False" ? "" : "Ready";
        std::erase_if(status.conditions, [&](const auto& condition) {
          return !is_failure_phase && condition.type == "Stalled" &&
                 condition.reason == kFailedReason;
        });
      }));
      if (is_failure_phase && type == "Stalled")
        ctx.SetCondition(type, true, kFailedReason, transition.message);
      if (is_failure_phase && type == "Ready")
        ctx.SetCondition(type, false, transition.reason.empty() ? kFailedReason : transition.reason,
                         transition.message);
    }
    return absl::OkStatus();
  }

  // Runs the step that status.phase and status.phaseStep name.
  Result RunCurrentStep(Context& ctx, const T& object) const {
    const auto entry = phases_.find(object.status.phase.value_or(""));
    if (entry == phases_.end()) return MakeUnknownPhaseError(object.status.phase.value_or(""));
    const Phase<T>& phase = entry->second;
    const std::string name = object.status.phase_step.value_or(GetNextStepName(phase, ""));
    const auto& function =
        name == "before" ? phase.before : (name == "main" ? phase.main : phase.after);
    if (name == kEndedStep && phase.next.empty()) return Done();
    Step step = name != kEndedStep && function ? CallStep(function, ctx, object) : Step::Next();
    return step.done() ? AdvanceToNextStep(ctx, object, phase)
                       : HandleStepResult(ctx, object, phase, std::move(step));
  }

  // Records the next step in the status, or enters `phase.next` after the last step.
  Result AdvanceToNextStep(Context& ctx, const T& object, const Phase<T>& phase) const {
    const std::string name = object.status.phase_step.value_or(GetNextStepName(phase, ""));
    const std::string next_step = name == kEndedStep ? name : GetNextStepName(phase, name);
    if (next_step == kEndedStep && !phase.next.empty())
      return EnterPhase(ctx, object, Step::GoTo(phase.next));
    TRIMTAB_RETURN_IF_ERROR(ctx.EditStatus(object, [&](Status& status) {
      status.phase_step = next_step;
      status.reason.reset();
      status.message.reset();
    }));
    return AgainAfter(absl::ZeroDuration());
  }

  // Handles a `step` other than Next: enters another phase, or schedules a retry.
  Result HandleStepResult(Context& ctx, const T& object, const Phase<T>& phase, Step step) const {
    if (IsConflict(step.error) || absl::IsCancelled(step.error)) return step.error;
    if (step.kind == Step::Kind::kError) step.message = ctx.Redact(step.message);
    if (step.kind == Step::Kind::kGoTo) {
      if (!is_deleting_ || step.phase == object.status.phase) return EnterPhase(ctx, object, step);
      return ScheduleStepRetry(ctx, object,
                               absl::FailedPreconditionError(
                                   StrCat("cannot go to phase \"", step.phase, "\" during deletion",
                                          step.message.empty() ? "" : ": ", step.message)));
    }
    const absl::Duration time_to_deadline =
        phase.failure.empty()
            ? absl::InfiniteDuration()
            : ParseTime(object.status.phase_deadline, absl::InfiniteFuture()) - absl::Now();
    if (!phase.failure.empty() &&
        (IsTerminal(step.error) || time_to_deadline <= absl::ZeroDuration()))
      return HandlePhaseFailure(ctx, object, phase, step);
    return ScheduleStepRetry(ctx, object, step, time_to_deadline);
  }

  // Writes the reason and message of `step`, a wait or an error, to the status. Returns a result
  // that runs the step again within `time_to_deadline`.
  Result ScheduleStepRetry(Context& ctx, const T& object, const Step& step,
                           absl::Duration time_to_deadline = absl::InfiniteDuration()) const {
    TRIMTAB_RETURN_IF_ERROR(ctx.EditStatus(object, [&](Status& status) {
      status.reason = TruncateText(step.reason);
      status.message = TruncateText(step.message);
    }));
    if (step.kind == Step::Kind::kWait) return AgainAfter(std::min(step.recheck, time_to_deadline));
    if (time_to_deadline == absl::InfiniteDuration()) return step.error;
    // The queue's retry backoff could exceed the deadline, so the retry delay is capped. The cap
    // grows with the time that the object has spent in this phase.
    const absl::Time now = absl::Now();
    const absl::Duration age = now - ParseTime(object.status.phase_since, now);
    return RetryWithin(
        std::min(time_to_deadline, std::clamp(age / 4, absl::Milliseconds(100), absl::Seconds(10))),
        step.error);
  }

  // Moves the object to `phase.failure` after a terminal error or a missed deadline, unless
  // `phase.on_failure` overrides that. `cause` is the result of the last step.
  Result HandlePhaseFailure(Context& ctx, const T& object, const Phase<T>& phase,
                            const Step& cause) const {
    Step step = IsTerminal(cause.error) ? Step::GoTo(phase.failure, "Refused", cause.message)
                                        : Step::GoTo(phase.failure, "DeadlineExceeded",
                                                     StrCat("timed out: ", cause.message));
    const absl::Status error = absl::FailedPreconditionError(step.message);
    ctx.Warn(step.reason, step.message);
    if (phase.on_failure) step = phase.on_failure(ctx, object, std::move(step));
    if (step.done()) return AdvanceToNextStep(ctx, object, phase);
    if (step.kind != Step::Kind::kGoTo) return ScheduleStepRetry(ctx, object, step);
    if (is_deleting_) {
      Step retry(error);
      retry.reason = step.reason;
      return ScheduleStepRetry(ctx, object, retry);
    }
    TRIMTAB_RETURN_IF_ERROR(EnterPhase(ctx, object, step).status());
    auto& backoff = ctx.State<internal::PhaseFailureBackoff>();
    backoff.RecordFailure(object.metadata);
    return RetryWithin(backoff.GetRemainingDelay(object.metadata), error);
  }

  // Writes the start of `step.phase` to the status, records an Event and requeues the key.
  Result EnterPhase(Context& ctx, const T& object, const Step& step) const {
    const auto entry = phases_.find(step.phase);
    if (entry == phases_.end()) return MakeUnknownPhaseError(step.phase);
    const Phase<T>& phase = entry->second;
    const absl::Time now = absl::Now();
    TRIMTAB_RETURN_IF_ERROR(ctx.EditStatus(object, [&](Status& status) {
      status.phase = step.phase;
      status.phase_step = GetNextStepName(phase, "");
      status.phase_since = MicroTime(now).ToString();
      status.phase_deadline =
          phase.deadline ? OptionalString(MicroTime(now + phase.deadline(object)).ToString())
                         : OptionalString();
      status.reason = TruncateText(step.reason);
      status.message = TruncateText(step.message);
    }));
    TRIMTAB_RETURN_IF_ERROR(UpdateConditions(ctx, object, step));
    ctx.Event(step.phase,
              step.message.empty() ? StrCat("the phase is now ", step.phase) : step.message);
    return AgainAfter(absl::ZeroDuration());
  }

  std::map<std::string, Phase<T>> phases_;
  std::string initial_phase_;
  bool is_deleting_ = false;
  typename Phase<T>::Function interrupt_;
};

}  // namespace trimtab

#endif  // TRIMTAB_RUNTIME_PHASES_H_
