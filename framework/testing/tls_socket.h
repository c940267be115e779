#ifndef TRIMTAB_TESTING_TLS_SOCKET_H_
#define TRIMTAB_TESTING_TLS_SOCKET_H_

#include <openssl/ssl.h>

#include <memory>
#include <string>
#include <string_view>

#include "trimtab/testing/scratch.h"

namespace trimtab::testing::internal {

using TlsContext = std::shared_ptr<SSL_CTX>;

absl::StatusOr<TlsContext> CreateServerTlsContext(const KeyPair& certificate);

// The context verifies no certificate, since it connects only to loopback.
TlsContext CreateClientTlsContext();

// A blocking TCP socket, which it owns, with TLS on top after Handshake.
class TlsSocket {
 public:
  static absl::StatusOr<std::unique_ptr<TlsSocket>> Listen(bool use_ipv6, int port);
  static std::unique_ptr<TlsSocket> ConnectToLoopback(int port);

  explicit TlsSocket(int fd);
  TlsSocket(const TlsSocket&) = delete;
  TlsSocket& operator=(const TlsSocket&) = delete;
  ~TlsSocket();

  int fd() const { return fd_; }

  // If the peer starts with an HTTP CONNECT, accepts it and returns its request line and headers.
  std::string AcceptTunnel() const;

  bool Handshake(SSL_CTX* context, bool is_server);

  // Appends the received data, which may be empty, to `buffer`. Returns false at the end of the
  // stream.
  bool Read(std::string& buffer);
  bool Write(std::string_view data);

  // Shuts the socket down, which unblocks the thread that uses it. Thread-safe.
  void Interrupt() const;
  // Makes the destructor close the connection with RST instead of FIN.
  void ResetOnClose() const;

 private:
  const int fd_;
  SSL* ssl_ = nullptr;
};

}  // namespace trimtab::testing::internal

#endif  // TRIMTAB_TESTING_TLS_SOCKET_H_
