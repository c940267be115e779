// The stored form of a package: a gzipped manifest. Pack writes one JSON List, which parses many
// times faster than YAML, with the items' sources in a parallel array. Each Secret that has values
// is a stub in that List, and is stored in a separate Secret as a gzipped JSON map from its index
// to the object.

#include <zlib.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_replace.h"
#include "package.h"
#include "trimtab/api/status.h"
#include "trimtab/api/text.h"
#include "trimtab/api/yaml.h"
#include "trimtab/client/inflater.h"

namespace trimtab::package {
namespace {

constexpr std::string_view kSourcesKey = "sources";
constexpr char kValuesKey[] = "secrets.json.gz";

// Returns the placeholder for `secret` in spec.content. Its `data` is a string instead of a map, so
// that a reader that is unaware of stubs rejects the Secret instead of applying it empty.
Json MakeSecretStub(const Json& secret) {
  return Json::Map{{"apiVersion", "v1"},
                   {"kind", "Secret"},
                   {"metadata", Json::Map{{"name", secret["metadata"]["name"]}}},
                   {"data", "(in spec.valuesSecret)"}};
}

std::string Gzip(const std::string& text) {
  constexpr int kGzipWindowBits = 16 + MAX_WBITS;  // Adding 16 selects the gzip container.
  z_stream stream{};
  deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, kGzipWindowBits, MAX_MEM_LEVEL,
               Z_DEFAULT_STRATEGY);
  std::string compressed_bytes(deflateBound(&stream, text.size()), '\0');
  stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(text.data()));
  stream.avail_in = text.size();
  stream.next_out = reinterpret_cast<Bytef*>(compressed_bytes.data());
  stream.avail_out = compressed_bytes.size();
  deflate(&stream, Z_FINISH);
  compressed_bytes.resize(stream.total_out);
  deflateEnd(&stream);
  return compressed_bytes;
}

absl::Status MakeUnpackedSizeError() {
  return absl::InvalidArgumentError(
      StrCat("the unpacked package exceeds the limit of ", kMaxUnpackedBytes >> 20, " MiB"));
}

absl::StatusOr<std::string> Gunzip(const std::string& compressed_bytes) {
  std::string text;
  Inflater inflater;
  const absl::Status status = inflater.Feed(compressed_bytes, [&](std::string_view chunk) {
    text += chunk;
    return text.size() > kMaxUnpackedBytes ? MakeUnpackedSizeError() : absl::OkStatus();
  });
  if (absl::IsInvalidArgument(status)) return status;
  // Require the complete gzip stream, because a truncated manifest may still parse, and installing
  // it would prune the missing objects.
  if (!status.ok() || !inflater.finished()) {
    return absl::InvalidArgumentError(
        "spec.content is not a complete base64-encoded gzip stream; create it with `gzip -c FILE | "
        "base64 -w0`");
  }
  return text;
}

}  // namespace

std::string GetStoredName(std::string_view name, std::string_view version) {
  return absl::StrReplaceAll(absl::AsciiStrToLower(StrCat(name, "-", version)),
                             {{"+", "-"}, {"_", "-"}});
}

std::string GetValuesSecretName(std::string_view stored_name) {
  return StrCat("package-", stored_name);
}

bool Document::HasSecretValues() const {
  const auto has_value = [](const Json& map) {
    return std::ranges::any_of(map.AsMap(), [](const auto& entry) { return entry.second != ""; });
  };
  return json["apiVersion"] == "v1" && json["kind"] == "Secret" &&
         (has_value(json["data"]) || has_value(json["stringData"]));
}

