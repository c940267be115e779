// Tests `trimtab why` and the status page.

#include <unistd.h>

#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "host_test.h"
#include "trimtab/host/manifests.h"

namespace trimtab::testing {
namespace {

using ::testing::ContainsRegex;
using ::testing::StartsWith;

class WhyTest : public HostTest {
 protected:
  // Returns the DOM of the page at `target` after the browser has run any scripts.
  std::string RenderInBrowser(const std::string& target) const {
    const TempDir profile;
    Command browser{.argv = {"chromium", "--headless", "--disable-gpu", "--disable-quic",
                             "--no-first-run", "--disable-background-networking",
                             "--disable-component-update", "--disable-sync",
                             "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
                             "--no-proxy-server", "--user-data-dir=" + profile.path(), "--dump-dom",
                             StrCat("http://", FormatLoopbackAddress(metrics_port_), target)}};
    // Chromium does not start as root without this flag.
    if (geteuid() == 0) browser.argv.emplace_back("--no-sandbox");
    const CommandResult result = Must(RunCommand(browser, test_deadline_));
    EXPECT_EQ(result.exit_status, 0) << result.err;
    return result.out;
  }
};

TEST_F(WhyTest, OutputNamesChangedObjectFieldAndManager) {
  DeclareMirror();
  CreateWidget("a", 4);
  // The text is large enough that the cache compresses the object.
  PatchObject<Widget>("a", StrCat("spec: {text: ", std::string(300'000, 'x'), "}"));
  const std::jthread host = StartReadyHost();
  ASSERT_TRUE(
      WaitForWhyOutput("a", AllOf(HasSubstr("State: idle"), HasSubstr("trigger  start-up"),
                                  HasSubstr(StrCat("patch ConfigMap ", namespace_, "/a")),
                                  ContainsRegex("skipped, as unchanged: .*status of Widget"))));

  Must(RunCommand({.argv = {"kubectl", "patch", "configmap", "a", "-n", namespace_, "--patch",
                            R"({"data": {"value": "foreign-value"}})"},
                   .env = plane().environment()}));
  const std::string expected_trigger =
      StrCat("ConfigMap ", namespace_, "/a updated by kubectl-patch: data.value");
  EXPECT_TRUE(WaitForWhyOutput("a", HasSubstr(expected_trigger)));
  EXPECT_EQ(GetConfigMapValue("a"), "4");
  EXPECT_THAT(RunWhyCommand("cm", "a"),
              AllOf(HasSubstr("is a child of Widget"), HasSubstr(expected_trigger),
                    Not(HasSubstr("foreign-value"))));

  ResizeWidget("a", 5);
  EXPECT_TRUE(WaitForWhyOutput("a", HasSubstr("/a updated by test: spec.size")));
  const Json explanations = MustParseYaml(
      RunTrimtabCommand({"why", "widgets.test.trimtab.dev", "a", "-n", namespace_, "-o", "json",
                         "--address", FormatLoopbackAddress(metrics_port_)})
          .out);
  const Json& first_sync = explanations.AsArray().at(0)["syncs"].AsArray().back();
  EXPECT_EQ(first_sync["result"], "done");
  EXPECT_GT(first_sync["runningSeconds"].AsDouble(), 0);
  EXPECT_THAT(first_sync["writes"].AsArray(), SizeIs(2));
}

TEST_F(WhyTest, NamespaceInTheNameOverridesTheFlag) {
  DeclareMirror();
  const std::jthread host = StartReadyHost();
  EXPECT_THAT(RunWhyCommand("widget", "other/a"), HasSubstr("Widget other/a, "));
}

TEST_F(WhyTest, WrongAddressOrKindIsReported) {
  DeclareMirror();
  const std::jthread host = StartReadyHost();
  EXPECT_THAT(RunWhyCommand("widget", "a", health_port_),
              HasSubstr("is the health probe listener"));
  EXPECT_THAT(RunWhyCommand("widget", "a", FindFreePort()),
              HasSubstr("cannot connect; is `trimtab run` running?"));
  EXPECT_THAT(RunWhyCommand("pod", "a"), HasSubstr("no processor syncs pod, only Widget"));
}

TEST_F(WhyTest, MetadataOnlyCacheNamesChangedFieldAndManager) {
  processors_.For<Widget>("metadata-only")
      .Owns<Metadata<ConfigMap>>()
      .Sync([](Context& ctx, const Widget&) {
        return ctx.ApplyOwned(ConfigMap{.metadata = {.name = "a"}, .data = {{"value", "1"}}})
            .status();
      });
  CreateWidget("a");
  const std::jthread host = StartReadyHost();
  ASSERT_TRUE(WaitForWhyOutput("a", HasSubstr("/a created")));
  PatchObject<ConfigMap>("a", "data: {value: foreign-value}");
  EXPECT_TRUE(
      WaitForWhyOutput("a", AllOf(HasSubstr("/a updated by test: data.value"),
                                  HasSubstr("/a updated by trimtab/metadata-only: data.value"))));
}

TEST_F(WhyTest, StateExplainsWhyAnObjectIsNotSynced) {
  processors_.For<Widget>("selective", {.labels = Must(Selector::Parse("!ignored"))})
      .When(GenerationChanged())
      .Backoff(FastSlowLimiter(absl::Hours(1), /*fast=*/absl::Milliseconds(1), /*attempts=*/2))
      .Sync([](Context&, const Widget& widget) -> Result {
        const std::string& name = widget.metadata.name;
        if (name == "failing") return Quiet(absl::UnavailableError("transient error\x1b[2J"));
        if (name == "terminal") return Terminal(absl::InvalidArgumentError("invalid spec"));
        return AgainAfter(absl::Minutes(30));
      });
  for (const char* name : {"timed", "failing", "terminal", "ignored", "paused"}) CreateWidget(name);
  PatchObject<Widget>("ignored", "metadata: {labels: {ignored: x}}");
  PatchObject<Widget>("paused", "metadata: {annotations: {trimtab.dev/paused: 'true'}}");
  const std::jthread host = StartReadyHost();

  EXPECT_TRUE(
      WaitForWhyOutput("timed", ContainsRegex("Next sync: in (30.0|2[89].[0-9]) min .timer")));
  PatchObject<Widget>("timed", "metadata: {labels: {a: b}}");
  EXPECT_TRUE(
      WaitForWhyOutput("timed", HasSubstr("a predicate has dropped since the last sync: 1")));
  EXPECT_TRUE(WaitForWhyOutput(
      "failing", AllOf(HasSubstr("State: backoff; its last 3 syncs failed"),
                       HasSubstr("trigger  retry"), HasSubstr("failed: transient error [2J"))));
  EXPECT_TRUE(WaitForWhyOutput(
      "terminal", HasSubstr("State: failed; its last sync failed with a terminal error")));
  EXPECT_TRUE(WaitForWhyOutput(
      "ignored", HasSubstr("State: filtered; its labels do not match the selector !ignored")));
  EXPECT_TRUE(WaitForWhyOutput("paused", HasSubstr("State: paused")));
  EXPECT_TRUE(WaitForWhyOutput("missing", HasSubstr("State: absent")));
  EXPECT_THAT(Fetch(metrics_port_, "/why?kind=widget&namespace=other&name=a"),
              HasSubstr("the namespace other is not watched"));
}

TEST_F(WhyTest, SecretValuesAreRedacted) {
  const std::string password = RandomText(20);
  processors_.For<Widget>("leaky").Owns<Secret>().Sync([&](Context& ctx, const Widget&) -> Result {
    TRIMTAB_RETURN_IF_ERROR(
        ctx.CreateOnce(Secret{.metadata = {.name = "a"}, .data = {{"key", password}}}).status());
    TRIMTAB_ASSIGN_OR_RETURN(const auto secret, ctx.Get<Secret>("a"));
    TRIMTAB_ASSIGN_OR_RETURN(const Secret live_secret,
                             Api<Secret>(ctx.client()).Get(MakeKey("other")));
    return Terminal(absl::UnauthenticatedError(
        StrCat("cannot log in with ", secret.data.at("key"), " or ", live_secret.data.at("key"))));
  });
  const std::string other_password = RandomText(20);
  Must(MakeDirectApi<Secret>().Create(
      {.metadata = {.name = "other"}, .data = {{"key", other_password}}}));
  CreateWidget("a");
  const std::jthread host = StartReadyHost();
  ASSERT_TRUE(WaitForWhyOutput("a", HasSubstr("cannot log in with (secret)")));
  const std::string changed_password = RandomText(20);
  PatchObject<Secret>("a", StrCat("stringData: {key: '", changed_password, "'}"));
  ASSERT_TRUE(WaitForWhyOutput("a", HasSubstr("updated by test: data.key")));

  const std::vector<std::string> outputs = {
      RunWhyCommand("widget", "a"), Fetch(metrics_port_, "/status"),
      Fetch(metrics_port_, StrCat("/status?processor=leaky&key=", namespace_, "/a")),
      absl::StrJoin(log_.errors(), "\n")};
  for (const std::string& secret : {password, changed_password, other_password}) {
    EXPECT_THAT(outputs, Each(AllOf(HasSubstr("(secret)"), Not(HasSubstr(secret)),
                                    Not(HasSubstr(absl::Base64Escape(secret))))));
  }
}

TEST_F(WhyTest, StatusPageEscapesHtml) {
  const std::string markup = "<img src=x><script>document.title='ran'</script>";
  processors_.For<Widget>("shown").Sync([](Context&, const Widget& widget) -> Result {
    return widget.spec.text ? Terminal(absl::InvalidArgumentError(*widget.spec.text)) : Done();
  });
  CreateWidget("a");
  const std::jthread host = StartReadyHost();
  ASSERT_TRUE(WaitForWhyOutput("a", HasSubstr("result   done")));
  Must(Api<Widget>(direct_client_.WithFieldManager("<b>manager</b>"))
           .Patch(MakeKey("a"), Patch::Merge(Json::Map{
                                    {"spec", Json::Map{{"text", markup}, {"<i>field</i>", 1}}}})));
  ASSERT_TRUE(WaitForWhyOutput("a", HasSubstr("State: failed")));

  const std::string link = StrCat("?key=", namespace_, "%2Fa&processor=shown");
  const std::string overview = RenderInBrowser("/");
  const std::string timeline = RenderInBrowser("/status" + link);
  for (const char* part : {"Processors and queues", "Failing keys", "Slowest keys",
                           "<td>widgets.test.trimtab.dev</td>", "%2Fa&amp;processor=shown"}) {
    EXPECT_THAT(overview, HasSubstr(part));
  }
  EXPECT_THAT(timeline, HasSubstr("by &lt;b&gt;manager&lt;/b&gt;: spec[&lt;i&gt;field&lt;/i&gt;]"));
  for (const std::string& page : {overview, timeline}) {
    EXPECT_THAT(page, AllOf(HasSubstr("&lt;img src=x&gt;&lt;script&gt;"),
                            HasSubstr("<title>Trimtab: " + namespace_),
                            Not(ContainsRegex("<(img|script|link|b|i)[ >]|https?:|url\\("))));
  }
}

TEST_F(WhyTest, StatusPageRejectsPostAndForeignHostHeader) {
  DeclareMirror();
  const std::jthread host = StartReadyHost();
  const Config listener_config{.server = "http://" + FormatLoopbackAddress(metrics_port_)};
  EXPECT_THAT(Fetch(listener_config, {.method = "POST", .target = "/status"}), StartsWith("405"));
  EXPECT_THAT(Fetch(listener_config, {.target = "/status", .headers = {"Host: rebound.example"}}),
              StartsWith("403"));
}

TEST_F(WhyTest, SecureListenerRequiresRbacPermission) {
  DeclareMirror();
  options_.metrics_secure = true;
  UseGeneratedServiceAccount(Must(RbacManifests(processors_, options_.installation)));
  const std::jthread host = StartReadyHost();
  const auto fetch_as = [&](const std::string& account, const char* target) {
    return Fetch({.server = "https://" + FormatLoopbackAddress(metrics_port_),
                  .insecure_skip_tls_verify = true,
                  .token = {account.empty() ? "" : Must(plane().TokenFor(MakeKey(account)))}},
                 {.target = target});
  };
  for (const char* target : {"/status", "/why?kind=widget&name=a"}) {
    EXPECT_THAT(fetch_as("", target), StartsWith("401"));
    EXPECT_THAT(fetch_as("no-roles", target), StartsWith("403"));
    EXPECT_TRUE(
        Eventually([&] { return fetch_as(namespace_ + "-why", target); }, StartsWith("200")));
  }
  EXPECT_THAT(fetch_as(namespace_ + "-why", "/metrics"), StartsWith("403"));
}

}  // namespace
}  // namespace trimtab::testing
