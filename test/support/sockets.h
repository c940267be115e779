// A raw HTTP client and server on loopback, to simulate peers that violate the protocol.

#ifndef TRIMTAB_TEST_SUPPORT_SOCKETS_H_
#define TRIMTAB_TEST_SUPPORT_SOCKETS_H_

#include <atomic>
#include <functional>
#include <list>
#include <string>
#include <string_view>
#include <thread>

namespace trimtab::testing {

// A blocking TCP connection. Each read times out after 90 s.
class Socket {
 public:
  // An open descriptor, of which the Socket takes ownership.
  struct Accepted {
    int descriptor;
  };

  // Connects to `port` on loopback, or throws std::runtime_error.
  explicit Socket(int port);
  explicit Socket(Accepted accepted);
  Socket(const Socket&) = delete;
  ~Socket();

  // Returns false if the peer has closed the connection.
  bool Send(std::string_view text) const;

  // Sends `text`, and reads until the response ends with `end` or the connection closes. Appends
  // "(closed)" at the end of the stream, and "(failed)" on an error.
  std::string SendAndReceive(std::string_view text, std::string_view end = "(closed)") const;

  // Reads one HTTP message: its headers and Content-Length bytes of body. Returns an empty string
  // at the end of the stream.
  std::string ReadMessage() const;

  // Blocks without reading until either side shuts the connection down.
  void Stall() const;
  void Shutdown() const;

 private:
  const int descriptor_;
};

// Runs `script` on a new thread for each connection, and then shuts the connection down.
class ScriptedServer {
 public:
  using Script = std::function<void(const Socket&)>;

  // Returns a script that sends make_response(request) for each request.
  static Script RespondWith(std::function<std::string(const std::string&)> make_response);

  explicit ScriptedServer(Script script, int port = 0);
  ~ScriptedServer();

  int port() const { return port_; }
  std::string address() const { return "127.0.0.1:" + std::to_string(port_); }
  std::string url() const { return "http://" + address(); }
  int connections() const { return connection_count_; }

 private:
  const int listener_;
  int port_ = 0;
  std::atomic<int> connection_count_ = 0;
  std::jthread thread_;
};

// Returns an HTTP/1.1 response with a Content-Length. `headers` are lines that end in "\r\n".
std::string FormatHttpResponse(int status, std::string_view body = "",
                               std::string_view headers = "");

// Returns the header `name` of `message`, which is a result of ReadMessage, or "(absent)".
std::string GetHttpHeader(std::string_view message, std::string_view name);
// Returns the body of `message`, which is a result of ReadMessage.
std::string GetHttpBody(std::string_view message);

}  // namespace trimtab::testing

#endif  // TRIMTAB_TEST_SUPPORT_SOCKETS_H_
