#include "sync/secret_redactor.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "trimtab/api/codec.h"
#include "trimtab/api/text.h"
#include "trimtab/client/errors.h"

namespace trimtab::runtime_internal {
namespace {

constexpr char kPlaceholder[] = "(secret)";

constexpr int kHttpNotFound = 404;
constexpr int kHttpConflict = 409;

// Shorter values are not redacted, since they occur by chance in unrelated text.
constexpr size_t kMinValueBytes = 3;
// The minimum length at which one line of a multi-line value is redacted on its own.
constexpr size_t kMinLineBytes = 8;

// The values of these keys are redacted only in errors, because they are often common words.
constexpr std::array<std::string_view, 9> kIdentifierKeys = {
    "database", "dbname", "host", "namespace", "port", "provider", "type", "user", "username"};

bool IsSecretResource(const Resource& resource) {
  return resource.kind == "Secret" && resource.group.empty();
}

// Returns the Secret, or the part of a Secret, that a request body holds.
Json ParseRequestBody(std::string_view body) {
  if (const absl::StatusOr<Envelope> envelope = Envelope::Parse(body); envelope.ok()) {
    return Json::Parse(
               TranscodeToJson("v1", "Secret", envelope->message, Encoding::kProtobuf).value_or(""))
        .value_or(Json());
  }
  Json secret = Json::Parse(body).value_or(Json());
  // A JSON Patch is an array of operations.
  for (const Json::Array operations = secret.AsArray(); const Json& operation : operations) {
    Json* target = &secret;
    for (const absl::string_view name :
         absl::StrSplit(operation["path"].AsString(), '/', absl::SkipEmpty())) {
      target = &target->Mutable(ToStdStringView(name));
    }
    *target = operation["value"];
  }
  return secret;
}

std::string SummarizeRejection(const meta::v1::Status& status) {
  std::string summary = StrCat("the server rejected the Secret with status ", status.code);
  for (const meta::v1::StatusCause& cause : status.details->causes) {
    if (!cause.field.empty()) summary += StrCat(", ", cause.field, ": ", cause.reason);
  }
  return summary + " (its message may quote stored values)";
}

}  // namespace

void SecretRedactor::RecordRead(const Resource& resource, const RecordPtr& record) {
  if (!IsSecretResource(resource) || resource.metadata_only) return;
  const absl::MutexLock lock(&mutex_);
  secrets_.push_back(record);
}

void SecretRedactor::RecordRead(const Resource& resource, std::string_view bytes,
                                Encoding encoding) {
  if (!IsSecretResource(resource)) return;
  if (const auto record = Record::From(bytes, encoding); record.ok()) RecordRead(resource, *record);
}

void SecretRedactor::RecordWrite(const Write& write, const absl::StatusOr<Response>& response) {
  if (!IsSecretResource(write.resource)) return;
  const absl::MutexLock lock(&mutex_);
  if (response.ok()) {
    const auto record = Record::From(response->object.bytes, response->object.encoding);
    if (record.ok() && !response->is_status) secrets_.push_back(*record);
    return;
  }
  AddValues(ParseRequestBody(write.body));
  // A rejection can quote the merged object, with stored values that this sync has not read.
  const meta::v1::Status status = GetServerStatus(response.status());
  const bool is_rbac_denial = status.message.contains(" cannot ");
  const bool may_contain_secret_values = status.code != kHttpNotFound &&
                                         status.code != kHttpConflict && !status.message.empty() &&
                                         !is_rbac_denial;
  const bool are_values_known = write.verb == Write::Verb::kCreate ||
                                std::ranges::contains(secrets_, write.key.ToString(), &Record::key);
  if (may_contain_secret_values && !are_values_known)
    replacements_[status.message] = {SummarizeRejection(status)};
}

std::string SecretRedactor::RedactError(std::string_view text) const {
  return Redact(text, /*is_error=*/true);
}

std::string SecretRedactor::RedactMessage(std::string_view text) const {
  return Redact(text, /*is_error=*/false);
}

std::string SecretRedactor::Redact(std::string_view text, bool is_error) const {
  if (text.empty()) return "";
  const absl::MutexLock lock(&mutex_);
  for (; decoded_count_ < secrets_.size(); ++decoded_count_)
    AddValues(
        secrets_[decoded_count_]->ToJson({.version = "v1", .kind = "Secret"}).value_or(Json()));
  // Map the placeholder to itself. Otherwise, redacting text twice would corrupt the placeholder if
  // a Secret's value is a substring of it.
  std::vector<std::pair<absl::string_view, absl::string_view>> substitutions = {
      {kPlaceholder, kPlaceholder}};
  for (const auto& [value, replacement] : replacements_) {
    if (is_error || !replacement.is_for_errors_only)
      substitutions.emplace_back(value, replacement.text);
  }
  return absl::StrReplaceAll(ToAbslStringView(text), substitutions);
}

void SecretRedactor::AddValues(const Json& secret) const {
  for (const auto& [key, value] : secret["stringData"].AsMap())
    AddValue(key, value.is_string() ? value.AsString() : value.Dump());
  for (const auto& [key, value] : secret["data"].AsMap()) {
    std::string decoded_value;
    if (absl::Base64Unescape(value.AsString(), &decoded_value)) AddValue(key, decoded_value);
    // Also record the undecoded value, since a request may hold plain text instead of base64.
    if (!value.is_null()) AddValue(key, value.is_string() ? value.AsString() : value.Dump());
  }
}

void SecretRedactor::AddValue(std::string_view key, const std::string& value) const {
  const std::string trimmed_value(absl::StripAsciiWhitespace(value));
  if (trimmed_value.size() < kMinValueBytes) return;
  const std::string quoted_value = Json(trimmed_value).Dump();
  std::vector<std::string> encoded_variants = {trimmed_value, absl::Base64Escape(value),
                                               quoted_value.substr(1, quoted_value.size() - 2),
                                               absl::CHexEscape(trimmed_value)};
  for (absl::string_view line : absl::StrSplit(trimmed_value, '\n')) {
    line = absl::StripAsciiWhitespace(line);
    if (line.size() >= kMinLineBytes) encoded_variants.emplace_back(line);
  }
  const bool is_identifier = std::ranges::contains(kIdentifierKeys, key);
  for (std::string& variant : encoded_variants) {
    Replacement& replacement =
        replacements_.try_emplace(std::move(variant), kPlaceholder, /*is_for_errors_only=*/true)
            .first->second;
    replacement.is_for_errors_only = replacement.is_for_errors_only && is_identifier;
  }
}

}  // namespace trimtab::runtime_internal
