// The member types of generated structs, and the reflection tables that describe them to the
// codecs.

#ifndef TRIMTAB_API_MODEL_H_
#define TRIMTAB_API_MODEL_H_

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "trimtab/api/box.h"
#include "trimtab/api/int_or_string.h"
#include "trimtab/api/json.h"
#include "trimtab/api/quantity.h"
#include "trimtab/api/time.h"

namespace trimtab {

template <class T>
using Map = std::map<std::string, T>;

// The wire formats of the Kubernetes API.
enum class Encoding : uint8_t { kJson, kProtobuf };

// The decoded fields for which a struct has no member. They are re-encoded only in their original
// encoding, so an update preserves the fields that a newer server or schema added.
class UnknownFields {
 public:
  UnknownFields() = default;
  UnknownFields(const UnknownFields& other);
  UnknownFields(UnknownFields&& other) noexcept : data_(std::exchange(other.data_, nullptr)) {}
  UnknownFields& operator=(UnknownFields other) noexcept {
    std::swap(data_, other.data_);
    return *this;
  }
  ~UnknownFields() {
    if (data_ != nullptr) Free();
  }

  bool empty() const { return data_ == nullptr; }

  // Returns comma-terminated JSON members, or protobuf fields. Empty if the fields were decoded
  // from the other encoding.
  std::string_view bytes(Encoding encoding) const;
  void Append(Encoding encoding, std::string_view bytes);

  bool operator==(const UnknownFields& other) const;

 private:
  void Free();

  std::string* data_ = nullptr;  // Owned. The first byte is the encoding.
};

// The compile-time description of a kind and its API resource.
struct KindInfo {
  std::string_view group{};
  std::string_view version{};
  std::string_view kind{};
  std::string_view plural{};  // Empty for a kind with no endpoint of its own, such as Scale.
  bool namespaced = false;
  bool status_subresource = false;
  bool protobuf = false;       // Whether the API server serves the kind in protobuf.
  bool metadata_only = false;  // True for Metadata<T>.
};

// The category of a C++ type, which selects how the codecs read and write it.
enum class Shape : uint8_t {
  kBool,
  kInt32,
  kInt64,
  kDouble,
  kString,
  kBytes,  // A std::string, in base64 in JSON.
  kQuantity,
  kIntOrString,
  kTime,
  kMicroTime,
  kJson,
  kJsonText,  // A std::string of unparsed JSON, for large values that are rarely read.
  kOptional,  // A std::optional or a Box.
  kList,
  kMap,
  kStruct,
};

// Whether the JSON encoder writes a member whose value is empty.
enum class Presence : uint8_t {
  kOmitEmpty,
  kConventional,  // Written except in an apply, like a Go field without omitempty.
  kRequired,      // Always written: the schema requires it.
  // An empty value is written only if the decoded input had it, and in the same form, because
  // custom resources distinguish null, [] and {} from an absent field.
  kAsRead,
};

struct TypeInfo;

// Describes one member of a struct.
struct FieldInfo {
  std::string_view name;  // The JSON name.
  const TypeInfo* type;
  uint32_t offset;  // The member's byte offset in its struct.
  Presence presence = Presence::kOmitEmpty;
  // The protobuf field number, padded with zeros. For a field of a struct that JSON inlines and
  // protobuf nests, the field numbers of the enclosing messages come first.
  std::array<uint8_t, 4> numbers{};
};

// Describes a C++ type, so that the codecs can access a value of it through a void pointer.
struct TypeInfo {
  using Visitor = absl::FunctionRef<void(std::string_view key, const void* element)>;
  static constexpr uint32_t kNone = UINT32_MAX;  // The offset of a member that the struct lacks.

  Shape shape{};
  // True for a list that protobuf wraps in a message, and for a union struct that JSON encodes as
  // one of its fields.
  bool has_custom_encoding = false;

  // These members describe a container. Maps have `for_each`; the other containers store contiguous
  // elements at `data`.
  const TypeInfo* element = nullptr;
  size_t element_size = 0;
  size_t (*size)(const void* container) = nullptr;
  const void* (*data)(const void* container) = nullptr;
  void (*for_each)(const void* container, Visitor visit) = nullptr;
  void* (*add)(void* container, std::string_view key) = nullptr;
  void (*reserve)(void* list, size_t size) = nullptr;

  // These members describe a struct.
  std::span<const FieldInfo> fields{};     // Sorted by protobuf field number.
  uint32_t unknown_fields_offset = kNone;  // Offset of the UnknownFields member.
  uint32_t extra_fields_offset = kNone;    // Offset of a Json map of undeclared members.
  const KindInfo* kind = nullptr;
  void* (*clone)(const void* value_or_null) = nullptr;
  void (*destroy)(void* value) = nullptr;

  // Returns the field with the JSON name `name`, or null.
  const FieldInfo* FindField(std::string_view name) const;
};

// A struct that the codecs can read and write.
template <class T>
concept Described = requires {
  { &T::kType } -> std::same_as<const TypeInfo*>;
};

// Compares two values that `type` describes, including their unknown fields.
bool Equal(const TypeInfo& type, const void* left, const void* right);

// Returns whether `value` equals a default-constructed one.
bool IsEmpty(const TypeInfo& type, const void* value);

template <Described T>
bool operator==(const T& left, const T& right) {
  return Equal(T::kType, &left, &right);
}

std::ostream& PrintJson(std::ostream& out, const TypeInfo& type, const void* value);

template <Described T>
std::ostream& operator<<(std::ostream& out, const T& value) {
  return PrintJson(out, T::kType, &value);
}

}  // namespace trimtab

#endif  // TRIMTAB_API_MODEL_H_
