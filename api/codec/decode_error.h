#ifndef TRIMTAB_API_CODEC_DECODE_ERROR_H_
#define TRIMTAB_API_CODEC_DECODE_ERROR_H_

#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "reflection.h"
#include "trimtab/api/text.h"

namespace trimtab::codec_internal {

// A decoding error and its field path. The path is built while the decoder's calls return, so a
// successful decode has no overhead. Set, PrependField and PrependIndex always return false, so
// that a decoder can fail with `return error_.Set(...)`.
class DecodeError {
 public:
  bool Set(std::string_view message) {
    message_ = message;
    return false;
  }
  bool PrependField(std::string_view name) {
    path_ = StrCat(".", name, path_);
    return false;
  }
  bool PrependIndex(size_t index) {
    path_ = StrCat("[", index, "]", path_);
    return false;
  }

  template <class T>
  // Moves `parse_result` to `value` and returns true, or records its error and returns false.
  bool Assign(absl::StatusOr<T> parse_result, void* value) {
    if (!parse_result.ok()) return Set(ToStdStringView(parse_result.status().message()));
    As<T>(value) = *std::move(parse_result);
    return true;
  }

  absl::Status status() const {
    return absl::InvalidArgumentError(path_.empty() ? message_
                                                    : StrCat(path_.substr(1), ": ", message_));
  }

 private:
  std::string message_;
  std::string path_;
};

}  // namespace trimtab::codec_internal

#endif  // TRIMTAB_API_CODEC_DECODE_ERROR_H_
