#include "framework/runtime/sync/sync_events.h"

#include "sync_fixture.h"

namespace trimtab::testing {
namespace {

using SyncEventsTest = SyncFixture;

TEST_F(SyncEventsTest, MissingOwnerRecordsNoEvent) {
  owner_.record = nullptr;
  events_.AddNormal("Created", "created");
  events_.AddWarning("Broken", "broken");
  EXPECT_THAT(FlushEvents(), IsEmpty());
}

TEST_F(SyncEventsTest, SecretValueInMessageIsRedacted) {
  redactor_.RecordRead(GetApiResource<core::v1::Secret>(),
                       ParseRecord(R"({apiVersion: v1, kind: Secret, metadata: {name: a},
      data: {password: c2VjcmV0LXZhbHVl}})"));
  events_.AddNormal("Connected", "used secret-value");
  EXPECT_THAT(FlushEvents(), ElementsAre("Normal Connected: used (secret)"));
}

TEST_F(SyncEventsTest, FailureRecordsSyncFailedWarning) {
  events_.AddFailure(absl::InternalError("disk full"));
  EXPECT_THAT(FlushEvents(), ElementsAre("Warning SyncFailed: disk full"));
}

TEST_F(SyncEventsTest, QuietOrCancelledFailureRecordsNoEvent) {
  events_.AddFailure(Quiet(absl::InternalError("disk full")));
  events_.AddFailure(absl::CancelledError("stopped"));
  EXPECT_THAT(FlushEvents(), IsEmpty());
}

TEST_F(SyncEventsTest, FailureThatRepeatsLastWarningRecordsNoSecondEvent) {
  events_.AddWarning("Broken", "disk full");
  events_.AddFailure(absl::InternalError("writing the backup: disk full"));
  EXPECT_THAT(FlushEvents(), ElementsAre("Warning Broken: disk full"));
}

}  // namespace
}  // namespace trimtab::testing
