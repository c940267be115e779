#include "trimtab/client/inflater.h"

#include <zlib.h>

#include <array>

#include "trimtab/api/status.h"

namespace trimtab {

struct Inflater::Stream : z_stream {};

Inflater::Inflater() : stream_(std::make_unique<Stream>()) {
  constexpr int kGzipFormatFlag = 16;
  inflateInit2(stream_.get(), kGzipFormatFlag + MAX_WBITS);
}

Inflater::~Inflater() { inflateEnd(stream_.get()); }

absl::Status Inflater::Feed(std::string_view data,
                            absl::FunctionRef<absl::Status(std::string_view)> consume) {
  z_stream& stream = *stream_;
  stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(data.data()));
  stream.avail_in = data.size();
  std::array<char, size_t{32} << 10> block;
  do {
    stream.next_out = reinterpret_cast<Bytef*>(block.data());
    stream.avail_out = block.size();
    const int result = inflate(&stream, Z_NO_FLUSH);
    if (result == Z_BUF_ERROR) break;  // zlib needs more input.
    if (result != Z_OK && result != Z_STREAM_END)
      return absl::UnavailableError("the response is not valid gzip");
    is_finished_ = result == Z_STREAM_END;
    TRIMTAB_RETURN_IF_ERROR(consume({block.data(), block.size() - stream.avail_out}));
    if (is_finished_) inflateReset(&stream);
  } while (stream.avail_in > 0 || stream.avail_out == 0);
  return absl::OkStatus();
}

}  // namespace trimtab
