// A TCP socket that its owner reads and may close at any time.

#ifndef TRIMTAB_CLOUDEVENTS_UNOWNED_SOCKET_H_
#define TRIMTAB_CLOUDEVENTS_UNOWNED_SOCKET_H_

#include <cstdint>

namespace trimtab {

class UnownedSocket {
 public:
  // `descriptor` must be open during this call.
  explicit UnownedSocket(int descriptor);

  // Returns a lower bound on the bytes received and read since construction, or 0 if the socket is
  // closed.
  uint64_t GetBytesRead() const;

  // Makes the owner's reads and writes fail. Does nothing if the socket is closed.
  void Shutdown() const;

 private:
  int descriptor_;
  uint64_t cookie_;  // SO_COOKIE, which detects reuse of the descriptor number.
  uint64_t initial_received_bytes_;
};

}  // namespace trimtab

#endif  // TRIMTAB_CLOUDEVENTS_UNOWNED_SOCKET_H_
