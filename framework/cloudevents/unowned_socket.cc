#include "unowned_socket.h"

#include <fcntl.h>
#include <linux/tcp.h>  // The C library's tcp_info lacks the counters.
#include <netinet/in.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>

namespace trimtab {
namespace {

template <class Value>
Value GetSocketOption(int descriptor, int level, int name) {
  Value value{};
  socklen_t size = sizeof value;
  getsockopt(descriptor, level, name, &value, &size);
  return value;
}

uint64_t GetSocketCookie(int descriptor) {
  return GetSocketOption<uint64_t>(descriptor, SOL_SOCKET, SO_COOKIE);
}

uint64_t GetBytesReceived(int descriptor) {
  return GetSocketOption<tcp_info>(descriptor, IPPROTO_TCP, TCP_INFO).tcpi_bytes_received;
}

}  // namespace

UnownedSocket::UnownedSocket(int descriptor)
    : descriptor_(descriptor),
      cookie_(GetSocketCookie(descriptor)),
      initial_received_bytes_(GetBytesReceived(descriptor)) {}

uint64_t UnownedSocket::GetBytesRead() const {
  const uint64_t received_bytes = GetBytesReceived(descriptor_);
  if (received_bytes <= initial_received_bytes_) return 0;
  int unread_bytes = 0;
  if (ioctl(descriptor_, FIONREAD, &unread_bytes) != 0 || GetSocketCookie(descriptor_) != cookie_)
    return 0;
  return received_bytes - std::min(received_bytes, initial_received_bytes_ + unread_bytes);
}

void UnownedSocket::Shutdown() const {
  if (GetSocketCookie(descriptor_) != cookie_) return;
  // Use a duplicate descriptor, because the owner could close `descriptor_` and its number could be
  // reused for another socket between the cookie check and the shutdown.
  const int duplicate_descriptor = fcntl(descriptor_, F_DUPFD_CLOEXEC, 0);
  const int target_descriptor = duplicate_descriptor >= 0 ? duplicate_descriptor : descriptor_;
  if (GetSocketCookie(target_descriptor) == cookie_) shutdown(target_descriptor, SHUT_RDWR);
  if (duplicate_descriptor >= 0) close(duplicate_descriptor);
}

}  // namespace trimtab
