#include "framework/runtime/sync/lifecycle.h"

#include "support.h"

namespace trimtab::testing {
namespace {

using ::trimtab::runtime_internal::ChooseLifecycleAction;
using ::trimtab::runtime_internal::LifecycleAction;
using ::trimtab::runtime_internal::MakeFinalizerPatch;

class LifecycleTest : public ::testing::Test {
 protected:
  static constexpr std::string_view kDeleting = "deletionTimestamp: '2020-01-01T00:00:00Z'";
  static constexpr std::string_view kOwnFinalizer = "finalizers: [example.com/own]";

  void AddCleanupHandler() {
    spec_.finalizer = "example.com/own";
    spec_.cleanup = [](Context&, const void*) { return Done(); };
  }

  // Returns the action for an object with `metadata`, a comma-separated list of YAML mapping
  // entries.
  LifecycleAction ChooseAction(std::string_view metadata) const {
    return ChooseLifecycleAction(spec_,
                                 *ParseRecord(StrCat("{metadata: {name: a, ", metadata, "}}")));
  }

  ProcessorSpec spec_;
};

TEST_F(LifecycleTest, WithoutCleanupHandlerAddsNoFinalizer) {
  EXPECT_EQ(ChooseAction("finalizers: []"), LifecycleAction::kSync);
}

TEST_F(LifecycleTest, WithCleanupHandlerAddsMissingFinalizer) {
  AddCleanupHandler();
  EXPECT_EQ(ChooseAction("finalizers: [example.com/other]"), LifecycleAction::kAddFinalizerAndSync);
  EXPECT_EQ(ChooseAction(kOwnFinalizer), LifecycleAction::kSync);
}

TEST_F(LifecycleTest, DeletedObjectIsCleanedUpOnlyWithOwnFinalizer) {
  AddCleanupHandler();
  EXPECT_EQ(ChooseAction(StrCat(kDeleting, ", ", kOwnFinalizer)), LifecycleAction::kCleanUp);
  EXPECT_EQ(ChooseAction(StrCat(kDeleting, ", finalizers: [example.com/other]")),
            LifecycleAction::kSyncDeletedKey);
}

TEST_F(LifecycleTest, PauseAnnotationSuspendsCleanup) {
  AddCleanupHandler();
  EXPECT_EQ(ChooseAction(StrCat(kDeleting, ", ", kOwnFinalizer,
                                ", annotations: {trimtab.dev/paused: 'true'}")),
            LifecycleAction::kPause);
}

TEST_F(LifecycleTest, PauseAnnotationOtherThanTrueIsIgnored) {
  EXPECT_EQ(ChooseAction("annotations: {trimtab.dev/paused: 'false'}"), LifecycleAction::kSync);
}

TEST(FinalizerPatchTest, AdditionKeepsOtherFinalizersAndRequiresResourceVersion) {
  const RecordPtr object =
      ParseRecord("{metadata: {name: a, resourceVersion: '7', finalizers: [other]}}");
  EXPECT_EQ(MakeFinalizerPatch(*object, "own", /*should_be_present=*/true),
            MustParseYaml("{metadata: {resourceVersion: '7', finalizers: [other, own]}}"));
}

TEST(FinalizerPatchTest, RemovalOfLastFinalizerSendsEmptyList) {
  const RecordPtr object =
      ParseRecord("{metadata: {name: a, resourceVersion: '7', finalizers: [own]}}");
  EXPECT_EQ(MakeFinalizerPatch(*object, "own", /*should_be_present=*/false),
            MustParseYaml("{metadata: {resourceVersion: '7', finalizers: []}}"));
}

}  // namespace
}  // namespace trimtab::testing
