#ifndef TRIMTAB_TEST_BENCH_REPLAY_SERVER_H_
#define TRIMTAB_TEST_BENCH_REPLAY_SERVER_H_

#include <memory>
#include <stop_token>
#include <string>

#include "trimtab/client/client.h"
#include "trimtab/server/http_server.h"

namespace trimtab::bench {

// A fake API server for pod counts that would exhaust a real server's memory. It listens on
// loopback without TLS, serves one streaming list from `stream`, sends no events on later watches,
// and forwards discovery requests to `upstream`.
class ReplayServer {
 public:
  static absl::StatusOr<std::unique_ptr<ReplayServer>> Start(Client upstream, std::string stream,
                                                             Encoding encoding);
  ~ReplayServer() { shutdown_source_.request_stop(); }

  std::string url() const { return "http://" + server_->address(); }

 private:
  ReplayServer() = default;

  std::stop_source shutdown_source_;
  std::string stream_;
  std::unique_ptr<HttpServer> server_;
};

}  // namespace trimtab::bench

#endif  // TRIMTAB_TEST_BENCH_REPLAY_SERVER_H_
