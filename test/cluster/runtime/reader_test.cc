#include "cluster_test.h"

namespace trimtab::testing {
namespace {

// Tests reads of a kind that has two caches: Secrets are both owned and watched by label.
class OverlappingCachesTest : public ClusterTest {
 protected:
  // Calls `read` in a sync handler, and returns its last result.
  std::vector<std::string> RunReadInHandler(
      const std::function<std::vector<std::string>(Context&)>& read) {
    Must(
        MakeDirectApi<Secret>().Create({.metadata = {.name = "tls", .labels = {{"tls", "true"}}}}));
    Must(MakeDirectApi<Secret>().Create({.metadata = {.name = "unrelated"}}));
    CreateWidget("a");
    processors_.For<Widget>("reader")
        .Owns<Secret>()
        .Watches<Secret>([](const Secret&) { return std::vector<ObjectKey>(); },
                         {.labels = {{"tls", "true"}}})
        .Index<Secret>("all", [](const Secret&) { return std::vector<std::string>{"any"}; })
        .Sync([this, read](Context& ctx, const Widget&) {
          TRIMTAB_RETURN_IF_ERROR(
              ctx.CreateOnce(Secret{.metadata = {.name = "password"}}).status());
          call_log_.Edit([&](std::vector<std::string>& names) { names = read(ctx); });
          return absl::OkStatus();
        });
    StartProcessors();
    WaitUntilIdle();
    return call_log_.Get();
  }
};

TEST_F(OverlappingCachesTest, GetFindsObjectInEitherCache) {
  const auto get = [](Context& ctx) {
    return std::vector<std::string>{
        ctx.Get<Secret>("password")->metadata.name, ctx.Get<Secret>("tls")->metadata.name,
        absl::StatusCodeToString(ctx.Get<Secret>("absent").status().code())};
  };
  EXPECT_THAT(RunReadInHandler(get), ElementsAre("password", "tls", "NOT_FOUND"));
}

TEST_F(OverlappingCachesTest, ListReturnsWatchedObjectsAndChildren) {
  EXPECT_THAT(RunReadInHandler([](Context& ctx) { return GetObjectNames(ctx.List<Secret>()); }),
              ElementsAre("password", "tls"));
}

TEST_F(OverlappingCachesTest, FindReturnsWatchedObjectsAndChildren) {
  EXPECT_THAT(
      RunReadInHandler([](Context& ctx) { return GetObjectNames(ctx.Find<Secret>("all", "any")); }),
      ElementsAre("password", "tls"));
}

}  // namespace
}  // namespace trimtab::testing
