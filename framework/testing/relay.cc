#include "relay.h"

#include <poll.h>

#include <array>
#include <deque>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "trimtab/base/clock.h"

namespace trimtab::testing::internal {
namespace {

// Removes the first request from `buffer` and returns it. Returns nothing if it is incomplete.
std::optional<ProxiedRequest> TakeRequest(std::string& buffer) {
  const size_t headers_end = buffer.find("\r\n\r\n");
  if (headers_end == std::string::npos) return std::nullopt;
  ProxiedRequest request{.head = buffer.substr(0, headers_end + 4)};
  size_t body_bytes = 0;
  if (!absl::SimpleAtoi(request.Header("Content-Length"), &body_bytes)) body_bytes = 0;
  if (buffer.size() < request.head.size() + body_bytes) return std::nullopt;
  request.body = buffer.substr(request.head.size(), body_bytes);
  buffer.erase(0, request.head.size() + body_bytes);
  std::tie(request.method, request.target) =
      std::pair<std::string, std::string>(absl::StrSplit(request.head, ' '));
  return request;
}

// Relays one connection. Each method returns false when the connection should close.
class RelaySession {
 public:
  RelaySession(TlsSocket& client, int server_port, const RelayControl& control)
      : client_(client), server_port_(server_port), control_(control) {}

  bool PollAndForward() {
    if (is_server_closed_ && pending_chunks_.empty()) return false;
    std::array<pollfd, 2> sockets = {
        {{client_.fd(), POLLIN, 0},
         {server_ != nullptr && !is_server_closed_ ? server_->fd() : -1, POLLIN, 0}}};
    const int64_t timeout_ms =
        pending_chunks_.empty()
            ? -1
            : std::max<int64_t>(1, absl::ToInt64Milliseconds(pending_chunks_.front().send_time -
                                                             Clock::Real().Now()));
    poll(sockets.data(), sockets.size(), static_cast<int>(timeout_ms));
    if (!control_.wait_until_forwarding(/*is_watch=*/false)) return false;
    // Read from the client first: its next request replaces the fault of the previous response.
    if (sockets[0].revents != 0) return ReadFromClient();
    return (sockets[1].revents == 0 || ReadFromServer()) && WriteToClient();
  }

 private:
  struct ResponseChunk {
    absl::Time send_time;
    std::string data;
  };

  bool ReadFromClient() {
    if (!client_.Read(request_buffer_)) return false;
    const std::optional<ProxiedRequest> request = TakeRequest(request_buffer_);
    if (!request) return true;
    is_watch_ = request->is_watch();
    fault_ = control_.select_fault(*request);
    if (fault_.reset) client_.ResetOnClose();
    if (fault_.drop) return false;
    if (!fault_.response.empty()) return QueueResponseData(fault_.response) && WriteToClient();
    if (server_ == nullptr) {
      server_ = TlsSocket::ConnectToLoopback(server_port_);
      if (!server_->Handshake(CreateClientTlsContext().get(), /*is_server=*/false)) return false;
    }
    return server_->Write(request->head + request->body);
  }

  bool ReadFromServer() {
    std::string data;
    is_server_closed_ = !server_->Read(data);
    return data.empty() || QueueResponseData(std::move(data));
  }

  bool QueueResponseData(std::string data) {
    if (is_watch_) control_.on_watch_data(data.size());
    if (fault_.before_reply) std::exchange(fault_.before_reply, nullptr)();
    pending_chunks_.emplace_back(Clock::Real().Now() + fault_.delay, std::move(data));
    return !fault_.lose_reply;
  }

  bool WriteToClient() {
    for (; !pending_chunks_.empty() && pending_chunks_.front().send_time <= Clock::Real().Now();
         pending_chunks_.pop_front()) {
      const std::string_view data = pending_chunks_.front().data;
      std::optional<size_t>& remaining_bytes = fault_.truncate_after;
      if (!control_.wait_until_forwarding(is_watch_) ||
          !client_.Write(data.substr(0, remaining_bytes.value_or(data.size()))))
        return false;
      if (remaining_bytes && *remaining_bytes <= data.size()) return false;
      if (remaining_bytes) *remaining_bytes -= data.size();
    }
    return true;
  }

  TlsSocket& client_;
  const int server_port_;
  const RelayControl& control_;
  std::unique_ptr<TlsSocket> server_;
  bool is_server_closed_ = false;
  std::string request_buffer_;
  Fault fault_;
  bool is_watch_ = false;
  std::deque<ResponseChunk> pending_chunks_;
};

}  // namespace

void RelayConnection(TlsSocket& client, int server_port, const RelayControl& control) {
  for (RelaySession session(client, server_port, control); session.PollAndForward();) {
  }
}

}  // namespace trimtab::testing::internal
