#include "message_reader.h"

#include <boost/beast/http/basic_parser.hpp>
#include <boost/beast/http/status.hpp>
#include <cstring>
#include <limits>

#include "absl/strings/match.h"
#include "trimtab/api/status.h"
#include "trimtab/api/text.h"

namespace trimtab::proxy_internal {
namespace {

namespace http = boost::beast::http;
using Error = boost::system::error_code;
using BeastStringView = boost::beast::string_view;

constexpr size_t kBufferBytes = size_t{64} << 10;
constexpr size_t kTypicalFieldCount = 12;
constexpr int kHttp11Version = 11;  // Beast's encoding of HTTP/1.1.

// Reports codings before a final `chunked`. http::basic_parser never returns this error itself.
constexpr http::error kUnsupportedTransferCoding = http::error::need_buffer;

}  // namespace

bool HeaderField::HasName(std::string_view other_name) const {
  return name.size() == other_name.size() &&
         absl::EqualsIgnoreCase(name, ToAbslStringView(other_name));
}

std::string_view MessageHead::GetField(std::string_view name) const {
  for (const HeaderField& field : fields) {
    if (field.HasName(name)) return field.value;
  }
  return {};
}

// The common interface of Beast's request parser and response parser, which differ in type.
class MessageReader::Parser {
 public:
  virtual ~Parser() = default;
  virtual size_t Put(std::string_view bytes, Error& error) = 0;
  virtual void PutEof(Error& error) = 0;
};

// Stores what Beast parses in the MessageReader.
template <bool kIsRequest>
class MessageReader::BeastParser final : public Parser, private http::basic_parser<kIsRequest> {
 public:
  BeastParser(MessageReader& reader, bool should_skip_body) : reader_(reader), head_(reader.head_) {
    this->header_limit(kMaxHeadBytes);
    this->body_limit(std::numeric_limits<uint64_t>::max());
    this->skip(should_skip_body);
  }

  size_t Put(std::string_view bytes, Error& error) override {
    return this->put(boost::asio::const_buffer(bytes.data(), bytes.size()), error);
  }
  void PutEof(Error& error) override { this->put_eof(error); }

 private:
  void on_request_impl(http::verb /*verb*/, BeastStringView method, BeastStringView target,
                       int version, Error& /*error*/) override {
    head_.method.assign(method.data(), method.size());
    head_.target.assign(target.data(), target.size());
    head_.is_http_1_0 = version < kHttp11Version;
  }

  void on_response_impl(int status, BeastStringView reason, int version,
                        Error& /*error*/) override {
    head_.is_http_1_0 = version < kHttp11Version;
    head_.status = status;
    head_.reason.assign(reason.data(), reason.size());
  }

  void on_field_impl(http::field field, BeastStringView name, BeastStringView value,
                     Error& error) override {
    std::vector<HeaderField>& fields = reader_.is_head_complete_ ? reader_.trailers_ : head_.fields;
    if (fields.size() == kMaxFieldCount) error = http::error::header_limit;
    // Beast accepts other transfer codings, and any in HTTP/1.0. The next hop might then disagree
    // on where the message ends (RFC 9112, section 6.1).
    if (field == http::field::transfer_encoding) {
      if (head_.is_http_1_0) {
        error = http::error::bad_transfer_encoding;
      } else if (!boost::beast::iequals(value, "chunked")) {
        error = this->chunked() ? kUnsupportedTransferCoding : http::error::bad_transfer_encoding;
      }
    }
    fields.push_back({std::string(name), std::string(value)});
  }

  void on_header_impl(Error& /*error*/) override {
    if (const auto length = this->content_length()) head_.content_length = *length;
    head_.has_body = !this->is_done();
    head_.keep_alive = this->keep_alive();
    head_.has_upgrade = this->upgrade();
    reader_.is_head_complete_ = true;
  }

  size_t on_body_impl(BeastStringView data, Error& /*error*/) override {
    char* destination = reader_.buffer_.get() + reader_.body_end_;
    if (destination != data.data()) std::memmove(destination, data.data(), data.size());
    reader_.body_end_ += data.size();
    return data.size();
  }

  size_t on_chunk_body_impl(uint64_t /*remaining*/, BeastStringView data, Error& error) override {
    return on_body_impl(data, error);
  }

  void on_body_init_impl(const boost::optional<uint64_t>& /*length*/, Error& /*error*/) override {}
  void on_chunk_header_impl(uint64_t /*size*/, BeastStringView /*extensions*/,
                            Error& /*error*/) override {}
  void on_finish_impl(Error& /*error*/) override { reader_.is_complete_ = true; }

