#include "support.h"
#include "trimtab/api/conditions.h"
#include "trimtab/api/owners.h"
#include "widget.h"

namespace trimtab::testing {
namespace {

TEST(SetConditionTest, TransitionTimeChangesOnlyWithStatus) {
  std::vector<meta::v1::Condition> conditions;
  const absl::Time start = absl::FromUnixSeconds(100);
  SetCondition(conditions, {.type = "Ready", .status = "False", .reason = "A"}, start);
  SetCondition(conditions, {.type = "Ready", .status = "False", .reason = "B"},
               start + absl::Hours(1));
  ASSERT_THAT(conditions, SizeIs(1));
  EXPECT_EQ(conditions[0].reason, "B");
  EXPECT_EQ(conditions[0].last_transition_time.time(), start);
  SetCondition(conditions, {.type = "Ready", .status = "True"}, start + absl::Hours(2));
  EXPECT_EQ(conditions[0].last_transition_time.time(), start + absl::Hours(2));
  EXPECT_TRUE(IsConditionTrue(conditions, "Ready"));
}

TEST(SetControllerTest, InvalidOwnershipIsRejected) {
  const Resource& namespaced_resource = GetApiResource<Widget>();
  Resource cluster_scoped_resource = namespaced_resource;
  cluster_scoped_resource.namespaced = false;
  const meta::v1::ObjectMeta owner{.name = "o", .namespace_ = "a", .uid = "1"};
  meta::v1::ObjectMeta child{.name = "c"};
  TRIMTAB_ASSERT_OK(SetController(namespaced_resource, owner, namespaced_resource, child));
  EXPECT_EQ(child.namespace_, "a");
  EXPECT_TRUE(IsControlledBy(child, owner));

  EXPECT_THAT(SetController(namespaced_resource, {.name = "p", .namespace_ = "a", .uid = "2"},
                            namespaced_resource, child),
              Fails(Code::kFailedPrecondition, "controlled by Widget o"));
  meta::v1::ObjectMeta other_namespace_child{.name = "c", .namespace_ = "b"};
  EXPECT_THAT(SetController(namespaced_resource, owner, namespaced_resource, other_namespace_child),
              Fails(Code::kFailedPrecondition, "outside"));
  EXPECT_THAT(
      SetController(namespaced_resource, owner, cluster_scoped_resource, other_namespace_child),
      Fails(Code::kFailedPrecondition, "cluster-scoped"));
}

TEST(CompareVersionsTest, VersionsOfAnyLengthCompareNumerically) {
  EXPECT_TRUE(CompareVersions("9", "10") < 0);
  EXPECT_TRUE(CompareVersions("100000000000000000000001", "100000000000000000000000") > 0);
}

}  // namespace
}  // namespace trimtab::testing
