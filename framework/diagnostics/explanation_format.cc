#include "explanation_format.h"

#include "absl/strings/str_format.h"
#include "trimtab/api/text.h"
#include "trimtab/api/time.h"

namespace trimtab::diagnostics_internal {

std::string FormatSeconds(double seconds) {
  // The first two thresholds are where rounding would reach 10.0 ms and 1000 ms.
  if (seconds < 0.00995) return absl::StrFormat("%.1f ms", seconds * 1000);
  if (seconds < 0.9995) return absl::StrFormat("%.0f ms", seconds * 1000);
  if (seconds < 120) return absl::StrFormat("%.1f s", seconds);
  return seconds < 7200 ? absl::StrFormat("%.1f min", seconds / 60)
                        : absl::StrFormat("%.1f h", seconds / 3600);
}

Lines FormatStateLines(const Json& explanation) {
  Lines lines = {
      StrCat("State: ", explanation["state"].AsString(), "; ", explanation["detail"].AsString())};
  if (const std::string& owner = explanation["owner"].AsString(); !owner.empty()) {
    lines.push_back("Replica: " + owner);
  }
  const Json::Array& syncs = explanation["syncs"].AsArray();
  if (const Json& error = explanation["lastError"];
      !error.is_null() && (syncs.empty() || !syncs[0].contains("error"))) {
    lines.push_back(
        StrCat("Last error, at ", FormatSyncTime(error), ": ", error["message"].AsString()));
  }
  if (const Json& next_sync = explanation["next"]; !next_sync.is_null()) {
    const double delay_seconds = next_sync["inSeconds"].AsDouble();
    lines.push_back(
        StrCat("Next sync: ", delay_seconds > 0 ? "in " + FormatSeconds(delay_seconds) : "now",
               " (", next_sync["cause"].AsString(), ")"));
  }
  if (const int64_t ignored_count = explanation["ignoredChanges"].AsInt()) {
    lines.push_back(
        StrCat("Changes that a predicate has dropped since the last sync: ", ignored_count));
  }
  if (const int64_t unrecorded_count = explanation["unrecordedSyncs"].AsInt()) {
    lines.push_back(
        StrCat("Later syncs that did nothing, and weren't recorded: ", unrecorded_count));
  }
  return lines;
}

std::string FormatSyncTime(const Json& sync) {
  return absl::FormatTime("%Y-%m-%d %H:%M:%E3SZ",
                          MicroTime::Parse(sync["time"].AsString()).value_or(MicroTime()).time(),
                          absl::UTCTimeZone());
}

Lines FormatTriggerLines(const Json& sync) {
  Lines lines;
  for (const Json& trigger : sync["triggers"].AsArray()) {
    std::string& line = lines.emplace_back(trigger["cause"].AsString());
    if (trigger.contains("object")) line = StrCat(trigger["object"].AsString(), " ", line);
    if (trigger.contains("manager")) line += " by " + trigger["manager"].AsString();
    const char* separator = ": ";
    for (const Json& field : trigger["fields"].AsArray())
      line += std::exchange(separator, ", ") + field.AsString();
    if (trigger["moreFields"].AsBool()) line += " and more";
  }
  if (const int64_t omitted_count = sync["moreTriggers"].AsInt())
    lines.push_back(StrCat("and ", omitted_count, " more"));
  return lines;
}

Lines FormatWriteLines(const Json& sync) {
  Lines lines;
  std::string skipped_writes_line;
  for (const Json& write : sync["writes"].AsArray()) {
    const std::string target =
        StrCat(write["subresource"].AsString(), write.contains("subresource") ? " of " : "",
               write["object"].AsString());
    if (write["outcome"] == "skipped") {
      skipped_writes_line +=
          StrCat(skipped_writes_line.empty() ? "skipped, as unchanged: " : ", ", target);
    } else {
      lines.push_back(StrCat(write["verb"].AsString(), " ", target,
                             write.contains("reason") ? " failed: " : "",
                             write["reason"].AsString()));
    }
  }
  if (!skipped_writes_line.empty()) lines.push_back(skipped_writes_line);
  if (const int64_t omitted_count = sync["moreWrites"].AsInt())
    lines.push_back(StrCat("and ", omitted_count, " more"));
  return lines;
}

std::string FormatSyncResult(const Json& sync) {
  if (sync["result"] == "again") {
    return sync.contains("againAfterSeconds")
               ? "again after " + FormatSeconds(sync["againAfterSeconds"].AsDouble())
               : "waits for a change";
  }
  if (!sync.contains("error")) return sync["result"].AsString();
  return StrCat(sync["result"] == "terminal" ? "terminal error: " : "failed: ",
                sync["error"].AsString());
}

}  // namespace trimtab::diagnostics_internal
