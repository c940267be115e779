// Tests HttpServer's request handling, limits and certificate reloading.

#include "trimtab/server/http_server.h"

#include <filesystem>
#include <list>
#include <thread>

#include "absl/synchronization/notification.h"
#include "sockets.h"
#include "test/cluster/http.h"
#include "trimtab/diagnostics/endpoints.h"

namespace trimtab::testing {
namespace {

using ::testing::StartsWith;

std::unique_ptr<HttpServer> StartEchoServer(ServerOptions options) {
  return Must(HttpServer::Start(std::move(options), [](const ServerRequest& request) {
    if (request.path == "/throw") throw std::runtime_error("no");
    return ServerResponse{200,
                          StrCat("<", request.path, "|", request.query, "|", request.body, ">")};
  }));
}

Config MakeTrustingClientConfig(const HttpServer& server, const Certificate& certificate) {
  return {.server = "https://" + server.address(), .certificate_authority = {certificate.chain}};
}

Certificate MakeLoopbackCertificate() {
  return Must(SelfSignedCertificate({"127.0.0.1"}, absl::Hours(1)));
}

TEST(HttpServerTest, RequestsOnOneConnectionAreHandledInOrder) {
  const auto server = StartEchoServer({});
  const Socket socket(server->port());
  EXPECT_THAT(socket.SendAndReceive("GET /a?b=1 HTTP/1.1\r\n\r\nGET /c HTTP/1.1\r\n\r\n", "</c||>"),
              HasSubstr("</a|b=1|>HTTP/1.1 200"));
  EXPECT_THAT(socket.SendAndReceive(
                  "PUT / HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 2\r\n\r\n", "\n"),
              StartsWith("HTTP/1.1 100"));
  EXPECT_THAT(socket.SendAndReceive("hi", ">"), HasSubstr("</||hi>"));
  EXPECT_THAT(socket.SendAndReceive("GET /throw HTTP/1.1\r\nConnection: close\r\n\r\n"),
              StartsWith("HTTP/1.1 500"));
}

TEST(HttpServerTest, OversizedOrMalformedRequestIsRejectedBeforeItsEnd) {
  const auto server = StartEchoServer({.limits = {.max_header_bytes = 1000, .max_body_bytes = 10}});
  const auto send_request = [&](const std::string& text) {
    return Socket(server->port()).SendAndReceive(text);
  };
  const auto is_rejected_with = [](int status) {
    return AllOf(StartsWith(StrCat("HTTP/1.1 ", status)), ::testing::EndsWith("(closed)"));
  };
  EXPECT_THAT(send_request("GET / HTTP/1.1\r\nA: " + std::string(2000, 'a')),
              is_rejected_with(431));
  EXPECT_THAT(send_request("GET / HTTP/1.1\r\nA: " + std::string(2000, 'a') + "\r\n\r\n"),
              is_rejected_with(431));
  EXPECT_THAT(send_request("PUT / HTTP/1.1\r\nContent-Length: 11\r\n\r\n"), is_rejected_with(413));
  const std::string chunked_head = "PUT / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n";
  EXPECT_THAT(send_request(chunked_head + "6\r\nabcdef\r\n6\r\n"), is_rejected_with(413));
  EXPECT_THAT(send_request(chunked_head + "1;" + std::string(2000, 'a')), is_rejected_with(431));
  EXPECT_THAT(send_request("what\r\n\r\n"), is_rejected_with(400));
  EXPECT_THAT(
      Socket(server->port()).SendAndReceive(chunked_head + "a\r\n0123456789\r\n0\r\n\r\n", ">"),
      HasSubstr("|0123456789>"));
}

TEST(HttpServerTest, ClientThatKeepsSendingAfterRejectionReceivesResponse) {
  const auto server = StartEchoServer({.limits = {.max_body_bytes = 10}});
  const std::string request =
      "PUT / HTTP/1.1\r\nContent-Length: 8000000\r\n\r\n" + std::string(8'000'000, 'x');
  const Socket client(server->port());
  ASSERT_TRUE(client.Send(request));
  EXPECT_THAT(client.SendAndReceive(""),
              AllOf(StartsWith("HTTP/1.1 413"), ::testing::EndsWith("(closed)")));
}

TEST(HttpServerTest, SlowAndIdleConnectionsTimeOut) {
  const absl::Duration short_timeout = absl::Milliseconds(300);
  const auto server = StartEchoServer(
      {.limits = {.request_timeout = short_timeout, .idle_timeout = short_timeout}});
  EXPECT_THAT(Socket(server->port()).SendAndReceive("GET / HTTP/1.1\r\nA:"),
              StartsWith("HTTP/1.1 408"));
  EXPECT_EQ(Socket(server->port()).SendAndReceive(""), "(closed)");
  EXPECT_THAT(Socket(server->port()).SendAndReceive("GET / HTTP/1.1\r\n\r\n"),
              HasSubstr(">(closed)"));
}

TEST(HttpServerTest, ConnectionOverLimitGets503IfNoConnectionIsIdle) {
  const Certificate certificate = MakeLoopbackCertificate();
  absl::Notification handler_started;
  absl::Notification handler_released;
  const auto server = Must(HttpServer::Start(
      {.certificate = [&] { return certificate; }, .limits = {.max_connections = 1}},
      [&](const ServerRequest& request) {
        if (request.path == "/block") handler_started.Notify();
        handler_released.WaitForNotificationWithTimeout(kDefaultWaitTimeout);
        return ServerResponse();
      }));
  const auto fetch = [&](const char* path) {
    return Fetch(MakeTrustingClientConfig(*server, certificate), {.target = path});
  };
  const std::jthread active_client([&] { EXPECT_THAT(fetch("/block"), StartsWith("200")); });
  ASSERT_TRUE(handler_started.WaitForNotificationWithTimeout(kDefaultWaitTimeout));
  EXPECT_TRUE(Eventually([&] { return fetch("/"); }, StartsWith("503 more than 1 connections")));
  handler_released.Notify();
  EXPECT_TRUE(Eventually([&] { return fetch("/"); }, StartsWith("200")));
}

TEST(HttpServerTest, ConnectionOverLimitClosesOldestIdleConnection) {
  constexpr char kRequest[] = "GET /healthz HTTP/1.1\r\n\r\n";
  const auto server = StartEchoServer(
      {.limits = {.request_timeout = kDefaultWaitTimeout, .idle_timeout = absl::Hours(1)}});
  std::list<Socket> clients;
  for (int index = 0; index < ServerLimits().max_connections; ++index) {
    ASSERT_THAT(clients.emplace_back(server->port()).SendAndReceive(kRequest, ">"),
                HasSubstr(" 200 "));
  }
  // The first client is now the most recently used, and the second has been idle longest.
  ASSERT_THAT(clients.front().SendAndReceive(kRequest, ">"), HasSubstr(" 200 "));
  EXPECT_THAT(Socket(server->port()).SendAndReceive(kRequest, ">"), HasSubstr(" 200 "));
  EXPECT_EQ(std::next(clients.begin())->SendAndReceive(""), "(closed)");
  clients.erase(std::next(clients.begin()));
  for (const Socket& client : clients)
    EXPECT_THAT(client.SendAndReceive(kRequest, ">"), HasSubstr(" 200 "));
}

TEST(HttpServerTest, ConnectionOverLimitClosesConnectionThatSentNoRequest) {
  const Certificate certificate = MakeLoopbackCertificate();
  for (const bool use_tls : {false, true}) {
    ServerOptions options{.limits = {.max_connections = 1, .request_timeout = absl::Hours(1)}};
    if (use_tls) options.certificate = [&] { return certificate; };
    const auto server = StartEchoServer(options);
    const Socket silent_client(server->port());
    const auto fetch = [&] {
      return use_tls ? Fetch(MakeTrustingClientConfig(*server, certificate), {.target = "/"})
                     : Fetch(server->port(), "/");
    };
    EXPECT_TRUE(Eventually(fetch, StartsWith("200"))) << "tls=" << use_tls;
    EXPECT_EQ(silent_client.SendAndReceive(""), "(closed)");
  }
}

TEST(HttpServerTest, DestructorCompletesInFlightRequest) {
  absl::Notification handler_started;
  int port = 0;
  auto server = Must(HttpServer::Start({}, [&](const ServerRequest& request) {
    if (request.path != "/slow") return ServerResponse();
    handler_started.Notify();
    EXPECT_TRUE(Eventually([&] { return Fetch(port, "/"); }, StartsWith("no response")));
    return ServerResponse{200, "done"};
  }));
  port = server->port();
  const std::jthread client_thread([&] { EXPECT_EQ(Fetch(port, "/slow"), "200 done"); });
  handler_started.WaitForNotification();
  server.reset();
}

TEST(HttpServerTest, StartRejectsUsedOrInvalidAddress) {
  const auto first_server = StartEchoServer({});
  EXPECT_THAT(HttpServer::Start({.address = first_server->address()}, nullptr),
              Fails(Code::kAlreadyExists, first_server->address()));
  for (const char* address : {"8080", "example.com:80", "127.0.0.1:70000", "127.0.0.1:"}) {
    EXPECT_THAT(HttpServer::Start({.address = address}, nullptr),
                Fails(Code::kInvalidArgument, "invalid listen address"));
  }
}

TEST(HttpServerTest, ServeMetricsRejectsUnprotectedWildcardAddress) {
  EXPECT_THAT(ServeMetrics(":0", {}), Fails(Code::kInvalidArgument, "would be unauthenticated"));
}

TEST(HttpServerTest, MissingOrMismatchedFilesKeepLastValidCertificate) {
  const TempDir directory;
  const auto write_certificate = [&](const Certificate& certificate) {
    directory.Write("tls.crt", certificate.chain);
    directory.Write("tls.key", certificate.key);
  };
  const std::array<Certificate, 3> certificates = {
      MakeLoopbackCertificate(), MakeLoopbackCertificate(), MakeLoopbackCertificate()};
  EXPECT_THAT(HttpServer::Start({.certificate = CertificateFiles(directory.path())}, nullptr),
              Fails(Code::kNotFound, "tls.crt"));
  write_certificate(certificates[0]);
  const auto server = StartEchoServer({.certificate = CertificateFiles(directory.path())});
  const auto serves_certificate = [&](size_t index) {
    return Fetch(MakeTrustingClientConfig(*server, certificates.at(index)), {.target = "/"})
        .starts_with("200");
  };
  std::filesystem::remove_all(directory.path());
  EXPECT_TRUE(serves_certificate(0));
  std::filesystem::create_directory(directory.path());
  write_certificate({certificates[1].chain, certificates[0].key});
  EXPECT_TRUE(serves_certificate(0));
  write_certificate(certificates[1]);
  EXPECT_TRUE(serves_certificate(1));
  write_certificate(certificates[2]);
  EXPECT_TRUE(serves_certificate(2));
  EXPECT_FALSE(serves_certificate(1));
}

}  // namespace
}  // namespace trimtab::testing
