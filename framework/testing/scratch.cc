#include "trimtab/testing/scratch.h"

#include <arpa/inet.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <filesystem>
#include <random>

#include "trimtab/api/files.h"
#include "trimtab/api/status.h"
#include "trimtab/api/text.h"

namespace trimtab::testing {
namespace {

namespace fs = std::filesystem;

absl::StatusOr<KeyPair> RunOpenssl(const TempDir& directory, std::string_view name,
                                   std::string_view subject,
                                   const std::vector<std::string>& extra_arguments) {
  const KeyPair key_pair{directory / StrCat(name, ".crt"), directory / StrCat(name, ".key")};
  Command command{.argv = {"openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                           "ec_paramgen_curve:P-256", "-nodes", "-days", "365", "-keyout",
                           key_pair.key, "-out", key_pair.certificate, "-subj",
                           std::string(subject)}};
  command.argv.insert(command.argv.end(), extra_arguments.begin(), extra_arguments.end());
  TRIMTAB_ASSIGN_OR_RETURN(const CommandResult result, RunCommand(command));
  if (result.exit_status != 0) return absl::InternalError(StrCat("openssl: ", result.err));
  return key_pair;
}

}  // namespace

TempDir::TempDir() : path_(fs::temp_directory_path() / "trimtab-XXXXXX") {
  if (mkdtemp(path_.data()) == nullptr) throw std::runtime_error(StrCat("cannot create ", path_));
}

TempDir::~TempDir() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::string TempDir::operator/(std::string_view name) const { return StrCat(path_, "/", name); }

std::string TempDir::Write(std::string_view name, std::string_view contents) const {
  std::string path = *this / name;
  fs::create_directories(fs::path(path).parent_path());
  if (const absl::Status status = WriteFile(path + ".new", contents); !status.ok()) {
    throw std::runtime_error(status.ToString());
  }
  fs::rename(path + ".new", path);
  return path;
}

int FindFreePort() {
  constexpr unsigned kFirstPort = 10000;
  constexpr unsigned kPortCount = 20000;
  // Ports are sequential from a random offset, so that this process does not return one twice.
  static std::atomic<unsigned> next_offset = std::random_device()();
  while (true) {
    const auto port = static_cast<uint16_t>(kFirstPort + next_offset++ % kPortCount);
    sockaddr_in address{};
    address.sin_family = AF_INET;
    address.sin_port = htons(port);
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    const int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0) return port;  // The port cannot be checked without a socket.
    const bool is_in_use = bind(fd, reinterpret_cast<sockaddr*>(&address), sizeof(address)) != 0 &&
                           errno == EADDRINUSE;
    close(fd);
    if (!is_in_use) return port;
  }
}

absl::StatusOr<KeyPair> CreateCertificateAuthority(const TempDir& directory,
                                                   std::string_view name) {
  return RunOpenssl(directory, name, StrCat("/CN=", name), {});
}

absl::StatusOr<KeyPair> IssueCertificate(const TempDir& directory, std::string_view name,
                                         const KeyPair& ca, std::string_view subject,
                                         std::string_view alt_names) {
  std::vector<std::string> extra_arguments = {"-CA",  ca.certificate, "-CAkey",
                                              ca.key, "-addext",      "basicConstraints=CA:FALSE"};
  if (!alt_names.empty())
    extra_arguments.insert(extra_arguments.end(),
                           {"-addext", StrCat("subjectAltName=", alt_names)});
  return RunOpenssl(directory, name, subject, extra_arguments);
}

Command WithParentDeathSignal(Command command) {
  command.argv.insert(command.argv.begin(), {"setpriv", "--pdeathsig", "KILL", "--"});
  command.own_process_group = true;
  return command;
}

}  // namespace trimtab::testing
