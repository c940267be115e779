// Tests the events for bodies with a Content-Encoding.

#include <zlib.h>

#include <random>

#include "proxy_fixture.h"

namespace trimtab::testing::proxy_tests {
namespace {

constexpr char kJsonBody[] = R"({"instances":[[1,2,3]]})";

// Returns `body` compressed. `window_bits` selects the format as in deflateInit2, and its default
// selects gzip.
std::string CompressBody(std::string body, int window_bits = MAX_WBITS + 16) {
  z_stream stream{};
  deflateInit2(&stream, Z_BEST_COMPRESSION, Z_DEFLATED, window_bits, 8, Z_DEFAULT_STRATEGY);
  std::string output(deflateBound(&stream, body.size()), '\0');
  stream.next_in = reinterpret_cast<Bytef*>(body.data());
  stream.avail_in = body.size();
  stream.next_out = reinterpret_cast<Bytef*>(output.data());
  stream.avail_out = output.size();
  EXPECT_EQ(deflate(&stream, Z_FINISH), Z_STREAM_END);
  output.resize(stream.total_out);
  deflateEnd(&stream);
  return output;
}

class ProxyContentCodingTest : public ProxyTest {
 protected:
  static std::string FormatHeaders(std::string_view coding) {
    return StrCat("Content-Type: application/json\r\nContent-Encoding: ", coding, "\r\n");
  }

  // Starts the proxy with a backend that echoes each request's body and Content-Encoding.
  void StartWithEncodingEchoBackend() {
    StartProxy(ScriptedServer::RespondWith([](const std::string& request) {
      return FormatHttpResponse(200, GetHttpBody(request),
                                FormatHeaders(GetHttpHeader(request, "content-encoding")));
    }));
  }

  // Sends `body` with the Content-Encoding `coding` to the echoing backend, and expects the
  // response to have the same body and encoding.
  void SendEncodedBody(std::string_view coding, const std::string& body) {
    const std::string response = SendToProxy(FormatPostRequest(body, FormatHeaders(coding)));
    EXPECT_EQ(GetHttpHeader(response, "content-encoding"), coding);
    EXPECT_TRUE(GetHttpBody(response) == body) << coding;
  }
};

TEST_F(ProxyContentCodingTest, GzipAndDeflateAreDecodedInEvents) {
  StartWithEncodingEchoBackend();
  const std::string json = kJsonBody;
  SendEncodedBody("gzip", CompressBody(json));
  SendEncodedBody("X-GZIP", CompressBody(json.substr(0, 5)) + CompressBody(json.substr(5)));
  SendEncodedBody("deflate", CompressBody(json, MAX_WBITS));
  SendEncodedBody("deflate", CompressBody(json, -MAX_WBITS));
  SendEncodedBody("deflate, gzip", CompressBody(CompressBody(json, MAX_WBITS)));
  SendEncodedBody("identity", json);
  ASSERT_THAT(StopAndGetEvents(), SizeIs(12));
  for (const std::string& event : StopAndGetEvents()) {
    EXPECT_EQ(GetHttpBody(event), json);
    EXPECT_EQ(GetHttpHeader(event, "content-type"), "application/json");
    EXPECT_THAT(event, AllOf(Not(HasSubstr("encoding")), Not(HasSubstr("truncated"))));
  }
}

TEST_F(ProxyContentCodingTest, DecodedDataIsTruncatedAtBodyLimit) {
  options_.log = {.responses = false, .max_body_bytes = 50'000};
  StartWithEncodingEchoBackend();
  const std::string body_at_limit(50'000, '0');
  SendEncodedBody("gzip", CompressBody(body_at_limit));
  SendEncodedBody("gzip", CompressBody(std::string(size_t{16} << 20, '0')));
  EXPECT_TRUE(StopAndSummarizeEvents() ==
              std::vector({"request " + body_at_limit, "request " + body_at_limit + "..."}));
}

TEST_F(ProxyContentCodingTest, CompressedBodyOverLimitIsDecodedAsPrefix) {
  options_.log = {.responses = false, .max_body_bytes = 1000};
  StartWithEncodingEchoBackend();
  std::string incompressible_body(5000, '\0');
  std::ranges::generate(incompressible_body, std::minstd_rand());
  SendEncodedBody("gzip", CompressBody(incompressible_body));
  const std::string event = StopAndGetEvents().at(0);
  EXPECT_EQ(GetHttpHeader(event, "ce-truncated"), "true");
  EXPECT_GT(GetHttpBody(event).size(), 900);
  EXPECT_TRUE(incompressible_body.starts_with(GetHttpBody(event)));
}

TEST_F(ProxyContentCodingTest, UndecodableBodyIsLabelledAsOctetStream) {
  options_.log.responses = false;
  StartWithEncodingEchoBackend();
  const std::string gzip_body = CompressBody(kJsonBody);
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"br", "opaque"},
      {"zstd,gzip", gzip_body},
      {"gzip", kJsonBody},
      {"gzip", gzip_body.substr(0, gzip_body.size() - 1)},
      {"gzip", gzip_body + "trailing bytes"},
      {"gzip,gzip,gzip", CompressBody(CompressBody(gzip_body))}};
  for (const auto& [coding, body] : cases) SendEncodedBody(coding, body);
  const std::vector<std::string> events = StopAndGetEvents();
  ASSERT_THAT(events, SizeIs(cases.size()));
  for (size_t i = 0; i < cases.size(); ++i) {
    EXPECT_EQ(GetHttpHeader(events[i], "content-type"), "application/octet-stream") << i;
    EXPECT_EQ(GetHttpHeader(events[i], "ce-decodedcontenttype"), "application/json") << i;
    EXPECT_EQ(GetHttpHeader(events[i], "ce-contentencoding"), cases[i].first);
    EXPECT_EQ(GetHttpBody(events[i]), cases[i].second);
  }
}

}  // namespace
}  // namespace trimtab::testing::proxy_tests
