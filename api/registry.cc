#include "trimtab/api/registry.h"

#include "trimtab/api/codec.h"
#include "trimtab/api/text.h"

namespace trimtab {

const TypeInfo* FindBuiltinKind(std::string_view api_version, std::string_view kind) {
  for (const TypeInfo* type : BuiltinKinds()) {
    if (type->kind->kind == kind &&
        FormatApiVersion(type->kind->group, type->kind->version) == api_version) {
      return type;
    }
  }
  return nullptr;
}

absl::Status Decode(const TypeInfo& type, std::string_view bytes, Encoding encoding, void* value) {
  return encoding == Encoding::kJson ? DecodeJson(type, bytes, value)
                                     : DecodeProtobuf(type, bytes, value);
}

absl::StatusOr<std::string> TranscodeToJson(std::string_view api_version, std::string_view kind,
                                            std::string_view bytes, Encoding encoding) {
  if (encoding == Encoding::kJson) return std::string(bytes);
  const TypeInfo* type = FindBuiltinKind(api_version, kind);
  if (type == nullptr) {
    return absl::InvalidArgumentError(StrCat(api_version, " ", kind, " is not a built-in kind"));
  }
  const AnyValue value = MakeAnyValue(*type);
  TRIMTAB_RETURN_IF_ERROR(DecodeProtobuf(*type, bytes, value.get()));
  return EncodeJson(*type, value.get());
}

}  // namespace trimtab
