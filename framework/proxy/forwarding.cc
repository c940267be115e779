#include "forwarding.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "trimtab/api/text.h"

namespace trimtab::proxy_internal {
namespace {

constexpr size_t kTypicalHeadBytes = 512;

// Hop-by-hop and framing fields, which are not forwarded.
constexpr std::array<std::string_view, 9> kHopByHopFields = {"connection",
                                                             "content-length",
                                                             "keep-alive",
                                                             "proxy-authenticate",
                                                             "proxy-authorization",
                                                             "proxy-connection",
                                                             "te",
                                                             "transfer-encoding",
                                                             "upgrade"};

void AppendField(std::string& text, std::string_view name, std::string_view value) {
  absl::StrAppend(&text, ToAbslStringView(name), ": ", ToAbslStringView(value), "\r\n");
}

// Appends `fields`, except for the hop-by-hop fields, those that a Connection field lists, and
// `excluded_names`.
void AppendEndToEndFields(std::string& text, const std::vector<HeaderField>& fields,
                          std::initializer_list<std::string_view> excluded_names = {}) {
  std::vector<std::string_view> connection_options;
  for (const HeaderField& field : fields) {
    if (!field.HasName("connection")) continue;
    for (const absl::string_view name : absl::StrSplit(field.value, ',')) {
      if (connection_options.size() < MessageReader::kMaxFieldCount) {
        connection_options.push_back(ToStdStringView(absl::StripAsciiWhitespace(name)));
      }
    }
  }
  for (const HeaderField& field : fields) {
    const auto has_name = [&](std::string_view name) { return field.HasName(name); };
    if (std::ranges::any_of(excluded_names, has_name) ||
        std::ranges::any_of(kHopByHopFields, has_name))
      continue;
    if (std::ranges::none_of(connection_options, has_name))
      AppendField(text, field.name, field.value);
  }
}

void AppendFramingFields(std::string& text, const MessageHead& head, bool is_chunked) {
  if (head.content_length) AppendField(text, "Content-Length", StrCat(*head.content_length));
  if (is_chunked) AppendField(text, "Transfer-Encoding", "chunked");
}

void AppendUpgradeFields(std::string& text, const MessageHead& head) {
  AppendField(text, "Connection", "Upgrade");
  AppendField(text, "Upgrade", head.GetField("upgrade"));
}

// Call this after appending the message's own Via fields, so that the hops stay in order (RFC 9110,
// section 7.6.3).
void AppendViaField(std::string& text, const MessageHead& head) {
  text += head.is_http_1_0 ? "Via: 1.0 trimtab\r\n" : "Via: 1.1 trimtab\r\n";
}

void AppendDateField(std::string& text) {
  // The date is formatted only once a second.
  thread_local time_t formatted_second = 0;
  thread_local std::string date;
  const absl::Time now = absl::Now();
  if (std::exchange(formatted_second, absl::ToTimeT(now)) != absl::ToTimeT(now)) {
    date = absl::FormatTime("%a, %d %b %Y %H:%M:%S GMT", now, absl::UTCTimeZone());
  }
  AppendField(text, "Date", date);
}

// Returns whether `text` has only the characters of a URI's host and port.
bool IsValidAuthority(std::string_view text) {
  return std::ranges::all_of(text, [](char c) {
    return absl::ascii_isalnum(c) || std::string_view(".:-_~%[]!$&'()*+,;=").contains(c);
  });
}

struct AbsoluteTarget {
  std::string_view authority;
  std::string_view path_and_query;
};

// Returns nothing unless `target` is an http or https URI. Unlike SplitUrl, this ends the authority
// at a query too, and keeps user information so that the caller can reject it.
std::optional<AbsoluteTarget> ParseAbsoluteTarget(std::string_view target) {
  for (const std::string_view prefix : {"http://", "https://"}) {
    if (!absl::StartsWithIgnoreCase(ToAbslStringView(target), ToAbslStringView(prefix))) continue;
    target.remove_prefix(prefix.size());
    const size_t end = std::min(target.find_first_of("/?"), target.size());
    return AbsoluteTarget{target.substr(0, end), target.substr(end)};
  }
  return std::nullopt;
}

// Validates the request target and the Host header (RFC 9112, section 3.2).
absl::Status CheckTargetAndHost(const MessageHead& request) {
  const auto host_count = std::ranges::count_if(
      request.fields, [](const HeaderField& field) { return field.HasName("host"); });
  if (host_count > 1) return absl::InvalidArgumentError("there is more than one Host header");
  if (host_count == 0 && !request.is_http_1_0) {
    return absl::InvalidArgumentError("an HTTP/1.1 request must have a Host header");
  }
  if (!IsValidAuthority(request.GetField("host"))) {
    return absl::InvalidArgumentError("the Host header must be HOST[:PORT]");
  }
  if (request.target.starts_with('/') || (request.target == "*" && request.method == "OPTIONS")) {
    return absl::OkStatus();
  }
  const std::optional<AbsoluteTarget> absolute_target = ParseAbsoluteTarget(request.target);
  if (absolute_target && !absolute_target->authority.empty() &&
      IsValidAuthority(absolute_target->authority)) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(
      "the request target must be a path, or an http or https URI without user information");
}

// Returns an empty view if Max-Forwards is absent or does not apply to the method (RFC 9110,
// section 7.6.2).
std::string_view GetMaxForwardsField(const MessageHead& request) {
  if (request.method != "OPTIONS" && request.method != "TRACE") return {};
  return request.GetField("max-forwards");
}

// Requires that CheckForwardable accepts `request`. A value that overflows is saturated.
std::optional<uint32_t> GetMaxForwards(const MessageHead& request) {
  const std::string_view text = GetMaxForwardsField(request);
  if (text.empty()) return std::nullopt;
  uint32_t hop_count = 0;
  return absl::SimpleAtoi(ToAbslStringView(text), &hop_count) ? hop_count : UINT32_MAX;
}

}  // namespace

absl::Status CheckForwardable(const MessageHead& request) {
  if (request.method == "CONNECT") return absl::UnimplementedError("CONNECT is not supported");
  if (!std::ranges::all_of(GetMaxForwardsField(request), absl::ascii_isdigit)) {
    return absl::InvalidArgumentError("Max-Forwards must be a non-negative integer");
  }
  return CheckTargetAndHost(request);
}

bool IsFinalRecipient(const MessageHead& request) { return GetMaxForwards(request) == 0U; }

bool IsIdempotent(const MessageHead& request) {
  constexpr std::array<std::string_view, 6> kMethods = {"GET",   "HEAD", "OPTIONS",
                                                        "TRACE", "PUT",  "DELETE"};
  return std::ranges::find(kMethods, request.method) != kMethods.end() ||
         !request.GetField("idempotency-key").empty();
}

bool IsUpgradeAllowed(const MessageHead& request) {
  // After an upgrade to HTTP/2 or another HTTP version, requests would bypass the payload log.
  const std::string protocol = absl::AsciiStrToLower(ToAbslStringView(request.GetField("upgrade")));
  return request.has_upgrade && !request.is_http_1_0 && !request.has_body &&
         !protocol.contains("h2") && !protocol.contains("http/");
}

std::string FormatForwardedRequestHead(const MessageHead& request, std::string_view client_host) {
  std::string text;
  text.reserve(kTypicalHeadBytes);
  std::string_view target = request.target;
  std::string_view host = request.GetField("host");
  if (host.empty() && request.is_http_1_0) host = "localhost";
  absl::StrAppend(&text, request.method, " ");
  // The backend is an origin server: it gets the path, with the URI's authority as Host.
  if (const std::optional<AbsoluteTarget> absolute_target = ParseAbsoluteTarget(target)) {
    host = absolute_target->authority;
    target = absolute_target->path_and_query;
    if (target.empty() && request.method == "OPTIONS") {
      target = "*";
    } else if (!target.starts_with('/')) {
      text += '/';
    }
  }
  absl::StrAppend(&text, ToAbslStringView(target), " HTTP/1.1\r\n");
  AppendField(text, "Host", host);
  const std::optional<uint32_t> max_forwards = GetMaxForwards(request);
  AppendEndToEndFields(text, request.fields,
                       {"host", "x-forwarded-for", max_forwards ? "max-forwards" : ""});
  if (max_forwards) AppendField(text, "Max-Forwards", StrCat(*max_forwards - 1));
  AppendViaField(text, request);
  std::string forwarded_for;
  for (const HeaderField& field : request.fields) {
    if (field.HasName("x-forwarded-for")) absl::StrAppend(&forwarded_for, field.value, ", ");
  }
  AppendField(text, "X-Forwarded-For", forwarded_for.append(client_host));
  if (IsUpgradeAllowed(request)) AppendUpgradeFields(text, request);
  AppendFramingFields(text, request, HasUnknownLength(request));
  return text += "\r\n";
}

std::string FormatForwardedResponseHead(const MessageHead& response, bool is_chunked,
                                        bool keep_alive) {
  std::string text;
  text.reserve(kTypicalHeadBytes);
  absl::StrAppend(&text, "HTTP/1.1 ", response.status, " ", response.reason, "\r\n");
  AppendEndToEndFields(text, response.fields);
  AppendViaField(text, response);
  if (response.status == 101) AppendUpgradeFields(text, response);
  if (response.status >= 200) {
    if (response.GetField("date").empty()) AppendDateField(text);
    AppendField(text, "Connection", keep_alive ? "keep-alive" : "close");
    if (response.status != 204) AppendFramingFields(text, response, is_chunked);
  }
  return text += "\r\n";
}

OutputChunk FrameBodyChunk(std::string head, std::string_view body, const MessageReader& reader,
                           bool is_chunked) {
  OutputChunk chunk{std::move(head), body};
  if (is_chunked && !body.empty()) {
    absl::StrAppend(&chunk.prefix, absl::Hex(body.size()), "\r\n");
    chunk.suffix = "\r\n";
  }
  if (is_chunked && reader.is_complete()) {
    chunk.suffix += "0\r\n";
    AppendEndToEndFields(chunk.suffix, reader.trailers());
    chunk.suffix += "\r\n";
  }
  return chunk;
}

std::string FormatLocalResponse(int status, std::string_view body, bool is_head_request,
                                const std::vector<HeaderField>& fields) {
  std::string text = StrCat("HTTP/1.1 ", status, " ", GetReasonPhrase(status), "\r\n");
  AppendDateField(text);
  AppendEndToEndFields(text, fields);
  return StrCat(text, "Content-Type: ", kErrorContentType, "\r\nContent-Length: ", body.size(),
                "\r\nConnection: close\r\n\r\n", is_head_request ? std::string_view() : body);
}

}  // namespace trimtab::proxy_internal
