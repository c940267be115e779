#include "trimtab/client/raw_api.h"

#include <array>
#include <utility>

#include "framing.h"
#include "rest/protocol.h"
#include "trimtab/api/codec.h"
#include "trimtab/api/object.h"
#include "trimtab/api/text.h"
#include "trimtab/wire/record.h"

namespace trimtab {
namespace {

using client_internal::AddParameter;
using client_internal::AddRemedy;

std::string BuildWriteQuery(const WriteOptions& options, const Client& client) {
  std::string query;
  AddParameter(query, "fieldManager", client.field_manager());
  AddParameter(query, "dryRun", options.dry_run ? "All" : "");
  AddParameter(query, "fieldValidation", options.strict ? "Strict" : "");
  return query;
}

// Whether the server's object has no resourceVersion, as on some aggregated APIs.
bool IsUnversioned(const RawApi& api, const ObjectKey& key) {
  if (FindBuiltinKind(api.resource().api_version(), api.resource().kind) != nullptr) return false;
  const absl::StatusOr<RawObject> object = api.Get(key);
  if (!object.ok()) return false;
  const absl::StatusOr<RecordPtr> record = Record::From(object->bytes, object->encoding);
  return record.ok() && (*record)->resource_version().empty();
}

}  // namespace

meta::v1::DeleteOptions ToServerOptions(const DeleteOptions& options) {
  constexpr std::array<const char*, 3> kPolicies = {"Background", "Foreground", "Orphan"};
  meta::v1::DeleteOptions body{
      .grace_period_seconds = options.grace_period_seconds,
      .propagation_policy = kPolicies[static_cast<size_t>(options.propagation)]};
  if (!options.uid.empty()) body.preconditions.Mutable().uid = options.uid;
  if (!options.resource_version.empty()) {
    body.preconditions.Mutable().resource_version = options.resource_version;
  }
  if (options.dry_run) body.dry_run = {"All"};
  return body;
}

RawApi::RawApi(Client client, Resource resource)
    : client_(std::move(client)), resource_(std::move(resource)) {}

ObjectKey RawApi::Resolve(ObjectKey key) const {
  if (!resource_.namespaced) {
    key.namespace_.clear();
  } else if (key.namespace_.empty()) {
    key.namespace_ = client_.config().namespace_;
  }
  return key;
}

absl::StatusOr<std::string> RawApi::GetObjectPath(const ObjectKey& key,
                                                  std::string_view subresource) const {
  TRIMTAB_ASSIGN_OR_RETURN(const std::string collection, client_internal::BuildCollectionPath(
                                                             resource_, Resolve(key).namespace_));
  TRIMTAB_ASSIGN_OR_RETURN(const std::string name,
                           client_internal::EncodePathSegment("name", key.name));
  if (subresource.empty()) return collection + name;
  TRIMTAB_ASSIGN_OR_RETURN(const std::string subresource_segment,
                           client_internal::EncodePathSegment("subresource", subresource));
  return StrCat(collection, name, subresource_segment);
}

absl::StatusOr<RawObject> RawApi::Get(const ObjectKey& key, std::string_view subresource) const {
  TRIMTAB_ASSIGN_OR_RETURN(std::string path, GetObjectPath(key, subresource));
  absl::StatusOr<RawObject> object =
      client_.Get(std::move(path), client_internal::BuildAcceptHeader(resource_, /*list=*/false));
  if (!object.ok()) return AddRemedy(object.status(), resource_);
  client_.ReportRead(resource_, object->bytes, object->encoding);
  return object;
}

absl::StatusOr<meta::v1::ListMeta> RawApi::ListPage(const ListOptions& options,
                                                    std::string_view continue_token,
                                                    ItemSink on_item) const {
  TRIMTAB_ASSIGN_OR_RETURN(std::string target,
                           client_internal::BuildCollectionTarget(resource_, options));
  AddParameter(target, "limit", options.page_size > 0 ? StrCat(options.page_size) : "");
  AddParameter(target, "continue", continue_token);
  const absl::StatusOr<RawObject> page =
      client_.Get(std::move(target), client_internal::BuildAcceptHeader(resource_, /*list=*/true));
  if (!page.ok()) return AddRemedy(page.status(), resource_);
  internal::ListReader reader(page->encoding);
  if (page->encoding == Encoding::kProtobuf) reader.StartInsideEnvelope(page->bytes.size());
  TRIMTAB_RETURN_IF_ERROR(reader.Feed(page->bytes, [&](std::string_view bytes) {
    client_.ReportRead(resource_, bytes, page->encoding);
    return on_item(bytes, page->encoding);
  }));
  return reader.Finish();
}

absl::StatusOr<std::string> RawApi::List(ListOptions options, ItemSink on_item,
                                         absl::FunctionRef<void()> discard_items) const {
  for (std::string continue_token;;) {
    const absl::StatusOr<meta::v1::ListMeta> page = ListPage(options, continue_token, on_item);
    if (absl::IsOutOfRange(page.status()) && !continue_token.empty()) {
      // The continue token has expired. Restart without pagination, so that it cannot expire again.
      discard_items();
      options.page_size = 0;
      continue_token.clear();
      continue;
    }
    if (!page.ok()) return page.status();
    if (page->continue_.empty()) return page->resource_version;
    continue_token = page->continue_;
  }
}

absl::StatusOr<RawObject> RawApi::Create(const ObjectKey& key, const TypeInfo& type,
                                         const void* value, const WriteOptions& options) const {
  return SendValue(Write::Verb::kCreate, key, type, value, options);
}

absl::StatusOr<RawObject> RawApi::Update(const ObjectKey& key, const TypeInfo& type,
                                         const void* value, const WriteOptions& options) const {
  // Without a resourceVersion, some built-in kinds are updated unconditionally, which loses
  // concurrent changes.
  if (const FieldInfo* field = type.FindField("metadata");
      field != nullptr && field->type == &meta::v1::ObjectMeta::kType &&
      reinterpret_cast<const meta::v1::ObjectMeta*>(static_cast<const char*>(value) + field->offset)
          ->resource_version.empty() &&
      !IsUnversioned(*this, key)) {
    return absl::InvalidArgumentError(
        StrCat("an update of ", resource_.kind, " ", key.ToString(),
               " needs the resourceVersion that was read; use Edit, or Apply"));
  }
  return SendValue(Write::Verb::kUpdate, key, type, value, options);
}

absl::StatusOr<RawObject> RawApi::Patch(const ObjectKey& key, trimtab::Patch patch,
                                        const WriteOptions& options) const {
  constexpr std::array<std::string_view, 4> kPatchMediaTypes = {
      "application/json-patch+json", "application/merge-patch+json",
      "application/strategic-merge-patch+json", "application/apply-patch+yaml"};
  std::string query = BuildWriteQuery(options, client_);
  if (patch.type == Patch::Type::kApply && options.force) AddParameter(query, "force", "true");
  return Send({Write::Verb::kPatch, resource_, Resolve(key), options.subresource, /*uid=*/"",
               options.dry_run},
              query, kPatchMediaTypes[std::to_underlying(patch.type)], std::move(patch.body));
}

absl::Status RawApi::Delete(const ObjectKey& key, const DeleteOptions& options) const {
  return Send({Write::Verb::kDelete, resource_, Resolve(key), /*subresource=*/"", options.uid,
               options.dry_run},
              "", client_internal::kJsonMediaType, ToJson(ToServerOptions(options)))
      .status();
}

absl::StatusOr<RawObject> RawApi::SendValue(Write::Verb verb, const ObjectKey& key,
                                            const TypeInfo& type, const void* value,
                                            const WriteOptions& options) const {
  const bool use_protobuf = resource_.protobuf && type.kind != nullptr && type.kind->protobuf &&
                            !FindUnknownField(type, value, Encoding::kJson);
  if (!use_protobuf)
    TRIMTAB_RETURN_IF_ERROR(CheckJsonWriteIsLossless(type, value, options.subresource));
  return Send({verb, resource_, Resolve(key), options.subresource, /*uid=*/"", options.dry_run},
              BuildWriteQuery(options, client_),
              use_protobuf ? client_internal::kProtobufMediaType : client_internal::kJsonMediaType,
              use_protobuf ? EncodeEnveloped(type, value) : EncodeJson(type, value));
}

absl::StatusOr<RawObject> RawApi::Send(const Write& write, std::string_view query,
                                       std::string_view content_type, std::string body) const {
  constexpr std::array<const char*, 4> kMethods = {"POST", "PUT", "PATCH", "DELETE"};
  const bool is_collection_request =
      write.verb == Write::Verb::kCreate && write.subresource.empty();
  TRIMTAB_ASSIGN_OR_RETURN(
      const std::string path,
      is_collection_request ? client_internal::BuildCollectionPath(resource_, write.key.namespace_)
                            : GetObjectPath(write.key, write.subresource));
  // A write requests the whole object even for a metadata-only resource, because write observers
  // pass the response to caches that store whole objects.
  const std::string accept = resource_.protobuf ? StrCat(client_internal::kProtobufMediaType, ",",
                                                         client_internal::kJsonMediaType)
                                                : std::string(client_internal::kJsonMediaType);
  absl::StatusOr<Response> response = client_.Send(
      write, {.method = kMethods[static_cast<size_t>(write.verb)],
              .target = StrCat(path, query),
              .headers = {StrCat("Accept: ", accept), StrCat("Content-Type: ", content_type)},
              .body = std::move(body)});
  if (!response.ok()) return AddRemedy(response.status(), resource_);
  return std::move(response->object);
}

}  // namespace trimtab
