#include "framework/runtime/sync/sync_client.h"

#include "framework/runtime/sync/secret_redactor.h"
#include "framework/runtime/sync/sync_observer.h"
#include "support.h"
#include "trimtab/api/core_v1.h"
#include "trimtab/client/raw_api.h"

namespace trimtab::testing {
namespace {

using ::trimtab::runtime_internal::SecretRedactor;
using ::trimtab::runtime_internal::SyncClient;
using ::trimtab::runtime_internal::SyncObserver;

// Responds to every request with a Secret whose value is "secret-value".
class SecretTransport final : public Transport {
 public:
  absl::Status Send(const HttpRequest& /*request*/, const Cancellation& /*cancellation*/,
                    ResponseSink& sink) override {
    sink.OnHeaders({.status = 200, .content_type = "application/json"});
    return sink.OnData(R"({"apiVersion": "v1", "kind": "Secret",
        "metadata": {"namespace": "ns", "name": "a", "resourceVersion": "1"},
        "data": {"password": "c2VjcmV0LXZhbHVl"}})");
  }
  EventLoop& loop() override { throw std::logic_error("SecretTransport has no event loop"); }
};

class WriteClusterCollector final : public SyncObserver {
 public:
  void OnWrite(const Write& /*write*/, std::string_view cluster,
               const absl::StatusOr<Response>& /*response*/) override {
    clusters.emplace_back(cluster);
  }

  std::vector<std::string> clusters;
};

class SyncClientTest : public ::testing::Test {
 protected:
  static absl::Status PatchSecret(const Client& client, const WriteOptions& options = {}) {
    return RawApi(client, GetApiResource<core::v1::Secret>())
        .Patch({"ns", "a"}, Patch::Merge(Json::Map{}), options)
        .status();
  }

  Cluster cluster_{Client({}, std::make_shared<SecretTransport>())};
  const std::string field_manager_ = "trimtab/test";
  std::stop_source abort_;
  const Cancellation cancellation_{abort_.get_token()};
  const std::optional<Share::Ticket> ticket_{};
  SecretRedactor redactor_;
  WriteClusterCollector observer_;
  int default_client_write_count_ = 0;
  std::unique_ptr<SyncClient> client_ = std::make_unique<SyncClient>(SyncClient::Dependencies{
      .cluster = cluster_,
      .field_manager = field_manager_,
      .cancellation = cancellation_,
      .ticket = ticket_,
      .redactor = redactor_,
      .observer = observer_,
      .on_default_client_write = [this](const Write&, const absl::StatusOr<Response>&) {
        ++default_client_write_count_;
      }});
};

TEST_F(SyncClientTest, DefaultClientHasFieldManagerAndCancellation) {
  const Client& client = client_->GetDefault();
  EXPECT_EQ(client.field_manager(), field_manager_);
  EXPECT_FALSE(client.cancellation().cancelled());
  abort_.request_stop();
  EXPECT_TRUE(client.cancellation().cancelled());
}

TEST_F(SyncClientTest, WritesAreReportedWithClusterName) {
  TRIMTAB_ASSERT_OK(PatchSecret(client_->GetDefault()));
  TRIMTAB_ASSERT_OK(PatchSecret(client_->Bind(cluster_.client(), "peer")));
  EXPECT_THAT(observer_.clusters, ElementsAre("", "peer"));
  EXPECT_EQ(default_client_write_count_, 1);
}

TEST_F(SyncClientTest, DryRunIsReportedOnlyToRedactor) {
  TRIMTAB_ASSERT_OK(PatchSecret(client_->GetDefault(), {.dry_run = true}));
  EXPECT_THAT(observer_.clusters, IsEmpty());
  EXPECT_EQ(default_client_write_count_, 0);
  EXPECT_THAT(redactor_.RedactError("secret-value"), Not(HasSubstr("secret-value")));
}

TEST_F(SyncClientTest, LiveReadIsReportedToRedactor) {
  TRIMTAB_ASSERT_OK(client_->ReadLive(GetApiResource<core::v1::Secret>(), {"ns", "a"}));
  EXPECT_THAT(redactor_.RedactError("secret-value"), Not(HasSubstr("secret-value")));
}

TEST_F(SyncClientTest, CopyThatOutlivesSyncReportsNothing) {
  const Client copy = client_->GetDefault();
  client_.reset();
  TRIMTAB_ASSERT_OK(PatchSecret(copy));
  EXPECT_THAT(observer_.clusters, IsEmpty());
  EXPECT_EQ(default_client_write_count_, 0);
  EXPECT_EQ(redactor_.RedactError("secret-value"), "secret-value");
}

}  // namespace
}  // namespace trimtab::testing
