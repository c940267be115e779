#include "replay_server.h"

#include "trimtab/api/status.h"

namespace trimtab::bench {

absl::StatusOr<std::unique_ptr<ReplayServer>> ReplayServer::Start(Client upstream,
                                                                  std::string stream,
                                                                  Encoding encoding) {
  std::unique_ptr<ReplayServer> replay_server(new ReplayServer());
  replay_server->stream_ = std::move(stream);
  const auto handler = [self = replay_server.get(), upstream = std::move(upstream),
                        encoding](const ServerRequest& request) -> ServerResponse {
    if (request.query.contains("sendInitialEvents=true")) {
      return {.body = std::move(self->stream_),
              .content_type = encoding == Encoding::kJson
                                  ? "application/json"
                                  : "application/vnd.kubernetes.protobuf;stream=watch"};
    }
    // A later watch blocks without events until the server shuts down.
    if (request.path.ends_with("/pods")) {
      Cancellation(self->shutdown_source_.get_token())
          .Sleep(absl::InfiniteDuration())
          .IgnoreError();
      return {.status = 503};
    }
    const absl::StatusOr<RawObject> response = upstream.Get(request.path);
    if (!response.ok()) return {.status = 404};
    return {.body = response->bytes, .content_type = "application/json"};
  };
  TRIMTAB_ASSIGN_OR_RETURN(
      replay_server->server_,
      HttpServer::Start(
          {.limits = {.request_timeout = absl::Minutes(5)}, .handler_thread_count = 4}, handler));
  return replay_server;
}

}  // namespace trimtab::bench
