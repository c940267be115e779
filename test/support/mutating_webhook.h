#ifndef TRIMTAB_TEST_SUPPORT_MUTATING_WEBHOOK_H_
#define TRIMTAB_TEST_SUPPORT_MUTATING_WEBHOOK_H_

#include <functional>
#include <memory>
#include <string>

#include "support.h"
#include "trimtab/server/http_server.h"
#include "trimtab/testing/control_plane.h"

namespace trimtab::testing {

// A mutating admission webhook on loopback for creates and updates in one namespace. The
// constructor waits until the API server calls the webhook. The destructor waits until the API
// server has stopped calling it.
class MutatingWebhook {
 public:
  // Edits the object, or returns an error whose message denies the request.
  using Mutator = std::function<absl::Status(Json& object)>;

  MutatingWebhook(const ControlPlane& plane, std::string namespace_, Mutator mutator);
  MutatingWebhook(const MutatingWebhook&) = delete;
  MutatingWebhook& operator=(const MutatingWebhook&) = delete;
  ~MutatingWebhook();

 private:
  ServerResponse HandleReview(const ServerRequest& request) const;
  // Returns whether the API server calls this webhook for a dry-run create.
  bool IsActive() const;

  const Client client_;
  const std::string namespace_;
  const Mutator mutator_;
  std::unique_ptr<HttpServer> server_;
};

}  // namespace trimtab::testing

#endif  // TRIMTAB_TEST_SUPPORT_MUTATING_WEBHOOK_H_
