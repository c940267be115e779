#ifndef TRIMTAB_API_CODEC_LIST_SIZE_LIMIT_H_
#define TRIMTAB_API_CODEC_LIST_SIZE_LIMIT_H_

#include <cstddef>

#include "decode_error.h"
#include "trimtab/api/text.h"

namespace trimtab::codec_internal {

// Limits the memory of the lists that one decode allocates. An empty element is 2 or 3 bytes of
// input, but can be hundreds of bytes in memory.
class ListSizeLimit {
 public:
  // Adds `bytes` to the total. Sets `error` and returns false if the total exceeds the limit.
  bool AddBytes(size_t bytes, DecodeError& error) {
    constexpr size_t kMaxMebibytes = 256;
    total_bytes_ += bytes;
    return total_bytes_ <= (kMaxMebibytes << 20) ||
           error.Set(StrCat("decoded lists are larger than the limit of ", kMaxMebibytes, " MiB"));
  }

 private:
  size_t total_bytes_ = 0;
};

}  // namespace trimtab::codec_internal

#endif  // TRIMTAB_API_CODEC_LIST_SIZE_LIMIT_H_
