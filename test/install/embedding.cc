// A program that initializes glog and libcurl itself, and uses Trimtab only for leader election.

#include <curl/curl.h>
#include <glog/logging.h>
#include <trimtab/election/elector.h>

#include "absl/synchronization/notification.h"

int main(int /*argc*/, char** argv) {
  google::InitGoogleLogging(argv[0]);
  CHECK_EQ(curl_global_init(CURL_GLOBAL_ALL), CURLE_OK);
  {
    const absl::StatusOr<trimtab::Client> client = trimtab::Client::Connect();
    CHECK(client.ok()) << client.status();
    absl::Notification became_leader;
    const auto elector = trimtab::Elector::Start(
        *client, {.lease = {"default", "embedding"},
                  .on_started = [&](const trimtab::Term&) { became_leader.Notify(); }});
    CHECK(elector.ok()) << elector.status();
    CHECK(became_leader.WaitForNotificationWithTimeout(absl::Minutes(1)));
  }
  curl_global_cleanup();
}
