// TLS serving certificates.

#ifndef TRIMTAB_SERVER_CERTIFICATES_H_
#define TRIMTAB_SERVER_CERTIFICATES_H_

#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace trimtab {

// A certificate chain and its private key, both PEM-encoded.
struct Certificate {
  bool operator==(const Certificate&) const = default;

  std::string chain{};
  std::string key{};
};

// Returns the certificate to serve. The server calls the source for each new connection, so it must
// be fast. While the source fails or returns a mismatched key, the server keeps the last valid
// certificate.
using CertificateSource = std::function<absl::StatusOr<Certificate>()>;

// Returns a source that reads tls.crt and tls.key from `directory`, such as a mounted Secret.
CertificateSource CertificateFiles(std::string directory);

// Generates a key and a self-signed certificate for `hosts`, which are DNS names or IP addresses.
// notBefore is one hour in the past, to tolerate clock skew.
absl::StatusOr<Certificate> SelfSignedCertificate(const std::vector<std::string>& hosts,
                                                  absl::Duration lifetime);

// Returns whether the key matches the certificate, and the certificate is unexpired and valid for
// all `hosts`.
bool IsCertificateValidForHosts(const Certificate& certificate,
                                const std::vector<std::string>& hosts);

}  // namespace trimtab

#endif  // TRIMTAB_SERVER_CERTIFICATES_H_
