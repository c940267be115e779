// Tests the settings file that is passed to --config.

#include "support.h"
#include "trimtab/api/files.h"
#include "trimtab/runtime/plugin.h"
#include "trimtab/runtime/settings.h"

namespace trimtab::testing {
namespace {

class SettingsFileTest : public ::testing::Test {
 protected:
  SettingsFileTest() { Must(LoadPlugin(GetBuildPath("lib/trimtab/webapp.so"), processors_)); }

  absl::StatusOr<Settings> LoadAndApply(std::string_view text) {
    TRIMTAB_ASSIGN_OR_RETURN(Settings settings,
                             Settings::Load(directory_.Write("settings.yaml", text)));
    TRIMTAB_RETURN_IF_ERROR(settings.ApplyTo(processors_));
    return settings;
  }

  TempDir directory_;
  ProcessorMap processors_;
};

TEST_F(SettingsFileTest, SampleFileSetsEverySetting) {
  const Settings settings = Must(LoadAndApply(Must(ReadFile(GetSourcePath("docs/settings.yaml")))));
  EXPECT_THAT(settings.manager.processors, ElementsAre("webapp"));
  EXPECT_THAT(settings.namespaces, ElementsAre("default"));
  EXPECT_EQ(settings.manager.startup_timeout, absl::Minutes(5));
  EXPECT_EQ(settings.manager.shutdown_grace, absl::Seconds(20));
  EXPECT_EQ(settings.log_format, LogFormat::kJson);
  EXPECT_EQ(settings.log_level, Severity::kInfo);
  Config config;
  settings.ApplyTo(config);
  EXPECT_EQ(config.timeout, absl::Seconds(15));
  EXPECT_EQ(config.requests_per_second, 200);
  EXPECT_EQ(config.burst, 400);
  const ProcessorSettings& webapp = Must(processors_.Find("webapp"))->spec().settings;
  EXPECT_EQ(webapp.workers, 10);
  EXPECT_EQ(webapp.timeout, absl::Minutes(1));
  EXPECT_EQ(webapp.resync, absl::Hours(10));
  EXPECT_EQ(webapp.queue.debounce, absl::Milliseconds(50));
  EXPECT_EQ(webapp.queue.backoff(99, {}), absl::Minutes(5));
  EXPECT_TRUE(webapp.queue.event_limiter);
}

TEST_F(SettingsFileTest, PluginPathsAreRelativeToSettingsFile) {
  EXPECT_THAT(Must(LoadAndApply("plugins: [a.so, /b.so]")).plugins,
              ElementsAre(directory_ / "a.so", "/b.so"));
}

TEST_F(SettingsFileTest, EmptyFileIsAccepted) {
  TRIMTAB_EXPECT_OK(LoadAndApply("# nothing yet\n"));
}

TEST_F(SettingsFileTest, InvalidSettingErrorNamesItsKey) {
  const auto is_rejected = [](const char* text) { return Fails(Code::kInvalidArgument, text); };
  EXPECT_THAT(LoadAndApply("namespace: [a]"),
              is_rejected("settings.yaml: namespace is unknown; did you mean namespaces?"));
  EXPECT_THAT(LoadAndApply("tuning: {webapp: {wrokers: 2}}"),
              is_rejected("tuning.webapp.wrokers is unknown; did you mean workers?"));
  EXPECT_THAT(LoadAndApply("tuning: {web-app: {}}"), is_rejected("did you mean webapp?"));
  EXPECT_THAT(LoadAndApply("tuning: {webapp: {workers: 0}}"), is_rejected("an integer from 1"));
  EXPECT_THAT(LoadAndApply("client: {timeout: 30}"),
              is_rejected("client.timeout must be a duration with a unit"));
  EXPECT_THAT(LoadAndApply("client: {rateLimit: {burst: 3}}"), is_rejected("perSecond"));
  EXPECT_THAT(LoadAndApply("log: {level: loud}"),
              is_rejected("one of debug, info, warning, error"));
  EXPECT_THAT(LoadAndApply("processors: webapp"), is_rejected("a list of strings"));
  EXPECT_THAT(LoadAndApply("log: json"), is_rejected("log must be a map"));
}

}  // namespace
}  // namespace trimtab::testing
