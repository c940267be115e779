#include "framework/runtime/owned/cache_backed_applier.h"

#include "sync_fixture.h"

namespace trimtab::testing {
namespace {

class CacheBackedApplierTest : public SyncFixture {
 protected:
  absl::Status ApplyChild(const absl::Status& ownership_status = absl::OkStatus()) {
    const RawApi api(cluster_.client().WithFieldManager(field_manager_),
                     GetApiResource<core::v1::ConfigMap>());
    return cache_backed_applier_
        .ApplyIfChanged(child_source(), api, child_,
                        [&](const Record&) { return ownership_status; })
        .status();
  }

  // Caches the object that the API server stores for an apply of `child_`.
  void AddAppliedChildToCache() const {
    Json stored_child = ApplyConfiguration(child_).object();
    stored_child.Mutable("metadata").Mutable("resourceVersion") = "3";
    stored_child.Mutable("metadata").Mutable("managedFields") = MustParseYaml(R"([
        {manager: trimtab/test, operation: Apply, apiVersion: v1, fieldsType: FieldsV1,
         fieldsV1: {'f:data': {'f:color': {}},
                    'f:metadata': {'f:annotations': {'f:trimtab.dev/intent': {}}}}}])");
    AddChildToCache(stored_child);
  }

  const Json child_ = MustParseYaml(R"({apiVersion: v1, kind: ConfigMap,
      metadata: {namespace: ns, name: child}, data: {color: red}})");
  Applier applier_;
  ::trimtab::runtime_internal::SyncObserver observer_;
  ::trimtab::runtime_internal::CacheBackedApplier cache_backed_applier_{
      applier_, spec_.previous_field_managers, owner_, redactor_, observer_};
};

TEST_F(CacheBackedApplierTest, UncachedObjectIsApplied) {
  TRIMTAB_ASSERT_OK(ApplyChild());
  EXPECT_THAT(server_->writes.Get(), ElementsAre("PATCH child"));
}

TEST_F(CacheBackedApplierTest, UpToDateObjectIsNotWritten) {
  AddAppliedChildToCache();
  TRIMTAB_ASSERT_OK(ApplyChild());
  EXPECT_THAT(server_->writes.Get(), IsEmpty());
}

TEST_F(CacheBackedApplierTest, FailedOwnershipCheckIsReturnedWithoutWrite) {
  AddAppliedChildToCache();
  EXPECT_EQ(ApplyChild(absl::AlreadyExistsError("not owned")).code(), Code::kAlreadyExists);
  EXPECT_THAT(server_->writes.Get(), IsEmpty());
}

TEST_F(CacheBackedApplierTest, PersistentConflictFailsAfterThreeAttempts) {
  server_->should_conflict = true;
  EXPECT_FALSE(ApplyChild().ok());
  EXPECT_THAT(server_->writes.Get(), ElementsAre("PATCH child", "PATCH child", "PATCH child"));
}

}  // namespace
}  // namespace trimtab::testing
