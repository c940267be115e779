// Assertions for GoogleTest.
//
//   TRIMTAB_ASSERT_OK_AND_ASSIGN(WebApp app, apps.Create(sample));
//   EXPECT_TRUE(Eventually([&] { return apps.Get(KeyOf(app)); }, IsOkAnd(HasCondition("Ready"))));
//   EXPECT_THAT(apps.Get({"default", "other"}), Fails(absl::StatusCode::kNotFound, "other"));

#ifndef TRIMTAB_TESTING_MATCHERS_H_
#define TRIMTAB_TESTING_MATCHERS_H_

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>

#include "absl/time/clock.h"
#include "trimtab/api/conditions.h"
#include "trimtab/api/status.h"
#include "trimtab/base/backoff.h"
#include "trimtab/base/cancellation.h"

namespace trimtab::testing {

inline const absl::Status& ExtractStatus(const absl::Status& status) { return status; }

// Returns the status of an absl::StatusOr, a Shared or a Result.
template <class Holder>
const absl::Status& ExtractStatus(const Holder& holder) {
  return holder.status();
}

// NOLINTBEGIN: GoogleTest's macros generate these classes.
MATCHER(IsOk, "") {
  *result_listener << ExtractStatus(arg);
  return ExtractStatus(arg).ok();
}

// Matches an OK result whose value matches `matcher`.
MATCHER_P(IsOkAnd, matcher, "") {
  if (!ExtractStatus(arg).ok()) *result_listener << ExtractStatus(arg);
  if (!ExtractStatus(arg).ok()) return false;
  *result_listener << "which holds " << ::testing::PrintToString(*arg) << " ";
  return ::testing::ExplainMatchResult(matcher, *arg, result_listener);
}

// Matches an error that has `code` and whose message contains `text`.
MATCHER_P2(Fails, code, text, "") {
  *result_listener << ExtractStatus(arg);
  return ExtractStatus(arg).code() == code &&
         ExtractStatus(arg).message().find(text) != absl::string_view::npos;
}

MATCHER(IsNotFound, "") {
  *result_listener << ExtractStatus(arg);
  return absl::IsNotFound(ExtractStatus(arg));
}

// Matches an object whose condition `type` is True, and whose observedGeneration, if set, is the
// current generation.
MATCHER_P(HasCondition, type, "") {
  const auto* condition = FindCondition(arg.status.conditions, type);
  if (condition == nullptr || condition->status != "True") return false;
  if constexpr (requires { condition->observed_generation; }) {
    return condition->observed_generation == 0 ||
           condition->observed_generation == arg.metadata.generation;
  }
  return true;
}
// NOLINTEND

// A wait reaches this timeout only when the test fails, so it can be long.
inline constexpr absl::Duration kDefaultWaitTimeout = absl::Seconds(90);

// Polls `get_value` until its result matches `matcher`, or until `timeout` expires.
template <class GetValue, class Matcher = bool>
::testing::AssertionResult Eventually(GetValue get_value, const Matcher& matcher = true,
                                      absl::Duration timeout = kDefaultWaitTimeout) {
  const Cancellation deadline = Cancellation().WithTimeout(timeout);
  for (int poll_count = 0;; ++poll_count) {
    const auto value = get_value();
    ::testing::StringMatchResultListener listener;
    if (::testing::ExplainMatchResult(matcher, value, &listener))
      return ::testing::AssertionSuccess();
    if (deadline.cancelled()) {
      return ::testing::AssertionFailure()
             << "after " << timeout << " the value is still " << ::testing::PrintToString(value)
             << " " << listener.str();
    }
    absl::SleepFor(
        ComputeExponentialBackoff(absl::Milliseconds(1), absl::Milliseconds(50), poll_count));
  }
}

}  // namespace trimtab::testing

#define TRIMTAB_ASSERT_OK(expression) ASSERT_THAT(expression, ::trimtab::testing::IsOk())
#define TRIMTAB_EXPECT_OK(expression) EXPECT_THAT(expression, ::trimtab::testing::IsOk())

#define TRIMTAB_ASSERT_OK_AND_ASSIGN(target, expression) \
  TRIMTAB_INTERNAL_ASSERT_ASSIGN(TRIMTAB_INTERNAL_NAME(__LINE__), target, expression)

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define TRIMTAB_INTERNAL_ASSERT_ASSIGN(result, target, expression) \
  auto result = (expression);                                      \
  ASSERT_TRUE(result.ok()) << #expression ": " << result.status(); \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)

#endif  // TRIMTAB_TESTING_MATCHERS_H_
