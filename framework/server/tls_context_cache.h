// Holds the TLS context for the latest valid certificate.

#ifndef TRIMTAB_SERVER_TLS_CONTEXT_CACHE_H_
#define TRIMTAB_SERVER_TLS_CONTEXT_CACHE_H_

#include <boost/asio/ssl/context.hpp>
#include <memory>
#include <utility>

#include "acceptor.h"
#include "trimtab/base/log.h"
#include "trimtab/server/certificates.h"

namespace trimtab::server_internal {

namespace asio = boost::asio;

class TlsContextCache {
 public:
  explicit TlsContextCache(CertificateSource source) : source_(std::move(source)) {}

  // Calls Refresh, and returns the context for the latest valid certificate. Logs a failure unless
  // it repeats the previous one.
  const std::shared_ptr<asio::ssl::context>& GetLatestContext() {
    const absl::Status status = Refresh();
    if (std::exchange(last_status_, status) != status && !status.ok()) {
      LogWarning(
          StrCat("cannot reload the certificate; keeping the last valid one: ", status.message()));
    }
    return context_;
  }

  // Rebuilds the context if the source returns a new certificate. A failure keeps the old context.
  absl::Status Refresh() try {
    TRIMTAB_ASSIGN_OR_RETURN(Certificate latest_certificate, source_());
    if (context_ != nullptr && latest_certificate == certificate_) return absl::OkStatus();
    auto context = std::make_shared<asio::ssl::context>(asio::ssl::context::tls_server);
    SSL_CTX_set_min_proto_version(context->native_handle(), TLS1_2_VERSION);
    context->use_certificate_chain(asio::buffer(latest_certificate.chain));
    context->use_private_key(asio::buffer(latest_certificate.key), asio::ssl::context::pem);
    if (SSL_CTX_check_private_key(context->native_handle()) != 1) {
      return absl::InvalidArgumentError("the private key does not match the certificate");
    }
    context_ = std::move(context);
    certificate_ = std::move(latest_certificate);
    return absl::OkStatus();
  } catch (const std::exception& error) {
    return absl::InvalidArgumentError(StrCat("invalid certificate or private key: ", error.what()));
  }

 private:
  const CertificateSource source_;
  Certificate certificate_;
  std::shared_ptr<asio::ssl::context> context_;
  absl::Status last_status_;
};

}  // namespace trimtab::server_internal

#endif  // TRIMTAB_SERVER_TLS_CONTEXT_CACHE_H_
