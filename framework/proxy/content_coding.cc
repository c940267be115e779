#include "content_coding.h"

#include <zlib.h>

#include <algorithm>
#include <array>
#include <ranges>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"

namespace trimtab::proxy_internal {
namespace {

// The maximum number of content codings to decode. Without a limit, a header could list thousands
// of codings, each producing up to `max_bytes` of output.
constexpr size_t kMaxCodingCount = 2;

// zlib's `windowBits` for each container format.
constexpr int kGzipFormat = MAX_WBITS + 16;
constexpr int kZlibFormat = MAX_WBITS;
constexpr int kRawDeflateFormat = -MAX_WBITS;

// Decompresses at most `max_bytes` from `input`. Returns nothing if `input` is invalid.
std::optional<DecodedContent> Inflate(int format, std::string_view input, bool is_truncated,
                                      size_t max_bytes) {
  z_stream stream{};
  if (inflateInit2(&stream, format) != Z_OK) return std::nullopt;
  const absl::Cleanup end_stream = [&stream] { inflateEnd(&stream); };
  DecodedContent output{.data = "", .is_truncated = is_truncated};
  std::array<char, size_t{16} << 10> block;
  while (true) {
    stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(input.data()));
    const uInt offered_bytes = stream.avail_in = std::min<size_t>(input.size(), UINT_MAX);
    stream.next_out = reinterpret_cast<Bytef*>(block.data());
    stream.avail_out = block.size();
    const int result = inflate(&stream, Z_NO_FLUSH);
    input.remove_prefix(offered_bytes - stream.avail_in);
    const size_t produced_bytes = block.size() - stream.avail_out;
    const size_t free_bytes = max_bytes - output.data.size();
    output.data.append(block.data(), std::min(produced_bytes, free_bytes));
    if (result == Z_BUF_ERROR && is_truncated) break;  // The truncated input has ended.
    if (result != Z_OK && result != Z_STREAM_END) return std::nullopt;
    if (produced_bytes > free_bytes) {
      output.is_truncated = true;
      break;
    }
    if (result != Z_STREAM_END) continue;
    if (input.empty()) break;
    if (format != kGzipFormat) return std::nullopt;
    inflateReset(&stream);  // A gzip file may have several members.
  }
  output.data.shrink_to_fit();  // The dispatcher's queue counts the capacity.
  return output;
}

std::optional<DecodedContent> DecodeOneCoding(std::string_view coding, std::string_view input,
                                              bool is_truncated, size_t max_bytes) {
  if (coding == "gzip" || coding == "x-gzip") {
    return Inflate(kGzipFormat, input, is_truncated, max_bytes);
  }
  if (coding != "deflate") return std::nullopt;
  // Some senders omit the zlib wrapper (RFC 9110, section 8.4.1.2).
  return Inflate(kZlibFormat, input, is_truncated, max_bytes).or_else([&] {
    return Inflate(kRawDeflateFormat, input, is_truncated, max_bytes);
  });
}

}  // namespace

std::string GetContentCodings(const MessageHead& head) {
  std::string codings;
  for (const HeaderField& field : head.fields) {
    if (!field.HasName("content-encoding")) continue;
    for (const absl::string_view item : absl::StrSplit(field.value, ',', absl::SkipWhitespace())) {
      const std::string coding = absl::AsciiStrToLower(absl::StripAsciiWhitespace(item));
      if (coding != "identity") codings.append(codings.empty() ? "" : ",").append(coding);
    }
  }
  return codings;
}

std::optional<DecodedContent> DecodeContent(const std::string& coding_list, std::string_view body,
                                            bool is_truncated, size_t max_bytes) {
  const std::vector<std::string> codings = absl::StrSplit(coding_list, ',');
  if (codings.size() > kMaxCodingCount) return std::nullopt;
  std::optional<DecodedContent> decoded_content;
  for (const std::string& coding : std::views::reverse(codings)) {
    decoded_content = decoded_content ? DecodeOneCoding(coding, decoded_content->data,
                                                        decoded_content->is_truncated, max_bytes)
                                      : DecodeOneCoding(coding, body, is_truncated, max_bytes);
    if (!decoded_content) break;
  }
  return decoded_content;
}

}  // namespace trimtab::proxy_internal
