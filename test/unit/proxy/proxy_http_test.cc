// Tests the requirements of RFC 9110 and RFC 9112 for intermediaries.

#include "framework/proxy/message_reader.h"
#include "proxy_fixture.h"

namespace trimtab::testing::proxy_tests {
namespace {

class ProxyHttpTest : public ProxyTest {
 protected:
  // Starts the proxy with a backend that records each request in `backend_requests_` and sends
  // `response`.
  void StartWithResponse(const std::string& response = FormatHttpResponse(200)) {
    StartProxy(ScriptedServer::RespondWith([this, response](const std::string& request) {
      backend_requests_.Add(request);
      return response;
    }));
  }

  // Expects that the proxy answers `request` with `status` and closes, without forwarding it.
  void ExpectLocalResponse(const std::string& request, int status) {
    EXPECT_THAT(Socket(proxy_->port()).SendAndReceive(request),
                AllOf(StartsWith(StrCat("HTTP/1.1 ", status)), EndsWith("(closed)")))
        << request;
    EXPECT_EQ(backend_->connections(), 0) << request;
  }
};

TEST_F(ProxyHttpTest, StatusLineWithoutReasonPhraseIsForwarded) {
  StartWithResponse("HTTP/1.1 100\r\n\r\nHTTP/1.1 200\r\nContent-Length: 2\r\n\r\nok");
  const Socket client(proxy_->port());
  EXPECT_THAT(SendAndReadResponse(client, kGetRequest), StartsWith("HTTP/1.1 100 \r\n"));
  EXPECT_THAT(client.ReadMessage(), AllOf(StartsWith("HTTP/1.1 200 \r\n"), EndsWith("\r\nok")));
}

TEST(MessageReaderTest, ResponseHeadParsesAtEverySplitOffset) {
  for (const std::string_view head :
       {"HTTP/1.1 204\r\n\r\n", "HTTP/1.1 204\r\nA: b\r\n\r\n", "HTTP/1.1 204 \r\nA: b\r\n\r\n",
        "HTTP/1.1 204 \r\n\r\n", "HTTP/1.1 204 No Content\r\n\r\n"}) {
    for (size_t offset = 1; offset < head.size(); ++offset) {
      trimtab::proxy_internal::MessageReader reader;
      reader.Begin(trimtab::proxy_internal::MessageReader::Kind::kResponse);
      const auto append_and_parse = [&](std::string_view bytes) {
        reader.Commit(bytes.copy(reader.PrepareBuffer().data(), bytes.size()));
        return reader.ReadHead();
      };
      EXPECT_THAT(append_and_parse(head.substr(0, offset)), IsOkAnd(false)) << head << offset;
      EXPECT_THAT(append_and_parse(head.substr(offset)), IsOkAnd(true)) << head << offset;
      EXPECT_EQ(reader.head().status, 204);
    }
  }
}

TEST_F(ProxyHttpTest, InvalidStatusCodeGets502) {
  StartWithResponse("HTTP/1.1 2x0\r\nContent-Length: 0\r\n\r\n");
  EXPECT_THAT(SendToProxy(kGetRequest), StartsWith("HTTP/1.1 502"));
}

TEST_F(ProxyHttpTest, MissingOrInvalidHostGets400) {
  StartWithResponse();
  for (const char* host : {"", "Host: a b\r\n", "Host: user@a\r\n", "Host: a/b\r\n"}) {
    ExpectLocalResponse(StrCat("GET / HTTP/1.1\r\n", host, "\r\n"), 400);
  }
}

TEST_F(ProxyHttpTest, InvalidTargetGets400) {
  StartWithResponse();
  for (const char* target : {"a", "*", "ftp://a/", "http:///a", "http://user@a/"}) {
    ExpectLocalResponse(StrCat("GET ", target, " HTTP/1.1\r\nHost: h\r\n\r\n"), 400);
  }
}

TEST_F(ProxyHttpTest, AbsoluteTargetReplacesHost) {
  StartWithResponse();
  for (const char* method_and_target :
       {"GET http://a:1/b?c", "GET HTTP://a?c", "OPTIONS http://a"}) {
    SendToProxy(StrCat(method_and_target, " HTTP/1.1\r\nHost: other\r\n\r\n"));
  }
  EXPECT_THAT(backend_requests_.Get(),
              ElementsAre(StartsWith("GET /b?c HTTP/1.1\r\nHost: a:1\r\n"),
                          StartsWith("GET /?c HTTP/1.1\r\nHost: a\r\n"),
                          StartsWith("OPTIONS * HTTP/1.1\r\nHost: a\r\n")));
  EXPECT_THAT(backend_requests_.Get(), Each(Not(HasSubstr("other"))));
}

TEST_F(ProxyHttpTest, Http10RequestWithTransferEncodingGets400) {
  StartWithResponse();
  ExpectLocalResponse(
      StrCat("POST / HTTP/1.0\r\nConnection: keep-alive\r\n", kChunkedHeaderEnd, "0\r\n\r\n"), 400);
}

TEST_F(ProxyHttpTest, Http10ResponseWithTransferEncodingGets502) {
  StartWithResponse(StrCat("HTTP/1.0 200 OK\r\n", kChunkedHeaderEnd, "0\r\n\r\n"));
  EXPECT_THAT(SendToProxy(kGetRequest), StartsWith("HTTP/1.1 502"));
}

TEST_F(ProxyHttpTest, UnsupportedTransferCodingGets501) {
  StartWithResponse();
  ExpectLocalResponse("POST / HTTP/1.1\r\nHost: h\r\nTransfer-Encoding: gzip, chunked\r\n\r\n",
                      501);
}

TEST_F(ProxyHttpTest, Http10UpgradeIsIgnored) {
  StartWithResponse();
  SendToProxy("GET / HTTP/1.0\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n");
  EXPECT_THAT(backend_requests_.Get(), ElementsAre(Not(HasSubstr("Upgrade"))));
}

TEST_F(ProxyHttpTest, ZeroOrInvalidMaxForwardsIsAnsweredByProxy) {
  StartWithResponse();
  ExpectLocalResponse("OPTIONS * HTTP/1.1\r\nHost: h\r\nMax-Forwards: 0\r\n\r\n", 200);
  ExpectLocalResponse("TRACE / HTTP/1.1\r\nHost: h\r\nMax-Forwards: 0\r\n\r\n", 501);
  ExpectLocalResponse("TRACE / HTTP/1.1\r\nHost: h\r\nMax-Forwards: -1\r\n\r\n", 400);
}

TEST_F(ProxyHttpTest, MaxForwardsIsDecrementedOnlyForOptionsAndTrace) {
  StartWithResponse();
  const auto get_forwarded_value = [&](const char* method, const char* value) {
    SendToProxy(StrCat(method, " / HTTP/1.1\r\nHost: h\r\nMax-Forwards: ", value, "\r\n\r\n"));
    return GetHttpHeader(backend_requests_.Get().back(), "max-forwards");
  };
  EXPECT_EQ(get_forwarded_value("OPTIONS", "1"), "0");
  EXPECT_EQ(get_forwarded_value("TRACE", "99999999999999999999"), "4294967294");
  EXPECT_EQ(get_forwarded_value("GET", "0"), "0");
}

TEST_F(ProxyHttpTest, ViaIsAppendedWithReceivedVersion) {
  StartWithResponse();
  EXPECT_EQ(GetHttpHeader(SendToProxy("GET / HTTP/1.0\r\nVia: 1.1 edge\r\n\r\n"), "via"),
            "1.1 trimtab");
  EXPECT_THAT(backend_requests_.Get(),
              ElementsAre(HasSubstr("Via: 1.1 edge\r\nVia: 1.0 trimtab\r\n")));
}

TEST_F(ProxyHttpTest, MissingDateIsAdded) {
  StartWithResponse();
  EXPECT_THAT(GetHttpHeader(SendToProxy(kGetRequest), "date"),
              ::testing::MatchesRegex("[A-Za-z]{3}, [0-9]{2} [A-Za-z]{3} [0-9]{4} [0-9:]{8} GMT"));
}

TEST_F(ProxyHttpTest, ContentLengthIsRemovedFrom204) {
  StartWithResponse(FormatHttpResponse(204));
  EXPECT_THAT(SendToProxy(kGetRequest),
              AllOf(StartsWith("HTTP/1.1 204"), Not(HasSubstr("Content-Length"))));
}

}  // namespace
}  // namespace trimtab::testing::proxy_tests
