// Tests the messages of client errors.

#include "sockets.h"
#include "support.h"
#include "trimtab/client/client.h"
#include "trimtab/client/errors.h"

namespace trimtab::testing {
namespace {

TEST(ErrorTextTest, PrintedServerErrorHasNoBinaryData) {
  meta::v1::Status server_status{.message = "a is gone", .reason = "NotFound", .code = 404};
  server_status.details.Mutable().name = "a";
  const absl::Status error = MakeServerError(server_status);
  EXPECT_THAT(error.ToString(), Not(HasSubstr("\\x")));
  EXPECT_EQ(GetServerStatus(error).details->name, "a");
}

TEST(ErrorTextTest, InvalidUtf8InMessageKeepsServerStatus) {
  EXPECT_EQ(GetServerStatus(MakeServerError({.message = "\xFF", .reason = "Conflict", .code = 409}))
                .reason,
            "Conflict");
}

TEST(ErrorTextTest, UndecodableProtobufBodyIsNotQuoted) {
  const ScriptedServer server(ScriptedServer::RespondWith([](const std::string&) {
    return FormatHttpResponse(500, StrCat(Envelope::kMagic, "\x0A\x7F"),
                              "Content-Type: application/vnd.kubernetes.protobuf\r\n");
  }));
  EXPECT_EQ(Must(Client::Create({.server = server.url()})).Get("/version").status().message(),
            "the server returned HTTP 500");
}

TEST(ErrorTextTest, UnreachableProxyErrorIncludesProxyButNotPassword) {
  const std::string address = StrCat("127.0.0.1:", FindFreePort());
  const Client client = Must(Client::Create(
      {.server = "https://127.0.0.1:1", .proxy_url = "http://user:secret@" + address}));
  EXPECT_THAT(
      client.Get("/version").status().ToString(),
      AllOf(HasSubstr(StrCat("proxy ", address, " (proxy-url)")), Not(HasSubstr("secret"))));
}

TEST(ErrorTextTest, MalformedProxyVariableErrorIncludesVariableName) {
  const ScopedEnvironmentVariable no_proxy("NO_PROXY", "other.test");
  const ScopedEnvironmentVariable proxy("HTTPS_PROXY", "ftp://127.0.0.1");
  EXPECT_THAT(Client::Create({.server = "https://api.localhost"}),
              Fails(Code::kInvalidArgument, "HTTPS_PROXY is not a proxy URL"));
}

}  // namespace
}  // namespace trimtab::testing
