#include "trimtab/testing/quiet.h"

#include <thread>

#include "cluster_test.h"

namespace trimtab::testing {
namespace {

using CheckGoesQuietTest = ClusterTest;

TEST_F(CheckGoesQuietTest, FailsOnlyIfTheControllerKeepsWriting) {
  CreateWidget("a");
  std::atomic<int>& status_change_count = shared_counter_;
  std::atomic<bool>& should_change_status = shared_flag_;
  processors_.For<Widget>("counting", {.namespaces = {namespace_}})
      .When(GenerationChanged())
      .Sync([&](Context& ctx, const Widget& widget) {
        return ctx.SetStatus(widget, {.size = should_change_status ? ++status_change_count : 0});
      });
  TRIMTAB_EXPECT_OK(CheckGoesQuiet(direct_client_, processors_));
  should_change_status = true;
  EXPECT_THAT(
      CheckGoesQuiet(direct_client_, processors_, absl::Seconds(3)),
      Fails(Code::kFailedPrecondition, "keeps writing status of Widget " + namespace_ + "/a"));
}

// The processor "owner" owns a kind whose CRD isn't installed.
class CheckGoesQuietMissingCrdTest : public ClusterTest {
 protected:
  CheckGoesQuietMissingCrdTest() {
    CreateWidget("a");
    processors_.For<Widget>("owner", {.namespaces = {namespace_}})
        .Owns({group_, "v1", "Part", "parts", /*namespaced=*/true})
        .Sync([](Context&, const Widget&) { return Done(); });
  }

  const std::string group_ = namespace_ + ".trimtab.dev";
};

TEST_F(CheckGoesQuietMissingCrdTest, ErrorNamesTheMissingCrd) {
  const absl::Status status = CheckGoesQuiet(direct_client_, processors_, absl::Seconds(3));
  EXPECT_THAT(status, Fails(Code::kFailedPrecondition, "processor owner is waiting for a CRD"));
  EXPECT_THAT(status.ToString(),
              AllOf(HasSubstr("the server has no parts." + group_), Not(HasSubstr("\\x"))));
}

TEST_F(CheckGoesQuietMissingCrdTest, SucceedsIfTheCrdIsInstalledLater) {
  const std::jthread checker(
      [&] { TRIMTAB_EXPECT_OK(CheckGoesQuiet(direct_client_, processors_, kDefaultWaitTimeout)); });
  ASSERT_TRUE(Eventually([&] { return log_.lines(Severity::kWarning); },
                         Contains(HasSubstr("waiting for a CRD"))));
  const TempDir directory;
  Must(plane().Apply(directory.Write(
      "crd.yaml",
      StrCat("apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\n",
             "metadata: {name: parts.", group_, "}\nspec: {group: ", group_,
             ", scope: Namespaced, names: {kind: Part, plural: parts}, versions: [{name: v1, ",
             "served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}"))));
}

}  // namespace
}  // namespace trimtab::testing
