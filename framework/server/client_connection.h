// The protocol-independent part of an accepted connection: its deadline, draining and closing.

#ifndef TRIMTAB_SERVER_CLIENT_CONNECTION_H_
#define TRIMTAB_SERVER_CLIENT_CONNECTION_H_

#include <algorithm>
#include <chrono>
#include <functional>
#include <memory>
#include <string>

#include "absl/time/time.h"
#include "acceptor.h"

namespace trimtab::internal {

using SteadyClock = std::chrono::steady_clock;

// The base class for the connections of a ConnectionManager, which owns each one until Close is
// called. A callback that uses a connection must hold a shared pointer to it. Use it only on the
// thread that runs `io`.
class ClientConnection : public std::enable_shared_from_this<ClientConnection> {
 public:
  using CloseCallback = std::function<void(const std::shared_ptr<ClientConnection>&)>;

  virtual ~ClientConnection() = default;

  // Sets the callback for Close. The ConnectionManager calls this first, and then either
  // ServeRequests or RejectConnection.
  void set_close_callback(CloseCallback callback) { close_callback_ = std::move(callback); }
  virtual void ServeRequests() = 0;

  // Responds with status 503 and `reason`.
  virtual void RejectConnection(const std::string& reason) = 0;

  // Returns the time from which the connection counts as idle, which may be in the future. Returns
  // time_point::max() if the connection must not be evicted.
  virtual SteadyClock::time_point GetIdleSince() = 0;

  bool HasUnreadBytes() {
    Error ignored;
    return socket().available(ignored) > 0;
  }

  // Closes the connection unless it has a request in flight, in which case the subclass closes it
  // after the response. Does not block.
  void Drain() {
    is_draining_ = true;
    if (!HasRequestInFlight()) Close();
  }

  // Does nothing if the connection is already closed.
  void Close() {
    if (std::exchange(is_closed_, true)) return;
    OnClose();
    Error ignored;
    socket().close(ignored);
    timer_.cancel();
    close_callback_(shared_from_this());
  }

 protected:
  explicit ClientConnection(asio::io_context& io) : timer_(io) {}

  bool is_draining() const { return is_draining_; }

  // Returns shared_from_this() as a pointer to the subclass.
  template <class Self>
  std::shared_ptr<Self> GetSharedPointer(this Self& self) {
    return std::static_pointer_cast<Self>(self.shared_from_this());
  }

  // Calls OnDeadline after `timeout`, replacing the previous deadline. The deadline may change on
  // every I/O event, so the timer is rearmed only for an earlier one.
  void SetDeadline(absl::Duration timeout) {
    deadline_ = SteadyClock::now() + absl::ToChronoNanoseconds(std::min(timeout, kMaxTimeout));
    if (deadline_ < timer_expiry_ && !is_closed_) ArmTimer();
  }

  // Shuts down the write side, and discards input until EOF or the current deadline. Closing with
  // unread input would reset the connection before the client has read the last response. Cancels a
  // pending read, and requires that no write is pending.
  void StartLingeringClose() {
    is_lingering_ = true;
    Error ignored;
    socket().cancel(ignored);
    socket().shutdown(tcp::socket::shutdown_send, ignored);
    discard_buffer_ = std::make_unique_for_overwrite<char[]>(kDiscardBufferBytes);
    DiscardInput();
  }

 private:
  static constexpr size_t kDiscardBufferBytes = size_t{16} << 10;
  // Longer timeouts are clamped to this one, so that the deadline doesn't overflow.
  static constexpr absl::Duration kMaxTimeout = absl::Hours(10'000);

  virtual tcp::socket& socket() = 0;
  virtual bool HasRequestInFlight() = 0;
  virtual void OnDeadline() = 0;  // A lingering close doesn't call OnDeadline.
  virtual void OnClose() {}

  void ArmTimer() {
    timer_.expires_at(timer_expiry_ = deadline_);
    timer_.async_wait([self = shared_from_this()](const Error& timer_error) {
      if (timer_error || self->is_closed_) return;
      self->timer_expiry_ = SteadyClock::time_point::max();
      if (SteadyClock::now() < self->deadline_) return self->ArmTimer();
      self->is_lingering_ ? self->Close() : self->OnDeadline();
    });
  }

  void DiscardInput() {
    socket().async_read_some(asio::buffer(discard_buffer_.get(), kDiscardBufferBytes),
                             [self = shared_from_this()](const Error& error, size_t /*size*/) {
                               error ? self->Close() : self->DiscardInput();
                             });
  }

  CloseCallback close_callback_;
  asio::steady_timer timer_;
  SteadyClock::time_point deadline_;
  SteadyClock::time_point timer_expiry_ = SteadyClock::time_point::max();
  std::unique_ptr<char[]> discard_buffer_;
  bool is_draining_ = false;
  bool is_lingering_ = false;
  bool is_closed_ = false;
};

}  // namespace trimtab::internal

#endif  // TRIMTAB_SERVER_CLIENT_CONNECTION_H_
