#include "sockets.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <stdexcept>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "trimtab/api/text.h"

namespace trimtab::testing {
namespace {

constexpr std::string_view kEndOfHeaders = "\r\n\r\n";

int CreateTcpSocket() { return socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0); }
sockaddr_in MakeLoopbackSocketAddress(int port) {
  return {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}};
}

void EnableSocketOption(int descriptor, int level, int option) {
  const int enabled = 1;
  setsockopt(descriptor, level, option, &enabled, sizeof enabled);
}

}  // namespace

Socket::Socket(Accepted accepted) : descriptor_(accepted.descriptor) {
  const timeval receive_timeout{90, 0};
  setsockopt(descriptor_, SOL_SOCKET, SO_RCVTIMEO, &receive_timeout, sizeof receive_timeout);
  EnableSocketOption(descriptor_, IPPROTO_TCP, TCP_NODELAY);
}

Socket::Socket(int port) : Socket(Accepted{CreateTcpSocket()}) {
  const sockaddr_in address = MakeLoopbackSocketAddress(port);
  if (connect(descriptor_, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
    throw std::runtime_error(StrCat("cannot connect to port ", port));
  }
}

Socket::~Socket() { close(descriptor_); }

bool Socket::Send(std::string_view text) const {
  return send(descriptor_, text.data(), text.size(), MSG_NOSIGNAL) == std::ssize(text);
}

std::string Socket::SendAndReceive(std::string_view text, std::string_view end) const {
  Send(text);
  std::string response;
  std::array<char, 4096> chunk{};
  while (!response.ends_with(end)) {
    const ssize_t size = read(descriptor_, chunk.data(), chunk.size());
    response += size > 0 ? std::string(chunk.data(), size) : size == 0 ? "(closed)" : "(failed)";
    if (size <= 0) break;
  }
  return response;
}

std::string Socket::ReadMessage() const {
  std::string message;
  const auto read_exactly = [&](size_t size) {
    message.resize(message.size() + size);
    return size == 0 || recv(descriptor_, &message[message.size() - size], size, MSG_WAITALL) ==
                            static_cast<ssize_t>(size);
  };
  // Peek before reading, so that the next message stays in the socket.
  std::array<char, 2048> peek_buffer{};
  while (!message.ends_with(kEndOfHeaders)) {
    const ssize_t size = recv(descriptor_, peek_buffer.data(), peek_buffer.size(), MSG_PEEK);
    if (size <= 0) return "";
    const size_t end = (message + std::string(peek_buffer.data(), size)).find(kEndOfHeaders);
    if (!read_exactly(end == std::string::npos ? size
                                               : end + kEndOfHeaders.size() - message.size()))
      return "";
  }
  size_t content_length = 0;
  if (absl::SimpleAtoi(GetHttpHeader(message, "content-length"), &content_length) &&
      !read_exactly(content_length))
    return "";
  return message;
}

void Socket::Stall() const {
  pollfd poll_request{descriptor_, POLLRDHUP, 0};
  poll(&poll_request, 1, -1);
}

void Socket::Shutdown() const { shutdown(descriptor_, SHUT_RDWR); }

ScriptedServer::Script ScriptedServer::RespondWith(
    std::function<std::string(const std::string&)> make_response) {
  return [make_response = std::move(make_response)](const Socket& socket) {
    for (std::string request; !(request = socket.ReadMessage()).empty();) {
      socket.Send(make_response(request));
    }
  };
}

ScriptedServer::ScriptedServer(Script script, int port) : listener_(CreateTcpSocket()) {
  sockaddr_in address = MakeLoopbackSocketAddress(port);
  socklen_t size = sizeof address;
  EnableSocketOption(listener_, SOL_SOCKET, SO_REUSEADDR);
  if (bind(listener_, reinterpret_cast<sockaddr*>(&address), size) != 0 ||
      listen(listener_, SOMAXCONN) != 0) {
    close(listener_);
    throw std::runtime_error(StrCat("cannot listen on port ", port));
  }
  getsockname(listener_, reinterpret_cast<sockaddr*>(&address), &size);
  port_ = ntohs(address.sin_port);
  thread_ = std::jthread([this, script = std::move(script)] {
    std::list<Socket> sockets;
    std::list<std::jthread> threads;
    for (int descriptor = 0;
         (descriptor = accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC)) >= 0;) {
      ++connection_count_;
      threads.emplace_back([&script, &socket = sockets.emplace_back(Socket::Accepted{descriptor})] {
        script(socket);
        socket.Shutdown();
      });
    }
    for (const Socket& socket : sockets) socket.Shutdown();
  });
}

ScriptedServer::~ScriptedServer() {
  shutdown(listener_, SHUT_RDWR);
  thread_.join();
  close(listener_);
}

std::string FormatHttpResponse(int status, std::string_view body, std::string_view headers) {
  return StrCat("HTTP/1.1 ", status, " Reason\r\n", headers, "Content-Length: ", body.size(),
                kEndOfHeaders, body);
}

std::string GetHttpHeader(std::string_view message, std::string_view name) {
  const std::string_view headers = message.substr(0, message.find(kEndOfHeaders));
  const std::string prefix = absl::AsciiStrToLower(StrCat("\r\n", name, ":"));
  const size_t header_position = absl::AsciiStrToLower(ToAbslStringView(headers)).find(prefix);
  if (header_position == std::string::npos) return "(absent)";
  const std::string_view value_and_later_headers = headers.substr(header_position + prefix.size());
  return std::string(absl::StripAsciiWhitespace(
      ToAbslStringView(value_and_later_headers.substr(0, value_and_later_headers.find("\r\n")))));
}

std::string GetHttpBody(std::string_view message) {
  const size_t end = message.find(kEndOfHeaders);
  return end == std::string::npos ? "(no headers)"
                                  : std::string(message.substr(end + kEndOfHeaders.size()));
}

}  // namespace trimtab::testing
