// Incremental parsers that split a list or watch response into objects, for any chunk boundaries.
//
// The API server wraps a protobuf object or list in an envelope: a 4-byte magic prefix followed by
// a runtime.Unknown message, which holds the apiVersion, the kind and the encoded object or list.

#ifndef TRIMTAB_WIRE_FRAMING_H_
#define TRIMTAB_WIRE_FRAMING_H_

#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "json_scan.h"
#include "trimtab/api/meta_v1.h"

namespace trimtab::internal {

// The size limit of one object, far above the 3 MiB that a server accepts for one object.
inline constexpr size_t kMaxObjectBytes = size_t{64} << 20;

// Passes a stream's chunks to a parser, and buffers only the trailing incomplete frame.
class FrameBuffer {
 public:
  // Calls `consume` with the buffered bytes followed by `data`. `consume` removes the bytes that it
  // has parsed from the front of its argument.
  absl::Status Feed(std::string_view data,
                    absl::FunctionRef<absl::Status(std::string_view&)> consume);

 private:
  std::string incomplete_frame_;
};

// Splits a list response into its encoded items and its metadata.
class ListReader {
 public:
  using OnItem = absl::FunctionRef<absl::Status(std::string_view bytes)>;

  explicit ListReader(Encoding encoding) : encoding_(encoding) {}

  // Prepares for a protobuf list of `size` bytes whose envelope has already been removed.
  void StartInsideEnvelope(size_t size) {
    state_ = ParserState::kItems;
    remaining_list_bytes_ = size;
  }

  absl::Status Feed(std::string_view data, OnItem on_item);

  // Returns the list's metadata. Fails if the list is truncated.
  absl::StatusOr<meta::v1::ListMeta> Finish();

  // Returns false for JSON that has neither `items` nor a `kind` that ends in "List".
  bool is_list() const { return is_list_ || encoding_ == Encoding::kProtobuf; }

 private:
  enum class ParserState : uint8_t {
    kStart,     // Expects the opening brace (JSON) or the envelope's magic prefix (protobuf).
    kTopLevel,  // Expects a member name of the list (JSON) or a field of the envelope (protobuf).
    kValue,     // Expects the value of the member `member_name_` (JSON only).
    kItems,     // Reads the `items` array (JSON) or the fields of the list message (protobuf).
    kEnd,       // The list is complete.
  };

  absl::Status ConsumeProtobuf(std::string_view& data, OnItem on_item);
  absl::Status ConsumeJson(std::string_view& data, OnItem on_item);

  Encoding encoding_;
  FrameBuffer buffer_;
  ParserState state_ = ParserState::kStart;
  meta::v1::ListMeta metadata_;
  uint64_t remaining_list_bytes_ = 0;
  JsonValueScanner scanner_;
  std::string member_name_;
  bool is_list_ = false;
};

// Splits a watch response into events, each with a type and an encoded object.
class WatchReader {
 public:
  using OnEvent = absl::FunctionRef<absl::Status(std::string_view type, std::string_view bytes)>;

  explicit WatchReader(Encoding encoding) : encoding_(encoding) {}

  absl::Status Feed(std::string_view data, OnEvent on_event);

 private:
  static absl::Status ConsumeProtobuf(std::string_view& data, OnEvent on_event);
  absl::Status ConsumeJson(std::string_view& data, OnEvent on_event);

  Encoding encoding_;
  FrameBuffer buffer_;
  size_t searched_bytes_ = 0;  // Bytes already searched for a newline.
};

}  // namespace trimtab::internal

#endif  // TRIMTAB_WIRE_FRAMING_H_
