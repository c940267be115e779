// Formats the messages for the next hop. Each message is reframed, so that both sides agree on
// where it ends.

#ifndef TRIMTAB_PROXY_FORWARDING_H_
#define TRIMTAB_PROXY_FORWARDING_H_

#include <string>
#include <string_view>

#include "message_reader.h"

namespace trimtab::proxy_internal {

// The bytes of one write, in order: `prefix`, `body` and `suffix`. The chunk doesn't own `body`.
struct OutputChunk {
  size_t size() const { return prefix.size() + body.size() + suffix.size(); }

  std::string prefix{};
  std::string_view body{};
  std::string suffix{};
};

// Returns InvalidArgument or Unimplemented if `request` cannot be forwarded.
absl::Status CheckForwardable(const MessageHead& request);

// Returns whether Max-Forwards requires the proxy to answer `request` itself.
bool IsFinalRecipient(const MessageHead& request);

// Returns whether `request` may be retried after a backend may have received it.
bool IsIdempotent(const MessageHead& request);

// Returns whether the Upgrade header of `request`, such as for WebSocket, is forwarded.
bool IsUpgradeAllowed(const MessageHead& request);

inline bool HasUnknownLength(const MessageHead& head) {
  return head.has_body && !head.content_length;
}

// Returns the request line and the header fields to send to the backend.
std::string FormatForwardedRequestHead(const MessageHead& request, std::string_view client_host);

// Returns the status line and the header fields to send to the client.
std::string FormatForwardedResponseHead(const MessageHead& response, bool is_chunked,
                                        bool keep_alive);

// Returns `head`, which may be empty, followed by `body`, the last result of `reader`. If
// `is_chunked`, adds chunk framing, and the trailers at the end of the message.
OutputChunk FrameBodyChunk(std::string head, std::string_view body, const MessageReader& reader,
                           bool is_chunked);

// The Content-Type of the error responses that the proxy generates.
inline constexpr std::string_view kErrorContentType = "text/plain; charset=utf-8";

// Returns a response that the proxy generates itself, after which it closes the connection.
std::string FormatLocalResponse(int status, std::string_view body, bool is_head_request,
                                const std::vector<HeaderField>& fields = {});

}  // namespace trimtab::proxy_internal

#endif  // TRIMTAB_PROXY_FORWARDING_H_
