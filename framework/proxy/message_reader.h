// An incremental HTTP/1.1 message parser with a fixed-size buffer.

#ifndef TRIMTAB_PROXY_MESSAGE_READER_H_
#define TRIMTAB_PROXY_MESSAGE_READER_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace trimtab::proxy_internal {

struct HeaderField {
  bool HasName(std::string_view other_name) const;

  std::string name;
  std::string value;
};

// The head of a message: its start line and its header fields.
struct MessageHead {
  // Returns the value of the first field named `name`, or empty if there is none.
  std::string_view GetField(std::string_view name) const;

  std::string method;  // `method` and `target` are set for a request.
  std::string target;
  int status = 0;  // `status` and `reason` are set for a response.
  std::string reason;

  std::vector<HeaderField> fields;
  std::optional<uint64_t> content_length;
  bool has_body = false;
  bool is_http_1_0 = false;
  bool keep_alive = false;
  bool has_upgrade = false;  // The message asks for a protocol upgrade.
};

// Parses the consecutive messages that one side of a connection receives.
class MessageReader {
 public:
  enum class Kind : uint8_t { kRequest, kResponse, kResponseToHead, kTunnel };

  static constexpr size_t kMaxHeadBytes = size_t{32} << 10;
  static constexpr size_t kMaxFieldCount = 256;

  MessageReader();
  ~MessageReader();

  // Starts the next message, keeping the unparsed bytes. A tunnel has no head, only a body.
  void Begin(Kind kind);

  // Returns the free buffer space, and invalidates the result of ReadBody.
  std::span<char> PrepareBuffer();

  // Marks the first `size` bytes of PrepareBuffer's result as received.
  void Commit(size_t size) { end_ += size; }

  // Drops the unparsed input.
  void Discard() { begin_ = end_; }
  bool is_buffer_empty() const { return begin_ == end_; }

  // Returns whether the head is complete. Fails with OutOfRange if it is too large, Unimplemented
  // for an unsupported transfer coding, and otherwise InvalidArgument.
  absl::StatusOr<bool> ReadHead();

  // Returns the body bytes received since the last call, without chunk framing. `is_eof` means that
  // the connection has reached EOF.
  absl::StatusOr<std::string_view> ReadBody(bool is_eof);

  bool has_started() const { return head_bytes_ > 0 || !is_buffer_empty(); }
  bool is_complete() const { return is_complete_; }
  const MessageHead& head() const { return head_; }
  const std::vector<HeaderField>& trailers() const { return trailers_; }

 private:
  class Parser;
  template <bool kIsRequest>
  class BeastParser;

  absl::Status Parse();
  bool PrepareStatusLine();

  const std::unique_ptr<char[]> buffer_;
  size_t begin_ = 0;  // [begin_, end_) is the unparsed input.
  size_t end_ = 0;
  size_t body_end_ = 0;  // ReadBody compacts chunk data in place, up to this offset.
  size_t head_bytes_ = 0;
  std::unique_ptr<Parser> parser_;  // A tunnel has no parser.
  MessageHead head_;
  std::vector<HeaderField> trailers_;
  Kind kind_ = Kind::kRequest;
  bool is_head_complete_ = false;
  bool is_complete_ = false;
};

// Returns the reason phrase for `status`, such as "Bad Gateway".
std::string_view GetReasonPhrase(int status);

}  // namespace trimtab::proxy_internal

#endif  // TRIMTAB_PROXY_MESSAGE_READER_H_
