#include "framework/runtime/owned/owned_object_writer.h"

#include "sync_fixture.h"

namespace trimtab::testing {
namespace {

using ::trimtab::internal::ObjectRef;

class OwnedObjectWriterTest : public SyncFixture {
 protected:
  // Caches the ConfigMap `name`, whose controller is the Service `controller_name`.
  void AddControlledChildToCache(std::string_view name, std::string_view controller_name) const {
    AddChildToCache(MustParseYaml(StrCat(
        "{apiVersion: v1, kind: ConfigMap, metadata: {namespace: ns, name: ", name, ", uid: ", name,
        "-uid, resourceVersion: '3', ownerReferences: [{apiVersion: v1, kind: Service, name: ",
        controller_name, ", uid: ", controller_name, "-uid, controller: true}]}}")));
  }

  const core::v1::ConfigMap child_{.metadata = {.name = "child"}};
  const Resource& child_resource_ = GetApiResource<core::v1::ConfigMap>();
  const std::vector<std::string> field_managers_ = {field_manager_};
  const Cancellation cancellation_{};
  const std::optional<Share::Ticket> ticket_{};
  Applier applier_;
  ::trimtab::runtime_internal::SyncObserver observer_;
  ::trimtab::runtime_internal::ChildWriteTracker child_writes_;
  ::trimtab::runtime_internal::SyncClient client_{
      {.cluster = cluster_,
       .field_manager = field_manager_,
       .cancellation = cancellation_,
       .ticket = ticket_,
       .redactor = redactor_,
       .observer = observer_,
       .on_default_client_write = [](const Write&, const absl::StatusOr<Response>&) {}}};
  ::trimtab::runtime_internal::CacheBackedApplier cache_backed_applier_{
      applier_, spec_.previous_field_managers, owner_, redactor_, observer_};
  ::trimtab::runtime_internal::OwnedObjectWriter writer_{owner_,
                                                         {.processor_name = spec_.name,
                                                          .field_managers = field_managers_,
                                                          .sources = sources_,
                                                          .child_writes = child_writes_,
                                                          .applier = cache_backed_applier_,
                                                          .client = client_,
                                                          .events = events_,
                                                          .redactor = redactor_,
                                                          .observer = observer_}};
};

TEST_F(OwnedObjectWriterTest, AppliedChildGetsOwnerReferenceAndNamespace) {
  const AnyObject applied_child = Must(writer_.Apply(ObjectRef::To(child_)));
  const auto& metadata = static_cast<const core::v1::ConfigMap*>(applied_child.get())->metadata;
  EXPECT_EQ(metadata.namespace_, "ns");
  ASSERT_THAT(metadata.owner_references, SizeIs(1));
  EXPECT_EQ(metadata.owner_references[0].uid, "owner-uid");
}

TEST_F(OwnedObjectWriterTest, ObjectOfAnotherControllerIsRejectedWithWarning) {
  AddControlledChildToCache("child", "other");
  EXPECT_EQ(writer_.Apply(ObjectRef::To(child_)).status().code(), Code::kAlreadyExists);
  EXPECT_THAT(server_->writes.Get(), IsEmpty());
  EXPECT_THAT(FlushEvents(), ElementsAre(HasSubstr("Warning NotOwned")));
}

TEST_F(OwnedObjectWriterTest, CreateThatAllowsExistingChildDoesNotWriteIt) {
  AddControlledChildToCache("child", "owner");
  TRIMTAB_ASSERT_OK(writer_.Create(ObjectRef::To(child_), /*allow_existing=*/true));
  EXPECT_THAT(server_->writes.Get(), IsEmpty());
}

TEST_F(OwnedObjectWriterTest, PruneDeletesOnlyOwnUndesiredChildren) {
  AddControlledChildToCache("child", "owner");
  AddControlledChildToCache("undesired", "owner");
  AddControlledChildToCache("foreign", "other");
  TRIMTAB_ASSERT_OK(writer_.Keep(ObjectRef::To(child_)));
  TRIMTAB_ASSERT_OK(writer_.Prune(child_resource_));
  TRIMTAB_ASSERT_OK(writer_.DeleteUndesiredChildren());
  EXPECT_THAT(server_->writes.Get(), ElementsAre("DELETE undesired"));
}

TEST_F(OwnedObjectWriterTest, ApplyAfterPruneFails) {
  TRIMTAB_ASSERT_OK(writer_.Prune(child_resource_));
  EXPECT_EQ(writer_.Apply(ObjectRef::To(child_)).status().code(), Code::kFailedPrecondition);
}

}  // namespace
}  // namespace trimtab::testing
