#include "trimtab/server/certificates.h"

#include <arpa/inet.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <memory>

#include "absl/strings/str_join.h"
#include "trimtab/api/files.h"
#include "trimtab/api/status.h"
#include "trimtab/api/text.h"
#include "trimtab/base/random.h"

namespace trimtab {
namespace {

template <auto kFree>
struct OpenSslDeleter {
  void operator()(auto* object) const { kFree(object); }
};
using BioPtr = std::unique_ptr<BIO, OpenSslDeleter<BIO_free>>;
using KeyPtr = std::unique_ptr<EVP_PKEY, OpenSslDeleter<EVP_PKEY_free>>;
using X509Ptr = std::unique_ptr<X509, OpenSslDeleter<X509_free>>;

BioPtr MakeReadBio(const std::string& text) {
  return BioPtr(BIO_new_mem_buf(text.data(), static_cast<int>(text.size())));
}

std::string GetBioContents(const BioPtr& bio) {
  char* data = nullptr;
  const auto size = BIO_get_mem_data(bio.get(), &data);
  return {data, static_cast<size_t>(size)};
}

bool IsIpAddress(const std::string& host) {
  in6_addr parsed_address{};
  return inet_pton(AF_INET, host.c_str(), &parsed_address) == 1 ||
         inet_pton(AF_INET6, host.c_str(), &parsed_address) == 1;
}

bool AddExtension(X509* certificate, int nid, const std::string& value) {
  const std::unique_ptr<X509_EXTENSION, OpenSslDeleter<X509_EXTENSION_free>> extension(
      X509V3_EXT_conf_nid(nullptr, nullptr, nid, value.c_str()));
  return extension != nullptr && X509_add_ext(certificate, extension.get(), -1) == 1;
}

}  // namespace

CertificateSource CertificateFiles(std::string directory) {
  return [directory = std::move(directory)]() -> absl::StatusOr<Certificate> {
    Certificate certificate;
    TRIMTAB_ASSIGN_OR_RETURN(certificate.chain, ReadFile(directory + "/tls.crt"));
    TRIMTAB_ASSIGN_OR_RETURN(certificate.key, ReadFile(directory + "/tls.key"));
    return certificate;
  };
}

absl::StatusOr<Certificate> SelfSignedCertificate(const std::vector<std::string>& hosts,
                                                  absl::Duration lifetime) {
  const std::string subject_alt_names =
      absl::StrJoin(hosts, ",", [](std::string* out, const auto& host) {
        out->append(StrCat(IsIpAddress(host) ? "IP:" : "DNS:", host));
      });
  // Verifiers look up a CA certificate by subject, so the subject must be unique.
  const std::string subject = StrCat("trimtab-", RandomText(16));
  const KeyPtr key(EVP_EC_gen("P-256"));
  const X509Ptr x509_owner(X509_new());
  X509* const x509 = x509_owner.get();
  const BioPtr chain(BIO_new(BIO_s_mem()));
  const BioPtr private_key(BIO_new(BIO_s_mem()));
  const bool is_issued =
      key != nullptr && X509_set_version(x509, X509_VERSION_3) &&
      ASN1_INTEGER_set(X509_get_serialNumber(x509), 1) &&
      X509_gmtime_adj(X509_getm_notBefore(x509), -absl::ToInt64Seconds(absl::Hours(1))) &&
      X509_gmtime_adj(X509_getm_notAfter(x509), absl::ToInt64Seconds(lifetime)) &&
      X509_NAME_add_entry_by_txt(X509_get_subject_name(x509), "CN", MBSTRING_ASC,
                                 reinterpret_cast<const unsigned char*>(subject.c_str()), -1, -1,
                                 0) &&
      X509_set_issuer_name(x509, X509_get_subject_name(x509)) && X509_set_pubkey(x509, key.get()) &&
      AddExtension(x509, NID_subject_alt_name, subject_alt_names) &&
      AddExtension(x509, NID_ext_key_usage, "serverAuth") &&
      AddExtension(x509, NID_basic_constraints, "critical,CA:FALSE") &&
      X509_sign(x509, key.get(), EVP_sha256()) > 0 && PEM_write_bio_X509(chain.get(), x509) &&
      PEM_write_bio_PrivateKey(private_key.get(), key.get(), nullptr, nullptr, 0, nullptr, nullptr);
  ERR_clear_error();
  if (!is_issued)
    return absl::InvalidArgumentError(
        StrCat("cannot issue a certificate for \"", subject_alt_names, "\""));
  return Certificate{GetBioContents(chain), GetBioContents(private_key)};
}

bool IsCertificateValidForHosts(const Certificate& certificate,
                                const std::vector<std::string>& hosts) {
  const X509Ptr x509(
      PEM_read_bio_X509(MakeReadBio(certificate.chain).get(), nullptr, nullptr, nullptr));
  // Without this callback, OpenSSL prompts on the terminal for the password of an encrypted key.
  const auto return_empty_password = [](char*, int, int, void*) { return 0; };
  const KeyPtr key(PEM_read_bio_PrivateKey(MakeReadBio(certificate.key).get(), nullptr,
                                           return_empty_password, nullptr));
  const auto matches_host = [&](const std::string& host) {
    return (IsIpAddress(host)
                ? X509_check_ip_asc(x509.get(), host.c_str(), 0)
                : X509_check_host(x509.get(), host.data(), host.size(), 0, nullptr)) == 1;
  };
  const bool is_valid = x509 != nullptr && key != nullptr &&
                        X509_check_private_key(x509.get(), key.get()) == 1 &&
                        X509_cmp_current_time(X509_get0_notAfter(x509.get())) > 0 &&
                        std::ranges::all_of(hosts, matches_host);
  ERR_clear_error();
  return is_valid;
}

}  // namespace trimtab
