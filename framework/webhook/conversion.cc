#include "conversion.h"

#include <algorithm>
#include <array>
#include <optional>

#include "trimtab/api/text.h"
#include "trimtab/queue/workers.h"

namespace trimtab::webhook_internal {
namespace {

// The only metadata that the API server lets a conversion change.
constexpr std::array kConvertibleMaps = {"labels", "annotations"};

constexpr char kProbeMarker[] = "trimtab.dev/conversion-probe";

// Detects which metadata `converter` copies from its input. A label or annotation that is absent
// from the output was either erased from a copy or never copied, and the output doesn't show which.
// So this converts `object` again with a marker in its labels, its annotations and its selfLink.
// The selfLink marker survives only if the whole metadata is copied. Returns the metadata of that
// output, or null if the converter rejects the marked object.
Json ProbeCopiedMetadata(const Hooks::Converter& converter, Json object) {
  Json& metadata = object.Mutable("metadata");
  metadata.Mutable("selfLink") = kProbeMarker;
  for (const char* map_name : kConvertibleMaps)
    metadata.Mutable(map_name).Mutable(kProbeMarker) = "true";
  Json output_metadata;
  CatchExceptions([&] {
    const absl::StatusOr<Json> output = converter(object);
    if (output.ok()) output_metadata = (*output)["metadata"];
    return absl::OkStatus();
  })
      .status()
      .IgnoreError();
  return output_metadata;
}

// Returns whether the converter erases keys from a copy of `map_name`, or clears that copy.
bool EditsCopyOfMap(const Json& probed_metadata, const char* map_name) {
  return probed_metadata[map_name].contains(kProbeMarker) ||
         (probed_metadata["selfLink"] == kProbeMarker && probed_metadata[map_name].AsMap().empty());
}

// Returns the converter's output with the metadata of `input`, into which the converter's changes
// to labels and annotations are merged.
absl::StatusOr<Json> RunConverter(const Hooks::Converter& converter, const Json& input) {
  TRIMTAB_ASSIGN_OR_RETURN(Json output, converter(input));
  Json metadata = input["metadata"];
  std::optional<Json> probed_metadata;
  for (const char* map_name : kConvertibleMaps) {
    const Json::Map& output_entries = output["metadata"][map_name].AsMap();
    Json::Map merged_entries = output_entries;
    merged_entries.insert(metadata[map_name].AsMap().begin(), metadata[map_name].AsMap().end());
    if (merged_entries.size() > output_entries.size()) {
      if (!probed_metadata) probed_metadata = ProbeCopiedMetadata(converter, input);
      if (EditsCopyOfMap(*probed_metadata, map_name)) merged_entries = output_entries;
    }
    metadata.Erase(map_name);
    if (!merged_entries.empty()) metadata.Mutable(map_name) = std::move(merged_entries);
  }
  output.Mutable("metadata") = std::move(metadata);
  return output;
}

// Converts between the hub and `api_version`, in `direction`.
absl::StatusOr<Json> ConvertOneStep(const Hooks& hooks, const std::string& api_version,
                                    Hooks::Converter Hooks::Version::* direction,
                                    const Json& object) {
  if (api_version == hooks.resource.api_version()) return object;
  const auto version = std::ranges::find(hooks.versions, api_version, &Hooks::Version::api_version);
  if (version == hooks.versions.end()) {
    return absl::UnimplementedError(FormatMissingConverterMessage(hooks, api_version));
  }
  return RunConverter((*version).*direction, object);
}

}  // namespace

absl::StatusOr<Json> ConvertObject(const Hooks& hooks, const Json& object,
                                   const std::string& api_version) {
  const std::string& source_version = object["apiVersion"].AsString();
  if (source_version == api_version) return object;
  TRIMTAB_ASSIGN_OR_RETURN(const Json hub_object,
                           ConvertOneStep(hooks, source_version, &Hooks::Version::to_hub, object));
  TRIMTAB_ASSIGN_OR_RETURN(
      Json converted_object,
      ConvertOneStep(hooks, api_version, &Hooks::Version::from_hub, hub_object));
  converted_object.Mutable("apiVersion") = api_version;
  converted_object.Mutable("kind") = object["kind"];
  return converted_object;
}

std::string FormatMissingConverterMessage(const Hooks& hooks, const std::string& api_version) {
  return StrCat("processor ", hooks.name, " cannot convert ", api_version,
                "; add .Converts for it to its declaration");
}

}  // namespace trimtab::webhook_internal
