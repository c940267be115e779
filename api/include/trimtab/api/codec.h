// JSON, YAML and protobuf for every generated type and for Object.
//
//   absl::StatusOr<Deployment> web = FromYaml<Deployment>(text);
//   std::string json = ToJson(*web);
//
// A decoding error names the field: "spec.replicas: expected an integer, got a string".

#ifndef TRIMTAB_API_CODEC_H_
#define TRIMTAB_API_CODEC_H_

#include <iosfwd>
#include <optional>
#include <string>
#include <string_view>

#include "trimtab/api/model.h"
#include "trimtab/api/status.h"
#include "trimtab/api/yaml.h"

namespace trimtab {

// Options of EncodeJson.
struct JsonStyle {
  bool for_apply = false;  // Omit zero values, so that an apply doesn't own those fields.
};

// Type-erased codecs: `value` points to an object that `type` describes. Decoders require a
// default-constructed `value`. Encoders omit unknown fields that were decoded from the other
// encoding; see FindUnknownField.
std::string EncodeJson(const TypeInfo& type, const void* value, JsonStyle style = {});
absl::Status DecodeJson(const TypeInfo& type, std::string_view text, void* value);
std::string EncodeProtobuf(const TypeInfo& type, const void* value);
absl::Status DecodeProtobuf(const TypeInfo& type, std::string_view message, void* value);

// Returns the path of the first unknown field that was decoded from `encoding`. Such a field cannot
// be written in the other encoding.
std::optional<std::string> FindUnknownField(const TypeInfo& type, const void* value,
                                            Encoding encoding);

// Returns InvalidArgument, with the field's path, if EncodeJson would drop an unknown protobuf
// field of `value`. Ignores managedFields, and fields with a zero value, which the API server sends
// for unset fields.
absl::Status CheckJsonIsLossless(const TypeInfo& type, const void* value);

// Like CheckJsonIsLossless, for the body of a write to `subresource` (empty for the main resource).
// Also skips the part that the API server ignores in that write: the status, or the spec in a
// status write.
absl::Status CheckJsonWriteIsLossless(const TypeInfo& type, const void* value,
                                      std::string_view subresource);

// Returns the body of a server-side apply: calls CheckJsonWriteIsLossless, then EncodeJson with
// `for_apply`.
absl::StatusOr<std::string> EncodeApplyJson(const TypeInfo& type, const void* value,
                                            std::string_view subresource = "");

// Returns "GROUP/VERSION", such as "apps/v1", or only `version` for the core group.
std::string FormatApiVersion(std::string_view group, std::string_view version);

// Kubernetes' protobuf envelope (runtime.Unknown), which adds the apiVersion and kind to a message.
// The views of a parsed Envelope point into `bytes`.
struct Envelope {
  static constexpr std::string_view kMagic{"k8s\0", 4};

  static absl::StatusOr<Envelope> Parse(std::string_view bytes);
  std::string Serialize() const;

  std::string_view api_version{};
  std::string_view kind{};
  std::string_view message{};
};

// Encodes `value` as protobuf in an Envelope. `type` must be a built-in kind.
std::string EncodeEnveloped(const TypeInfo& type, const void* value);
// Decodes the output of EncodeEnveloped. Fails if the envelope's kind is not that of `type`.
absl::Status DecodeEnveloped(const TypeInfo& type, std::string_view bytes, void* value);

template <Described T>
std::string ToJson(const T& value) {
  return EncodeJson(T::kType, &value);
}

// Converts `value` to a Json tree. Fails if one of its strings isn't UTF-8.
template <Described T>
absl::StatusOr<Json> ToJsonValue(const T& value) {
  return Json::Parse(ToJson(value));
}

template <Described T>
absl::StatusOr<std::string> ToYaml(const T& value) {
  TRIMTAB_ASSIGN_OR_RETURN(const Json json, ToJsonValue(value));
  return DumpYaml(json);
}

template <Described T>
  requires(T::kKind.protobuf)
std::string ToProtobuf(const T& value) {
  return EncodeEnveloped(T::kType, &value);
}

template <Described T>
absl::StatusOr<T> FromJson(std::string_view text) {
  T value;
  TRIMTAB_RETURN_IF_ERROR(DecodeJson(T::kType, text, &value));
  return value;
}

template <Described T>
absl::StatusOr<T> FromYaml(std::string_view text) {
  TRIMTAB_ASSIGN_OR_RETURN(const Json json, ParseYaml(text));
  return FromJson<T>(json.Dump());
}

template <Described T>
  requires(T::kKind.protobuf)
absl::StatusOr<T> FromProtobuf(std::string_view bytes) {
  T value;
  TRIMTAB_RETURN_IF_ERROR(DecodeEnveloped(T::kType, bytes, &value));
  return value;
}

// Converts between two types with the same JSON schema, such as a CRD's copy of
// ResourceRequirements and the built-in one, or a typed kind and Object. Fails if
// CheckJsonIsLossless does.
template <Described To, Described From>
absl::StatusOr<To> Convert(const From& value) {
  TRIMTAB_RETURN_IF_ERROR(CheckJsonIsLossless(From::kType, &value));
  return FromJson<To>(ToJson(value));
}

}  // namespace trimtab

#endif  // TRIMTAB_API_CODEC_H_