absl::StatusOr<StoredPackage> Pack(const Package& package) {
  Json list = Json::Map{{"apiVersion", "v1"}, {"kind", "List"}};
  Json secrets;
  for (const Document& document : package.documents) {
    Json::Array& items = list.Mutable("items").MutableArray();
    if (document.HasSecretValues()) secrets.Mutable(StrCat(items.size())) = document.json;
    items.push_back(document.HasSecretValues() ? MakeSecretStub(document.json) : document.json);
    list.Mutable(kSourcesKey).MutableArray().emplace_back(document.source);
  }
  const std::string text = list.Dump();
  const std::string secrets_text = secrets.Dump();
  if (text.size() + secrets_text.size() > kMaxUnpackedBytes)
    return Annotate(MakeUnpackedSizeError(), package.name);
  const std::string name = GetStoredName(package.name, package.version);
  const Map<std::string> labels = {{kPackageLabel, package.name}};
  StoredPackage stored{{.metadata = {.name = name,
                                     .labels = labels,
                                     .annotations = {{kFormatAnnotation, kCurrentFormat}}},
                        .spec = {.content = absl::Base64Escape(Gzip(text)),
                                 .name = package.name,
                                 .version = package.version}}};
  v1alpha1::ServicePackageSpec& spec = stored.object.spec;
  if (!package.min_kube_version.empty()) spec.min_kube_version = package.min_kube_version;
  size_t encoded_bytes = spec.content.size();
  if (!secrets.is_null()) {
    const std::string values = Gzip(secrets_text);
    encoded_bytes = std::max(encoded_bytes, values.size());
    spec.values_secret = GetValuesSecretName(name);
    stored.values_secret = {.metadata = {.name = GetValuesSecretName(name),
                                         .namespace_ = kSystemNamespace,
                                         .labels = labels},
                            .immutable = true,
                            .data = {{kValuesKey, values}}};
  }
  if (encoded_bytes > kMaxEncodedBytes) {
    return absl::InvalidArgumentError(
        StrCat(package.name, " packs to ", encoded_bytes >> 10,
               " KiB, over the limit of 1024 KiB; split it, for example "
               "into its CRDs and its other objects"));
  }
  return stored;
}

absl::StatusOr<Package> Unpack(const StoredPackage& stored) {
  TRIMTAB_ASSIGN_OR_RETURN(Package package, DecodeContent(stored.object));
  if (stored.values_secret) {
    const auto values = stored.values_secret->data.find(kValuesKey);
    const Json secrets =
        Json::Parse(
            Gunzip(values != stored.values_secret->data.end() ? values->second : "").value_or(""))
            .value_or(Json());
    for (size_t i = 0; i < package.documents.size(); ++i) {
      Json& json = package.documents[i].json;
      if (json != MakeSecretStub(json)) continue;
      if (json != MakeSecretStub(secrets[StrCat(i)])) {
        return absl::InvalidArgumentError(StrCat("Secret ", stored.values_secret->metadata.name,
                                                 " lacks the values of ",
                                                 package.documents[i].source));
      }
      json = secrets[StrCat(i)];
    }
  }
  TRIMTAB_RETURN_IF_ERROR(MakeValidationError("the package", ValidatePackage(package)));
  return package;
}

absl::StatusOr<Package> DecodeContent(const v1alpha1::ServicePackage& stored) {
  std::string compressed_bytes;
  if (!absl::Base64Unescape(stored.spec.content, &compressed_bytes)) compressed_bytes.clear();
  TRIMTAB_ASSIGN_OR_RETURN(const std::string text, Gunzip(compressed_bytes));
  TRIMTAB_ASSIGN_OR_RETURN(std::vector<YamlDocument> documents, ParseYamlDocuments(text));
  const Json::Array sources =
      documents.size() == 1 ? documents[0].value[kSourcesKey].AsArray() : Json::Array();
  Package package{stored.spec.name, stored.spec.version, stored.spec.min_kube_version.value_or("")};
  for (auto& [json, line] : FlattenLists(std::move(documents))) {
    const size_t index = package.documents.size();
    package.documents.push_back({std::move(json), index < sources.size()
                                                      ? sources[index].AsString()
                                                      : StrCat("spec.content:", line)});
  }
  return package;
}

bool HaveSameObjects(const Package& left, const Package& right) {
  return std::ranges::is_permutation(left.documents, right.documents, {}, &Document::json,
                                     &Document::json);
}

}  // namespace trimtab::package
