// Tests the sync history, and the field comparison that describes its trigger events.

#include "framework/runtime/history/history.h"

#include "support.h"
#include "trimtab/api/core_v1.h"

namespace trimtab::testing {
namespace {

using core::v1::Pod;

// Applies `patch` to a Pod and returns the changes as "MANAGER: PATH PATH". Expects the same result
// for JSON and protobuf.
std::string DescribeChanges(std::string_view patch, std::string_view managers = "[]") {
  Json json = MustParseYaml(R"({apiVersion: v1, kind: Pod, metadata: {name: a, labels: {a.b/c: x}},
      spec: {containers: [{name: one, image: i}, {name: two, image: i, args: [x]}]}})");
  const Pod old_pod = Must(FromYaml<Pod>(json.Dump()));
  ApplyMergePatch(MustParseYaml(patch), json);
  json.Mutable("metadata").Mutable("resourceVersion") = "2";
  json.Mutable("metadata").Mutable("managedFields") = MustParseYaml(managers);
  const Pod new_pod = Must(FromYaml<Pod>(json.Dump()));

  const auto compare = [](Encoding encoding, const std::string& old_bytes,
                          const std::string& new_bytes) {
    const FieldChanges changes =
        CompareFields(Pod::kType, encoding, old_bytes, new_bytes, new_bytes);
    std::string text = changes.manager + ":";
    for (const std::string& path : changes.paths) text += " " + path;
    return changes.is_truncated ? text + " and more" : text;
  };
  std::string text = compare(Encoding::kJson, ToJson(old_pod), ToJson(new_pod));
  EXPECT_EQ(compare(Encoding::kProtobuf, EncodeProtobuf(Pod::kType, &old_pod),
                    EncodeProtobuf(Pod::kType, &new_pod)),
            text);
  return text;
}

TEST(CompareFieldsTest, JsonAndProtobufReturnSamePaths) {
  EXPECT_EQ(DescribeChanges("{}"), ":");
  EXPECT_EQ(DescribeChanges("metadata: {labels: {a.b/c: z}}"), ": metadata.labels[a.b/c]");
  EXPECT_EQ(DescribeChanges("metadata: {labels: null}"), ": metadata.labels[a.b/c]");
  EXPECT_EQ(DescribeChanges("{spec: {nodeName: m}, status: {phase: Running}}"),
            ": spec.nodeName status.phase");
  EXPECT_EQ(DescribeChanges("spec: {containers: [{name: two, image: i, args: [x]}]}"),
            ": spec.containers[0]");
  EXPECT_THAT(
      DescribeChanges("metadata: {labels: {a: a, b: a, c: a, d: a, e: a, f: a, g: a, h: a, i: a}}"),
      ::testing::EndsWith("labels.h and more"));
}

TEST(CompareFieldsTest, ChangedListItemReportsItsFieldManager) {
  EXPECT_EQ(DescribeChanges(
                "spec: {containers: [{name: one, image: i}, {name: two, image: j, args: [x]}]}",
                R"([
        {manager: editor, fieldsV1: {'f:spec': {'f:containers': {'k:{"name":"two"}': {'f:image': {}}}}}},
        {manager: other, fieldsV1: {'f:spec': {'f:containers': {'k:{"name":"one"}': {'f:image': {}}}}}}])"),
            "editor: spec.containers[1].image");
}

TEST(HistoryTest, MemoryLimitEvictsOldKeysAndNoOpSyncsFirst) {
  constexpr size_t kMaxBytes = 64 << 10;
  runtime_internal::History history(kMaxBytes);
  const auto add_failed_sync = [&](const std::string& key, const std::string& error) {
    history.Add(key, {.outcome = runtime_internal::SyncRecord::Outcome::kFailed, .error = error});
  };
  for (int i = 0; i < 5000; ++i) {
    add_failed_sync(StrCat("key-", i), std::string(1000, 'x'));
    add_failed_sync("busy", StrCat(i));
  }
  size_t total_bytes = 0;
  history.ForEach([&](const std::string& /*key*/, const auto& timeline) {
    for (const auto& sync : timeline.syncs) total_bytes += sizeof sync + sync.error.size();
  });
  EXPECT_LE(total_bytes, kMaxBytes);
  EXPECT_GT(total_bytes, kMaxBytes / 2);
  EXPECT_THAT(history.GetTimeline("key-0").syncs, IsEmpty());
  ASSERT_THAT(history.GetTimeline("busy").syncs, SizeIs(16));
  EXPECT_EQ(history.GetTimeline("busy").syncs.back().error, "4999");

  for (int i = 0; i < 50; ++i) history.Add("busy", {.cause = Cause::Kind::kUpdated});
  EXPECT_THAT(history.GetTimeline("busy").syncs,
              Contains(::testing::Field(&runtime_internal::SyncRecord::error, "4999")));

  for (int i = 0; i < 5000; ++i) history.Add(StrCat("no-op-", i), {.cause = Cause::Kind::kStartup});
  EXPECT_THAT(history.GetTimeline("key-4999").syncs, SizeIs(1));
}

TEST(HistoryTest, FrequentNoOpSyncsAreSampledExceptForQueriedKeys) {
  runtime_internal::History history(1 << 20);
  history.GetTimeline("queried");
  for (int i = 0; i < 1000; ++i) history.Add(StrCat("key-", i), {.cause = Cause::Kind::kUpdated});
  for (const char* key : {"queried", "key-0"}) history.Add(key, {.cause = Cause::Kind::kUpdated});
  history.Add("wrote", {.cause = Cause::Kind::kUpdated, .writes = {{}}});
  EXPECT_THAT(history.GetTimeline("key-999").syncs, IsEmpty());
  EXPECT_EQ(history.GetTimeline("key-0").unrecorded_sync_count, 1);
  for (const char* key : {"queried", "wrote"})
    EXPECT_THAT(history.GetTimeline(key).syncs, SizeIs(1));
}

}  // namespace
}  // namespace trimtab::testing
