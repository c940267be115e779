// Looks up built-in kinds by name, for code that knows an object's kind only at run time.

#ifndef TRIMTAB_API_REGISTRY_H_
#define TRIMTAB_API_REGISTRY_H_

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "trimtab/api/builtin_version.h"
#include "trimtab/api/model.h"

namespace trimtab {

// Returns the types of all built-in kinds.
std::span<const TypeInfo* const> BuiltinKinds();

// Returns null if the kind isn't built in.
const TypeInfo* FindBuiltinKind(std::string_view api_version, std::string_view kind);

// Owns a type-erased value that a TypeInfo describes.
using AnyValue = std::unique_ptr<void, void (*)(void*)>;
// Returns a default-constructed value of `type`.
inline AnyValue MakeAnyValue(const TypeInfo& type) { return {type.clone(nullptr), type.destroy}; }

// An object in the API server's encoding.
struct RawObject {
  std::string bytes{};  // JSON text, or a protobuf message without its envelope.
  Encoding encoding = Encoding::kJson;
};

// Calls DecodeJson or DecodeProtobuf, according to `encoding`.
absl::Status Decode(const TypeInfo& type, std::string_view bytes, Encoding encoding, void* value);

template <Described T>
absl::StatusOr<T> Decode(const RawObject& raw) {
  T value;
  if (absl::Status status = Decode(T::kType, raw.bytes, raw.encoding, &value); !status.ok()) {
    return status;
  }
  return value;
}

// Returns the encoded object `bytes` as JSON. Protobuf input requires a built-in kind.
absl::StatusOr<std::string> TranscodeToJson(std::string_view api_version, std::string_view kind,
                                            std::string_view bytes, Encoding encoding);

}  // namespace trimtab

#endif  // TRIMTAB_API_REGISTRY_H_
