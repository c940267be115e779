#include "framing.h"

#include "metadata_wire.h"
#include "trimtab/api/codec.h"
#include "trimtab/api/text.h"

namespace trimtab::internal {
namespace {

// Protobuf field numbers of the envelope (runtime.Unknown), a list and a WatchEvent.
constexpr uint32_t kEnvelopeMessage = 2;
constexpr uint32_t kListItems = 2;
constexpr uint32_t kWatchEventType = 1;
constexpr uint32_t kWatchEventObject = 2;

// A protobuf tag is the field number followed by three bits for the wire type.
constexpr int kWireTypeBitCount = 3;
constexpr uint64_t kWireTypeMask = (1U << kWireTypeBitCount) - 1;
constexpr auto kLengthDelimitedWireType =
    static_cast<uint64_t>(protozero::pbf_wire_type::length_delimited);

absl::Status MakeMalformedError(std::string_view expected_type) {
  return absl::UnavailableError(StrCat("the response is not a Kubernetes ", expected_type));
}

absl::Status MakeTooLargeError() {
  return absl::UnavailableError(
      StrCat("an object is larger than the limit of ", kMaxObjectBytes >> 20, " MiB"));
}

// Removes a varint from the front of `data` and returns it. Returns nullopt if it is incomplete.
std::optional<uint64_t> ConsumeVarint(std::string_view& data) {
  const char* cursor = data.data();
  try {
    const uint64_t value = protozero::decode_varint(&cursor, data.end());
    data = {cursor, data.end()};
    return value;
  } catch (const protozero::end_of_buffer_exception&) {
    return std::nullopt;
  }
}

}  // namespace

absl::Status FrameBuffer::Feed(std::string_view data,
                               absl::FunctionRef<absl::Status(std::string_view&)> consume) try {
  if (!incomplete_frame_.empty()) data = incomplete_frame_.append(data);
  const bool is_buffered = !incomplete_frame_.empty();
  TRIMTAB_RETURN_IF_ERROR(consume(data));
  if (data.size() > kMaxObjectBytes) return MakeTooLargeError();
  if (is_buffered) {
    incomplete_frame_.erase(0, incomplete_frame_.size() - data.size());
  } else {
    incomplete_frame_ = data;
  }
  return absl::OkStatus();
} catch (const protozero::exception&) {
  return MakeMalformedError("protobuf message");
}

absl::Status ListReader::Feed(std::string_view data, OnItem on_item) {
  return buffer_.Feed(data, [&](std::string_view& remaining_data) {
    return encoding_ == Encoding::kJson ? ConsumeJson(remaining_data, on_item)
                                        : ConsumeProtobuf(remaining_data, on_item);
  });
}

absl::StatusOr<meta::v1::ListMeta> ListReader::Finish() {
  if (state_ != ParserState::kEnd) return absl::UnavailableError("the list response is truncated");
  return std::move(metadata_);
}

// Descends into the envelope's message without buffering it, and then consumes one field of the
// list at a time.
absl::Status ListReader::ConsumeProtobuf(std::string_view& data, OnItem on_item) {
  if (state_ == ParserState::kStart) {
    if (data.size() < Envelope::kMagic.size()) return absl::OkStatus();
    if (!data.starts_with(Envelope::kMagic)) return MakeMalformedError("list");
    data.remove_prefix(Envelope::kMagic.size());
    state_ = ParserState::kTopLevel;
  }
  while (state_ != ParserState::kEnd) {
    std::string_view remaining_data = data;
    const std::optional<uint64_t> tag = ConsumeVarint(remaining_data);
    const std::optional<uint64_t> size = tag ? ConsumeVarint(remaining_data) : std::nullopt;
    if (!tag || !size) return absl::OkStatus();
    if ((*tag & kWireTypeMask) != kLengthDelimitedWireType) return MakeMalformedError("list");
    const uint64_t field_number = *tag >> kWireTypeBitCount;
    if (state_ == ParserState::kTopLevel && field_number == kEnvelopeMessage) {
      state_ = ParserState::kItems;
      remaining_list_bytes_ = *size;
      data = remaining_data;
      continue;
    }
    if (*size > kMaxObjectBytes) return MakeTooLargeError();
    if (remaining_data.size() < *size) return absl::OkStatus();
    const std::string_view field = remaining_data.substr(0, *size);
    const size_t consumed_bytes = field.end() - data.begin();
    data.remove_prefix(consumed_bytes);
    if (state_ != ParserState::kItems) continue;
    if (consumed_bytes > remaining_list_bytes_) return MakeMalformedError("list");
    if (field_number == wire_internal::kMetadata) {
      TRIMTAB_RETURN_IF_ERROR(DecodeProtobuf(meta::v1::ListMeta::kType, field, &metadata_));
    } else if (field_number == kListItems) {
      TRIMTAB_RETURN_IF_ERROR(on_item(field));
    }
    remaining_list_bytes_ -= consumed_bytes;
    if (remaining_list_bytes_ == 0) state_ = ParserState::kEnd;
  }
  data = {};
  return absl::OkStatus();
}

absl::Status ListReader::ConsumeJson(std::string_view& data, OnItem on_item) {
  const auto try_transition = [&](char bracket, ParserState from, ParserState to) {
    if (state_ != from || data[0] != bracket) return false;
    data.remove_prefix(1);
    state_ = to;
    return true;
  };
  for (SkipJsonSeparators(data); !data.empty(); SkipJsonSeparators(data)) {
    if (try_transition('{', ParserState::kStart, ParserState::kTopLevel) ||
        try_transition('}', ParserState::kTopLevel, ParserState::kEnd) ||
        (member_name_ == "\"items\"" &&
         try_transition('[', ParserState::kValue, ParserState::kItems)) ||
        try_transition(']', ParserState::kItems, ParserState::kTopLevel)) {
      continue;
    }
    if (state_ == ParserState::kStart || state_ == ParserState::kEnd)
      return MakeMalformedError("list");
    const std::optional<size_t> size = scanner_.Scan(data);
    if (!size) break;
    const std::string_view value = data.substr(0, *size);
    data.remove_prefix(*size);
    if (state_ == ParserState::kItems) {
      TRIMTAB_RETURN_IF_ERROR(on_item(value));
    } else if (state_ == ParserState::kTopLevel) {
      member_name_ = value;
      if (value == "\"items\"") is_list_ = true;
      state_ = ParserState::kValue;
    } else {
      if (member_name_ == "\"kind\"" && value.ends_with("List\"")) is_list_ = true;
      if (member_name_ == "\"metadata\"") {
        TRIMTAB_RETURN_IF_ERROR(DecodeJson(meta::v1::ListMeta::kType, value, &metadata_));
      }
      state_ = ParserState::kTopLevel;
    }
  }
  return absl::OkStatus();
}

absl::Status WatchReader::Feed(std::string_view data, OnEvent on_event) {
  return buffer_.Feed(data, [&](std::string_view& remaining_data) {
    return encoding_ == Encoding::kJson ? ConsumeJson(remaining_data, on_event)
                                        : ConsumeProtobuf(remaining_data, on_event);
  });
}

// Each WatchEvent is prefixed with its size, as a 32-bit big-endian integer.
absl::Status WatchReader::ConsumeProtobuf(std::string_view& data, OnEvent on_event) {
  constexpr size_t kLengthPrefixBytes = 4;
  while (data.size() >= kLengthPrefixBytes) {
    size_t size = 0;
    for (const char byte : data.substr(0, kLengthPrefixBytes))
      size = size << 8 | static_cast<uint8_t>(byte);
    if (size > kMaxObjectBytes) return MakeTooLargeError();
    if (data.size() < kLengthPrefixBytes + size) break;
    const std::string_view event = data.substr(kLengthPrefixBytes, size);
    data.remove_prefix(kLengthPrefixBytes + size);
    const absl::StatusOr<Envelope> object = Envelope::Parse(wire_internal::GetBytesField(
        wire_internal::GetBytesField(event, kWatchEventObject), wire_internal::kRawBytes));
    if (!object.ok()) return MakeMalformedError("watch");
    TRIMTAB_RETURN_IF_ERROR(
        on_event(wire_internal::GetBytesField(event, kWatchEventType), object->message));
  }
  return absl::OkStatus();
}

// In JSON, each watch event is one line.
absl::Status WatchReader::ConsumeJson(std::string_view& data, OnEvent on_event) {
  while (true) {
    const size_t end = data.find('\n', searched_bytes_);
    searched_bytes_ = end == std::string_view::npos ? data.size() : 0;
    if (end == std::string_view::npos) return absl::OkStatus();
    const std::string_view line = data.substr(0, end);
    data.remove_prefix(end + 1);
    if (line.empty()) continue;
    const std::optional<JsonMember> type = FindJsonMember(line, "type");
    if (!type || !type->value.starts_with('"')) return MakeMalformedError("watch");
    // Fast path: the API server writes "object" as the last member, directly after "type", so its
    // value is the rest of the line and needs no scan.
    constexpr std::string_view kObjectPrefix = R"(,"object":)";
    std::string_view object(type->value.end(), line.end());
    object = object.starts_with(kObjectPrefix) && object.ends_with("}}")
                 ? object.substr(kObjectPrefix.size(), object.size() - kObjectPrefix.size() - 1)
                 : FindJsonMember(line, "object").value_or(JsonMember()).value;
    if (object.empty()) return MakeMalformedError("watch");
    TRIMTAB_RETURN_IF_ERROR(on_event(type->value.substr(1, type->value.size() - 2), object));
  }
}

}  // namespace trimtab::internal
