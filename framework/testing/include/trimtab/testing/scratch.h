// Temporary directories, ports, certificates and processes for tests.

#ifndef TRIMTAB_TESTING_SCRATCH_H_
#define TRIMTAB_TESTING_SCRATCH_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "trimtab/base/subprocess.h"

namespace trimtab::testing {

// A new directory that only this user can read, removed recursively on destruction. Throws
// std::filesystem::filesystem_error or std::runtime_error on an I/O error.
class TempDir {
 public:
  TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir();

  const std::string& path() const { return path_; }
  // Returns the path of file `name` in this directory.
  std::string operator/(std::string_view name) const;

  // Replaces file `name` atomically, as a kubelet does, and returns its path.
  std::string Write(std::string_view name, std::string_view contents) const;

 private:
  std::string path_;
};

// Returns an unused loopback port. It is below the kernel's ephemeral port range, so a server can
// restart on it.
int FindFreePort();

// The paths of a certificate and its private key, which are PEM files.
struct KeyPair {
  std::string certificate{};
  std::string key{};
};

// Creates a self-signed CA as NAME.crt and NAME.key in `directory`, where NAME is `name`.
absl::StatusOr<KeyPair> CreateCertificateAuthority(const TempDir& directory, std::string_view name);

// Creates a certificate signed by `ca` as NAME.crt and NAME.key in `directory`. `subject` is like
// "/O=system:masters/CN=admin", and `alt_names` like "IP:127.0.0.1,DNS:localhost".
absl::StatusOr<KeyPair> IssueCertificate(const TempDir& directory, std::string_view name,
                                         const KeyPair& ca, std::string_view subject,
                                         std::string_view alt_names = "");

// Returns `command` changed to run in its own process group and to be killed when the thread that
// starts it exits, so that a crash leaves no process running.
Command WithParentDeathSignal(Command command);

}  // namespace trimtab::testing

#endif  // TRIMTAB_TESTING_SCRATCH_H_
