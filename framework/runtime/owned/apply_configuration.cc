#include "trimtab/runtime/apply_configuration.h"

#include <openssl/sha.h>

#include <array>

#include "absl/strings/escaping.h"

namespace trimtab {
namespace {

// Returns the first half of the SHA-256 hash of `text`, in hexadecimal.
std::string ComputeDigest(const std::string& text) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> hash{};
  SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), hash.data());
  return absl::BytesToHexString({reinterpret_cast<const char*>(hash.data()), hash.size() / 2});
}

Json EraseSecretValues(Json secret) {
  for (auto& [name, value] : secret.Mutable("data").MutableMap()) value = nullptr;
  return secret;
}

}  // namespace

ApplyConfiguration::ApplyConfiguration(Json object, std::string_view digest_salt)
    : object_(std::move(object)) {
  object_.Erase("status");
  Json& metadata = object_.Mutable("metadata");
  for (const char* name :
       {"uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp",
        "deletionGracePeriodSeconds", "managedFields", "selfLink"}) {
    metadata.Erase(name);
  }
  const bool is_secret = object_["apiVersion"] == "v1" && object_["kind"] == "Secret";
  // Convert stringData to data. The server would do the same, but the field manager would then own
  // none of the resulting keys.
  if (is_secret) {
    for (const auto& [name, text] : object_["stringData"].AsMap()) {
      object_.Mutable("data").Mutable(name) =
          text.is_string() ? absl::Base64Escape(text.AsString()) : text;
    }
    object_.Erase("stringData");
  }
  // Always declare both rule lists. A NetworkPolicy without rules denies all traffic, so a rule
  // that another client adds must be detected as drift.
  if (object_["apiVersion"] == "networking.k8s.io/v1" && object_["kind"] == "NetworkPolicy") {
    for (const char* name : {"ingress", "egress"})
      object_.Mutable("spec").Mutable(name).MutableArray();
  }
  Json& digest = metadata.Mutable("annotations").Mutable(kIntentAnnotation);
  digest = nullptr;
  std::string text = object_.Dump().append(digest_salt);
  hash_ = std::hash<std::string>()(text);
  // The digest is stored in an annotation, so it must not depend on a Secret's values.
  if (is_secret) text = EraseSecretValues(object_).Dump().append(digest_salt);
  digest = ComputeDigest(text);
}

ObjectKey ApplyConfiguration::key() const {
  return {object_["metadata"]["namespace"].AsString(), object_["metadata"]["name"].AsString()};
}

ApplyConfiguration ApplyConfiguration::Without(absl::FunctionRef<void(Json&)> erase) const {
  ApplyConfiguration copy = *this;
  erase(copy.object_);
  copy.hash_ = std::hash<std::string>()(copy.object_.Dump());
  return copy;
}

}  // namespace trimtab
