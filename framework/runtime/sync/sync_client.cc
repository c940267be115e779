#include "sync/sync_client.h"

#include "sync/secret_redactor.h"
#include "sync/sync_observer.h"

namespace trimtab::runtime_internal {

const Client& SyncClient::GetDefault() {
  if (!default_client_) {
    auto report_write = [handle = GetOrCreateHandle()](const Write& write,
                                                       const absl::StatusOr<Response>& response) {
      const absl::MutexLock lock(&handle->mutex);
      if (handle->deps != nullptr && !write.dry_run)
        handle->deps->on_default_client_write(write, response);
    };
    default_client_ = Bind(deps_.cluster.client().WithFieldManager(deps_.field_manager))
                          .WithObserver(std::move(report_write));
  }
  return *default_client_;
}

Client SyncClient::Bind(const Client& client, std::string_view cluster_name) {
  auto report_write = [handle = GetOrCreateHandle(), cluster_name](
                          const Write& write, const absl::StatusOr<Response>& response) {
    const absl::MutexLock lock(&handle->mutex);
    if (handle->deps == nullptr) return;
    handle->deps->redactor.RecordWrite(write, response);
    if (!write.dry_run) handle->deps->observer.OnWrite(write, cluster_name, response);
  };
  auto report_read = [handle = GetOrCreateHandle()](const Resource& resource,
                                                    std::string_view bytes, Encoding encoding) {
    const absl::MutexLock lock(&handle->mutex);
    if (handle->deps != nullptr) handle->deps->redactor.RecordRead(resource, bytes, encoding);
  };
  const Client bound_client =
      client.WithCancellation(deps_.cancellation)
          .WithTracer(deps_.cluster.client().tracer(), deps_.observer.GetSpanContext())
          .WithObserver(std::move(report_write))
          .WithReadObserver(std::move(report_read));
  return deps_.ticket ? bound_client.WithGate(deps_.ticket->Gate()) : bound_client;
}

absl::StatusOr<RecordPtr> SyncClient::ReadLive(const Resource& resource, const ObjectKey& key) {
  return deps_.cluster.ReadLive(GetDefault(), resource, key);
}

void SyncClient::Detach() {
  if (handle_ == nullptr) return;
  const absl::MutexLock lock(&handle_->mutex);
  handle_->deps = nullptr;
}

const std::shared_ptr<SyncClient::Handle>& SyncClient::GetOrCreateHandle() {
  if (handle_ == nullptr) {
    handle_ = std::make_shared<Handle>();
    const absl::MutexLock lock(&handle_->mutex);
    handle_->deps = &deps_;
  }
  return handle_;
}

}  // namespace trimtab::runtime_internal