  MessageReader& reader_;
  MessageHead& head_;
};

// The buffer is uninitialized, so that only its used pages become resident.
MessageReader::MessageReader() : buffer_(std::make_unique_for_overwrite<char[]>(kBufferBytes)) {}
MessageReader::~MessageReader() = default;

void MessageReader::Begin(Kind kind) {
  kind_ = kind;
  head_ = {};
  head_.fields.reserve(kTypicalFieldCount);
  trailers_.clear();
  head_bytes_ = 0;
  is_head_complete_ = kind == Kind::kTunnel;
  is_complete_ = false;
  if (kind == Kind::kTunnel) {
    parser_.reset();
  } else if (kind == Kind::kRequest) {
    parser_ = std::make_unique<BeastParser<true>>(*this, /*should_skip_body=*/false);
  } else {
    parser_ = std::make_unique<BeastParser<false>>(*this, kind == Kind::kResponseToHead);
  }
}

std::span<char> MessageReader::PrepareBuffer() {
  std::memmove(buffer_.get(), buffer_.get() + begin_, end_ - begin_);
  end_ -= std::exchange(begin_, 0);
  return {buffer_.get() + end_, kBufferBytes - end_};
}

// Parses all buffered bytes, but stops at the end of a head.
absl::Status MessageReader::Parse() {
  const bool is_in_head = !is_head_complete_;
  Error error;
  while (!error && !is_buffer_empty() && !(is_in_head ? is_head_complete_ : is_complete_)) {
    const size_t consumed_bytes = parser_->Put({buffer_.get() + begin_, end_ - begin_}, error);
    begin_ += consumed_bytes;
    head_bytes_ += is_in_head ? consumed_bytes : 0;
  }
  const bool is_incomplete = error == http::error::need_more;
  const size_t header_bytes = (is_in_head ? head_bytes_ : 0) + (is_incomplete ? end_ - begin_ : 0);
  if (error == http::error::header_limit || header_bytes > kMaxHeadBytes) {
    return absl::OutOfRangeError(StrCat("the headers exceed the limit of ", kMaxHeadBytes,
                                        " bytes or ", kMaxFieldCount, " fields"));
  }
  if (!error || is_incomplete) return absl::OkStatus();
  if (error == kUnsupportedTransferCoding) {
    return absl::UnimplementedError("Transfer-Encoding supports only chunked");
  }
  return absl::InvalidArgumentError(StrCat("malformed HTTP/1.1 message: ", error.message()));
}

// Beast requires a space after the status code, which servers that send no reason phrase often
// omit. Such a line is parsed here with the space added. Returns false until enough bytes have
// arrived to tell.
bool MessageReader::PrepareStatusLine() {
  constexpr size_t kLineBytes = std::string_view("HTTP/1.1 200\r\n").size();
  if (end_ - begin_ < kLineBytes) return false;
  const std::string_view line(buffer_.get() + begin_, kLineBytes);
  if (!line.ends_with("\r\n")) return true;
  Error ignored;  // If the line is invalid it stays in the buffer, and Parse reports it.
  if (parser_->Put(StrCat(line.substr(0, kLineBytes - 2), " \r\n"), ignored) > 0) {
    begin_ += kLineBytes;
    head_bytes_ += kLineBytes;
  }
  return true;
}

absl::StatusOr<bool> MessageReader::ReadHead() {
  // Some peers send a line break after the body that Content-Length does not include.
  while (head_bytes_ == 0 && !is_buffer_empty() &&
         (buffer_[begin_] == '\r' || buffer_[begin_] == '\n')) {
    ++begin_;
  }
  if (is_head_complete_) return true;
  if (kind_ != Kind::kRequest && head_bytes_ == 0 && !PrepareStatusLine()) return false;
  TRIMTAB_RETURN_IF_ERROR(Parse());
  return is_head_complete_;
}

absl::StatusOr<std::string_view> MessageReader::ReadBody(bool is_eof) {
  const size_t body_begin = body_end_ = begin_;
  if (parser_ == nullptr) {
    body_end_ = begin_ = end_;
    is_complete_ = is_eof;
  } else {
    TRIMTAB_RETURN_IF_ERROR(Parse());
    Error eof_error;
    if (is_eof && !is_complete_) parser_->PutEof(eof_error);
    // Return the received bytes first; the next call reports the error.
    if (eof_error && body_end_ == body_begin)
      return absl::DataLossError("the connection closed before the end of the body");
  }
  return std::string_view(buffer_.get() + body_begin, body_end_ - body_begin);
}

std::string_view GetReasonPhrase(int status) {
  const BeastStringView reason = http::obsolete_reason(http::int_to_status(status));
  return {reason.data(), reason.size()};
}

}  // namespace trimtab::proxy_internal
