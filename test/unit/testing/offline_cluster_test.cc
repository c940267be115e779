#include "trimtab/testing/offline_cluster.h"

#include "support.h"
#include "trimtab/api/core_v1.h"
#include "trimtab/runtime/settings.h"
#include "widget.h"

namespace trimtab::testing {
namespace {

using core::v1::ConfigMap;

TEST(OfflineClusterTest, SyncWritesAreRecordedAndStored) {
  ProcessorMap processors;
  processors.For<Widget>("parts")
      .Owns<ConfigMap>()
      .Reads<core::v1::Secret>()
      .Cleanup("a.io/b", [](Context&, const Widget&) { return Done(); })
      .Sync([](Context& ctx, const Widget& widget) -> Result {
        const auto secret = ctx.Get<core::v1::Secret>("key");
        if (!secret.ok()) return secret.status();
        TRIMTAB_RETURN_IF_ERROR(
            ctx.ApplyOwned(ConfigMap{.metadata = {.name = StrCat("part", widget.spec.size)}})
                .status());
        ctx.Event("Made", "a part");
        TRIMTAB_RETURN_IF_ERROR(ctx.SetStatus(widget, {.size = widget.spec.size}));
        return ctx.Prune<ConfigMap>();
      });
  std::vector<bool> sync_results;
  Must(processors.Find("parts"))
      ->spec()
      .observers.emplace_back(
          [&](const Work&, const Result& result) { sync_results.push_back(result.ok()); });
  OfflineCluster cluster;
  const ObjectKey key{"default", "a"};
  cluster.Put(Widget{.metadata = {.name = "a"}, .spec = {.size = 1}});
  EXPECT_THAT(cluster.Sync(processors, "parts", key).result, IsNotFound());

  cluster.Put(core::v1::Secret{.metadata = {.name = "key"}});
  const SyncOutcome outcome = cluster.Sync(processors, "parts", key);
  EXPECT_THAT(outcome.Summary(),
              ElementsAre("apply ConfigMap default/part1", "patch Widget default/a status"));
  EXPECT_THAT(outcome.events, ElementsAre("Made: a part"));

  Widget widget = Must(cluster.Get<Widget>(key));
  EXPECT_EQ(widget.status.size, 1);
  widget.spec.size = 2;
  cluster.Put(widget);
  EXPECT_THAT(cluster.Sync(processors, "parts", key).Summary(),
              Contains("delete ConfigMap default/part1"));
  EXPECT_THAT(cluster.Get<ConfigMap>({"default", "part1"}), IsNotFound());
  EXPECT_THAT(sync_results, ElementsAre(false, true, true));
}

TEST(OfflineClusterTest, HandlerReceivesItsValidatedSettingsSection) {
  ProcessorMap processors;
  Json received_settings;
  processors.For<Widget>("own")
      .Settings(Json::Map{{"endpoint", "a"}, {"retries", 3}})
      .Sync([&](Context& ctx, const Widget&) {
        received_settings = ctx.settings();
        return Done();
      });
  const TempDir directory;
  const auto apply_settings = [&](std::string_view settings_yaml) {
    return Must(Settings::Load(directory.Write("settings.yaml", settings_yaml)))
        .ApplyTo(processors);
  };
  EXPECT_THAT(apply_settings("settings: {own: {endpont: b}}"),
              Fails(Code::kInvalidArgument, "did you mean endpoint?"));
  EXPECT_THAT(apply_settings("settings: {own: {retries: many}}"),
              Fails(Code::kInvalidArgument, "settings.own.retries must be of the same type as 3"));
  TRIMTAB_ASSERT_OK(apply_settings("settings: {own: {endpoint: b}}"));
  OfflineCluster cluster;
  cluster.Put(Widget{.metadata = {.name = "a"}});
  TRIMTAB_ASSERT_OK(cluster.Sync(processors, "own", {.name = "a"}).result);
  EXPECT_EQ(received_settings, MustParseYaml("{endpoint: b, retries: 3}"));
}

}  // namespace
}  // namespace trimtab::testing
