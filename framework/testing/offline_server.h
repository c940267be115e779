#ifndef TRIMTAB_TESTING_OFFLINE_SERVER_H_
#define TRIMTAB_TESTING_OFFLINE_SERVER_H_

#include <map>
#include <string>
#include <vector>

#include "trimtab/testing/offline_cluster.h"

namespace trimtab::testing::internal {

// A transport that stores objects by URL path. A watcher receives an empty list and no events.
class OfflineServer final : public Transport, private EventLoop {
 public:
  // A write gate that must be set on the client. It records `write` as the description of the next
  // request on this thread.
  static absl::Status SetCurrentWrite(const Write& write);

  void Put(const std::string& path, const ObjectKey& key, Json object);
  std::vector<Json> ListObjects(const Resource& resource) const;
  // Returns the writes recorded since the previous call.
  std::vector<RecordedWrite> TakeWrites();

  absl::Status Send(const HttpRequest& request, const Cancellation& cancellation,
                    ResponseSink& sink) override;
  EventLoop& loop() override { return *this; }

 private:
  void RunAndWait(absl::FunctionRef<void()> task) override;
  Id OpenStream(HttpRequest request, absl::Duration timeout, ResponseSink& sink,
                std::function<void(absl::Status)> done) override;
  Id StartTimer(absl::Duration /*delay*/, std::function<void()> /*task*/) override { return 0; }
  void Cancel(Id /*id*/) override {}

  // Returns the response body, or null if the object does not exist.
  absl::StatusOr<Json> HandleRequest(const HttpRequest& request)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Stores `object` with the resourceVersion, UID and generation that an API server would set.
  Json& StoreObject(const std::string& path, const ObjectKey& key, Json object)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  mutable absl::Mutex mutex_;
  std::map<std::string, Json> objects_ ABSL_GUARDED_BY(mutex_);
  std::vector<RecordedWrite> writes_ ABSL_GUARDED_BY(mutex_);
  int64_t resource_version_ ABSL_GUARDED_BY(mutex_) = 1;
  // Accessed only by the thread that runs the sync.
  std::vector<std::function<void()>> pending_list_responses_;
};

}  // namespace trimtab::testing::internal

#endif  // TRIMTAB_TESTING_OFFLINE_SERVER_H_
