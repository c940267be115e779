#include "tls_socket.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <unistd.h>

#include <array>

#include "trimtab/api/text.h"

namespace trimtab::testing::internal {
namespace {

// Opens a socket and binds or connects it to `port` on loopback. Returns -1 on failure.
int OpenLoopbackSocket(bool use_ipv6, int port,
                       int (*bind_or_connect)(int, const sockaddr*, socklen_t)) {
  sockaddr_in ipv4_address{};
  ipv4_address.sin_family = AF_INET;
  ipv4_address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  sockaddr_in6 ipv6_address{};
  ipv6_address.sin6_family = AF_INET6;
  ipv6_address.sin6_addr = in6addr_loopback;
  ipv4_address.sin_port = ipv6_address.sin6_port = htons(port);
  const int fd = socket(use_ipv6 ? AF_INET6 : AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  const int result =
      use_ipv6
          ? bind_or_connect(fd, reinterpret_cast<sockaddr*>(&ipv6_address), sizeof(ipv6_address))
          : bind_or_connect(fd, reinterpret_cast<sockaddr*>(&ipv4_address), sizeof(ipv4_address));
  if (result != 0) close(fd);
  return result == 0 ? fd : -1;
}

}  // namespace

absl::StatusOr<TlsContext> CreateServerTlsContext(const KeyPair& certificate) {
  TlsContext context(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
  if (SSL_CTX_use_certificate_chain_file(context.get(), certificate.certificate.c_str()) != 1 ||
      SSL_CTX_use_PrivateKey_file(context.get(), certificate.key.c_str(), SSL_FILETYPE_PEM) != 1) {
    return absl::InvalidArgumentError(
        StrCat("cannot load the certificate or private key of ", certificate.certificate));
  }
  return context;
}

TlsContext CreateClientTlsContext() { return {SSL_CTX_new(TLS_client_method()), SSL_CTX_free}; }

absl::StatusOr<std::unique_ptr<TlsSocket>> TlsSocket::Listen(bool use_ipv6, int port) {
  auto listener = std::make_unique<TlsSocket>(OpenLoopbackSocket(use_ipv6, port, bind));
  if (listen(listener->fd(), SOMAXCONN) != 0) {
    return absl::UnavailableError(
        StrCat("cannot listen on ", use_ipv6 ? "[::1]:" : "127.0.0.1:", port));
  }
  return listener;
}

std::unique_ptr<TlsSocket> TlsSocket::ConnectToLoopback(int port) {
  return std::make_unique<TlsSocket>(OpenLoopbackSocket(/*use_ipv6=*/false, port, connect));
}

TlsSocket::TlsSocket(int fd) : fd_(fd) {
  const int option_value = 1;
  setsockopt(fd_, IPPROTO_TCP, TCP_NODELAY, &option_value, sizeof(option_value));
}

TlsSocket::~TlsSocket() {
  SSL_free(ssl_);
  if (fd_ >= 0) close(fd_);
}

std::string TlsSocket::AcceptTunnel() const {
  constexpr std::string_view kConnectResponse = "HTTP/1.1 200 OK\r\n\r\n";
  std::string head;
  char c = 0;
  if (recv(fd_, &c, 1, MSG_PEEK) != 1 || c != 'C') return head;
  while (!head.ends_with("\r\n\r\n") && recv(fd_, &c, 1, 0) == 1) head += c;
  send(fd_, kConnectResponse.data(), kConnectResponse.size(), MSG_NOSIGNAL);
  return head;
}

bool TlsSocket::Handshake(SSL_CTX* context, bool is_server) {
  ssl_ = SSL_new(context);
  // A TLS record without application data, such as a session ticket, must not block Read.
  SSL_clear_mode(ssl_, SSL_MODE_AUTO_RETRY);
  return fd_ >= 0 && SSL_set_fd(ssl_, fd_) == 1 &&
         (is_server ? SSL_accept(ssl_) : SSL_connect(ssl_)) == 1;
}

// `block` holds a full TLS record, so OpenSSL buffers no data that poll() would miss.
bool TlsSocket::Read(std::string& buffer) {
  std::array<char, SSL3_RT_MAX_PLAIN_LENGTH> block{};
  ERR_clear_error();
  const int size = SSL_read(ssl_, block.data(), block.size());
  if (size > 0) buffer.append(block.data(), size);
  return size > 0 || SSL_get_error(ssl_, size) == SSL_ERROR_WANT_READ;
}

bool TlsSocket::Write(std::string_view data) {
  size_t written_bytes = 0;
  return data.empty() || SSL_write_ex(ssl_, data.data(), data.size(), &written_bytes) == 1;
}

void TlsSocket::Interrupt() const { shutdown(fd_, SHUT_RDWR); }

void TlsSocket::ResetOnClose() const {
  const linger zero_linger{.l_onoff = 1, .l_linger = 0};
  setsockopt(fd_, SOL_SOCKET, SO_LINGER, &zero_linger, sizeof(zero_linger));
}

}  // namespace trimtab::testing::internal
