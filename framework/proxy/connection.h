// One side of a proxied connection: a socket with at most one pending read and one pending write.

#ifndef TRIMTAB_PROXY_CONNECTION_H_
#define TRIMTAB_PROXY_CONNECTION_H_

#include <linux/sockios.h>

#include <array>
#include <boost/asio/write.hpp>

#include "forwarding.h"
#include "framework/server/acceptor.h"

namespace trimtab::proxy_internal {

namespace asio = boost::asio;
using asio::ip::tcp;
using internal::Error;

// Each operation calls `on_complete` when it finishes, and stores its result in the connection's
// state. `on_complete` must keep the connection alive.
class Connection {
 public:
  explicit Connection(asio::io_context& io) : socket_(io) {}

  tcp::socket& socket() { return socket_; }
  MessageReader& reader() { return reader_; }

  bool is_connecting() const { return state_.is_connecting; }
  bool is_writing() const { return state_.is_writing; }
  bool is_open() const { return socket_.is_open() && !state_.is_connecting; }
  bool is_read_closed() const { return state_.is_read_closed; }  // True after EOF or a read error.
  bool has_write_failed() const { return state_.has_write_failed; }
  const Error& error() const { return state_.error; }

  void Attach(tcp::socket socket) {
    Close();
    socket_ = std::move(socket);
  }

  // Releases the socket to the caller. Requires that no operation is pending.
  tcp::socket Detach() { return std::move(socket_); }

  template <class Callback>
  void Connect(const tcp::endpoint& endpoint, const Callback& on_complete) {
    Close();
    state_.is_connecting = true;
    socket_.async_connect(endpoint,
                          [this, on_complete, generation = generation_](const Error& error) {
                            if (generation != generation_) return;
                            state_.is_connecting = false;
                            state_.error = error;
                            state_.is_read_closed = state_.has_write_failed = error.failed();
                            if (!error) internal::ConfigureSocket(socket_);
                            on_complete();
                          });
  }

  // Reads into the buffer of reader(). Does nothing if a read is pending, the read side is closed
  // or the buffer is full.
  template <class Callback>
  void Read(const Callback& on_complete) {
    if (state_.is_reading || state_.is_read_closed) return;
    const std::span<char> buffer = reader_.PrepareBuffer();
    if (buffer.empty()) return;
    state_.is_reading = true;
    socket_.async_read_some(
        asio::buffer(buffer.data(), buffer.size()),
        [this, on_complete, generation = generation_](const Error& error, size_t size) {
          if (generation != generation_) return;
          state_.is_reading = false;
          state_.is_read_closed = error.failed();
          RecordError(error);
          reader_.Commit(size);
          on_complete();
        });
  }

  // Writes `chunk`. If the write completes synchronously, as it usually does, `on_complete` is not
  // called. `chunk.body` must stay valid until the write completes.
  template <class Callback>
  void Write(OutputChunk chunk, const Callback& on_complete) {
    if (state_.has_write_failed || chunk.size() == 0) return;
    outgoing_chunk_ = std::move(chunk);
    std::array<asio::const_buffer, 3> buffers = {
        asio::buffer(outgoing_chunk_.prefix),
        asio::buffer(outgoing_chunk_.body.data(), outgoing_chunk_.body.size()),
        asio::buffer(outgoing_chunk_.suffix)};
    Error error;
    if (!socket_.non_blocking()) socket_.non_blocking(true, error);
    size_t sent_bytes = socket_.write_some(buffers, error);
    RecordWriteResult(error == asio::error::would_block ? Error() : error, sent_bytes);
    if (state_.has_write_failed || sent_bytes == outgoing_chunk_.size()) return;
    for (asio::const_buffer& buffer : buffers) {
      const size_t size = buffer.size();
      buffer += sent_bytes;
      sent_bytes -= std::min(sent_bytes, size);
    }
    state_.is_writing = true;
    asio::async_write(
        socket_, buffers,
        [this, on_complete, generation = generation_](const Error& error, size_t size) {
          if (generation != generation_) return;
          state_.is_writing = false;
          RecordWriteResult(error, size);
          on_complete();
        });
  }

  // Returns whether the peer closed before receiving any written byte: its FIN acknowledged none of
  // them. A reset is inconclusive, because a peer may send one after processing the request.
  bool IsRequestUndelivered() {
    int unacknowledged_bytes = 0;
    return state_.written_bytes == 0 ||
           ((error() == asio::error::eof || error() == asio::error::broken_pipe) &&
            ioctl(socket_.native_handle(), SIOCOUTQ, &unacknowledged_bytes) == 0 &&
            std::cmp_greater_equal(unacknowledged_bytes, state_.written_bytes));
  }

  void ShutdownWrite() {
    Error ignored;
    socket_.shutdown(tcp::socket::shutdown_send, ignored);
  }

  // Closes the socket. Pending operations do not call their callbacks.
  void Close() {
    Error ignored;
    socket_.close(ignored);
    reader_.Discard();
    state_ = {};
    ++generation_;
  }

 private:
  struct State {
    bool is_connecting = false;
    bool is_reading = false;
    bool is_writing = false;
    bool is_read_closed = false;
    bool has_write_failed = false;
    uint64_t written_bytes = 0;
    Error error;  // The first error of any operation.
  };

  void RecordError(const Error& error) {
    if (!state_.error) state_.error = error;
  }

  void RecordWriteResult(const Error& error, size_t size) {
    state_.written_bytes += size;
    state_.has_write_failed = error.failed();
    RecordError(error);
  }

  tcp::socket socket_;
  MessageReader reader_;
  OutputChunk outgoing_chunk_;
  State state_;
  uint64_t generation_ = 0;  // Incremented by Close, so that stale completions are ignored.
};

}  // namespace trimtab::proxy_internal

#endif  // TRIMTAB_PROXY_CONNECTION_H_
