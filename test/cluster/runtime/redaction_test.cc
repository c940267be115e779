// Tests that Secret values are redacted from logs, status, Events and the sync history.

#include <future>

#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "ledger_test.h"
#include "mutating_webhook.h"
#include "trimtab/runtime/phases.h"

namespace trimtab::testing {
namespace {

class RedactionTest : public LedgerTest {
 protected:
  RedactionTest() {
    Must(MakeDirectApi<Secret>().Create(
        {.metadata = {.name = "login"},
         .data = {{"password", password_}, {"username", "postgres"}}}));
  }

  // Waits for `expected_text` in the log, then expects the password to be absent from the log, the
  // status, the Events and the sync history.
  void ExpectRedactedEverywhere(const std::string& expected_text) {
    ASSERT_TRUE(Eventually([&] { return log_.errors(); }, Contains(HasSubstr(expected_text))));
    WaitUntilIdle();
    std::vector<std::string> texts = log_.lines(Severity::kDebug);
    texts.push_back(Must(processors_.Find("ledger"))->Explain(MakeKey("a")).Dump());
    StopProcessors();  // Sends the pending Events.
    texts.push_back(ToJson(GetLedger()));
    const auto events = Must(MakeDirectApi<core::v1::Event>().List({namespace_})).items;
    EXPECT_THAT(events, Not(IsEmpty()));
    for (const auto& event : events) texts.push_back(event.message);
    EXPECT_THAT(texts, Each(AllOf(Not(HasSubstr(password_)),
                                  Not(HasSubstr(absl::Base64Escape(password_))))));
  }

  static std::string ReadPassword(Context& ctx) {
    return ctx.ReadLive<Secret>({.name = "login"})->data.at("password");
  }

  // Returns a webhook that rejects Secrets with a message that contains their data.
  MutatingWebhook MakeSecretQuotingWebhook() const {
    return {plane(), namespace_, [](Json& object) {
              return object["kind"] == "Secret"
                         ? absl::InvalidArgumentError(StrCat("weak: ", object["data"].Dump()))
                         : absl::OkStatus();
            }};
  }

  const std::string password_ = RandomText(20);
};

TEST_F(RedactionTest, PhaseStepErrorIsRedacted) {
  const auto log_in = [](Context& ctx, const Ledger&) -> Step {
    return Terminal(absl::UnauthenticatedError("wrong password " + ReadPassword(ctx)));
  };
  StartHandler(
      Phases<Ledger>().Add("Creating", {.main = log_in, .failure = "Failed"}).Add("Failed", {}));
  ExpectRedactedEverywhere("wrong password (secret)");
}

TEST_F(RedactionTest, HandlerLogsEventsAndConditionsAreRedactedButKeepUsernames) {
  StartHandler([](Context& ctx, const Ledger&) {
    const std::string text = "postgres rejected " + ReadPassword(ctx);
    LogError(text, {{"detail", text}});
    ctx.Warn("Rejected", text);
    ctx.SetCondition("Ready", false, "Rejected", text);
    return Done();
  });
  ExpectRedactedEverywhere("postgres rejected (secret)");
}

TEST_F(RedactionTest, SecretReadOnAnotherThreadIsRedacted) {
  StartHandler([](Context& ctx, const Ledger&) {
    const auto read = [client = ctx.client()] {
      return Api<Secret>(client).Get({.name = "login"});
    };
    return absl::UnauthenticatedError(
        "wrong password " + Must(std::async(std::launch::async, read).get()).data.at("password"));
  });
  ExpectRedactedEverywhere("wrong password (secret)");
}

TEST_F(RedactionTest, RejectionThatQuotesSentValueIsRedacted) {
  const MutatingWebhook webhook = MakeSecretQuotingWebhook();
  StartHandler([&](Context& ctx, const Ledger&) {
    return Api<Secret>(ctx.client())
        .Create({.metadata = {.name = "new"}, .string_data = {{"key", password_}}})
        .status();
  });
  ExpectRedactedEverywhere(R"text(weak: {"key":"(secret)"})text");
}

TEST_F(RedactionTest, RejectionThatQuotesUnreadValueIsSummarized) {
  const MutatingWebhook webhook = MakeSecretQuotingWebhook();
  StartHandler([](Context& ctx, const Ledger&) {
    return Api<Secret>(ctx.client())
        .Patch({.name = "login"}, Patch::Merge(MustParseYaml("metadata: {labels: {a: b}}")))
        .status();
  });
  ExpectRedactedEverywhere("the server rejected the Secret with status 400");
}

}  // namespace
}  // namespace trimtab::testing
