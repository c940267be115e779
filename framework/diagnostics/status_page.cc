#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "explanation_format.h"
#include "pages.h"
#include "trimtab/api/text.h"
#include "trimtab/election/share.h"

namespace trimtab::diagnostics_internal {
namespace {

constexpr char kStyle[] = R"(
:root { color-scheme: light dark; --line: #8884; --bad: light-dark(#b3261e, #f2b8b5) }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 72rem; margin: 1.5rem auto; padding: 0 1rem }
h1 { font-size: 1.4rem } h2 { font-size: 1.05rem; margin: 1.6rem 0 .3rem }
table { border-collapse: collapse; width: 100% }
th, td { text-align: left; vertical-align: top; padding: .3rem 1rem .3rem 0; overflow-wrap: break-word }
th { font-weight: 600; font-size: .85rem; opacity: .7 } td { border-top: 1px solid var(--line) }
.timeline table { table-layout: fixed } .timeline th { width: 4.5rem }
.timeline th:first-child { width: 7.5rem } .timeline th:last-child { width: 9rem }
.timeline th:nth-child(3n + 2) { width: auto }
h1 a { color: inherit; text-decoration: none } p { margin: 0 0 .2rem } input, select, button { font: inherit } .bad { color: var(--bad) }
)";

// An HTML fragment. Its constructors escape text, and there is no other way to insert text.
class Html {
 public:
  // NOLINTBEGIN(google-explicit-constructor)
  Html(const std::string& text = "")
      : markup_(absl::StrReplaceAll(
            text, {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}})) {}
  Html(const char* text) : Html(std::string(text)) {}
  // NOLINTEND(google-explicit-constructor)

  using Attributes = std::initializer_list<std::pair<const char*, std::string>>;

  // Returns a start tag alone, as a void element needs.
  static Html MakeStartTag(const char* tag, Attributes attributes = {}) {
    Html html;
    html.markup_ = StrCat("<", tag);
    for (const auto& [name, value] : attributes)
      html.markup_ += StrCat(" ", name, "=\"", Html(value).markup_, "\"");
    html.markup_ += ">";
    return html;
  }

  static Html MakeElement(const char* tag, const Html& content, Attributes attributes = {}) {
    Html html = MakeStartTag(tag, attributes);
    html.markup_ += StrCat(content.markup_, "</", tag, ">\n");
    return html;
  }

  Html& operator+=(const Html& other) {
    markup_ += other.markup_;
    return *this;
  }

  const std::string& markup() const { return markup_; }

 private:
  std::string markup_;
};

using Row = std::vector<Html>;

Html RenderError(const Html& content) {
  return Html::MakeElement("span", content, {{"class", "bad"}});
}

Html RenderParagraphs(const Lines& lines) {
  Html html;
  for (const std::string& line : lines) html += Html::MakeElement("p", line);
  return html;
}

// Returns a heading and a table, or an empty fragment if `rows` is empty.
Html RenderTableSection(const char* title, const Row& header, const std::vector<Row>& rows) {
  if (rows.empty()) return {};
  const auto render_row = [](const char* tag, const Row& row) {
    Html cells;
    for (const Html& cell : row) cells += Html::MakeElement(tag, cell);
    return Html::MakeElement("tr", cells);
  };
  Html table = render_row("th", header);
  for (const Row& row : rows) table += render_row("td", row);
  return Html::MakeElement("h2", title) += Html::MakeElement("table", table);
}

Html RenderKeyLink(const Processor& processor, const std::string& key) {
  return Html::MakeElement(
      "a", key, {{"href", "?" + FormatQuery({{"processor", processor.name()}, {"key", key}})}});
}

Html RenderProcessors(const DiagnosticsTarget& target) {
  constexpr size_t kMaxHotLoopCount = 50;
  std::vector<Row> processor_rows;
  std::vector<Row> hot_loop_rows;
  std::vector<Row> running_sync_rows;
  std::vector<Row> failing_key_rows;
  std::vector<Row> slowest_key_rows;
  for (const Processor* processor : target.processors) {
    const std::string& name = processor->name();
    const ProcessorStats stats = processor->stats();
    const Html state =
        processor->running() ? "running" : (processor->open() ? "standing by" : "stopped");
    processor_rows.push_back(
        {name, processor->spec().sources[0].resource.kind,
         stats.missing_kind.ok() ? state
                                 : RenderError(StrCat("waiting: ", stats.missing_kind.message())),
         StrCat(stats.queue.held, " of ", stats.configured_workers), StrCat(stats.queue.ready),
         StrCat(stats.queue.delayed), StrCat(stats.syncs), StrCat(stats.failed_syncs),
         StrCat(stats.skipped_writes)});
    for (const HotLoop& loop : stats.hot_loops) {
      if (hot_loop_rows.size() == kMaxHotLoopCount) break;
      hot_loop_rows.push_back({name, RenderKeyLink(*processor, loop.key),
                               RenderError(loop.ToString()),
                               FormatSeconds(absl::ToDoubleSeconds(loop.delay))});
    }
    const std::vector<ActiveSync> stuck_syncs = processor->ListStuckSyncs();
    for (const ActiveSync& sync : processor->ListActiveSyncs()) {
      const std::string duration = FormatSeconds(absl::ToDoubleSeconds(sync.duration));
      if (std::ranges::contains(stuck_syncs, sync.key, &ActiveSync::key)) {
        running_sync_rows.push_back(
            {name, RenderKeyLink(*processor, sync.key), RenderError("stuck for " + duration),
             RenderParagraphs(absl::StrSplit(processor->CaptureStack(sync.key), " <- "))});
      } else if (sync.duration >= absl::Seconds(1)) {
        running_sync_rows.push_back({name, RenderKeyLink(*processor, sync.key), duration, ""});
      }
    }
    const Json reported_keys = processor->GetSlowAndFailingKeys();
    for (const Json& entry : reported_keys["failing"].AsArray()) {
      failing_key_rows.push_back({name, RenderKeyLink(*processor, entry["key"].AsString()),
                                  RenderError(entry["error"].AsString())});
    }
    for (const Json& entry : reported_keys["slowest"].AsArray()) {
      slowest_key_rows.push_back({name, RenderKeyLink(*processor, entry["key"].AsString()),
                                  FormatSeconds(entry["seconds"].AsDouble())});
    }
  }
  Html html = RenderTableSection("Processors and queues",
                                 {"Processor", "Kind", "State", "Busy workers", "Ready keys",
                                  "Delayed keys", "Syncs", "Failed", "Skipped writes"},
                                 processor_rows);
  html += RenderTableSection("Long-running syncs", {"Processor", "Key", "Duration", "Stack"},
                             running_sync_rows);
  html += RenderTableSection("Hot loops", {"Processor", "Key", "Loop", "Throttle delay"},
                             hot_loop_rows);
  html += RenderTableSection("Failing keys", {"Processor", "Key", "Error"}, failing_key_rows);
  return html += RenderTableSection("Slowest keys", {"Processor", "Key", "Longest recent sync"},
                                    slowest_key_rows);
}

Html RenderCaches(const Cluster& cluster) {
  constexpr size_t kMaxNamespaceCount = 5;
  std::vector<Row> rows;
  for (const std::shared_ptr<Informer>& informer : cluster.informers()) {
    const std::vector<std::string> namespaces = informer->namespaces();
    std::string scope = absl::StrJoin(namespaces, ", ");
    if (namespaces.empty() || namespaces.size() > kMaxNamespaceCount)
      scope = StrCat(namespaces.size(), " namespaces");
    if (scope.empty()) scope = "all";
    if (const InformerOptions& options = informer->options(); !options.labels.empty()) {
      scope += "; " + options.labels.ToString().value_or("");
    }
    if (informer->options().share) scope += "; this replica's shard";
    const Informer::Stats stats = informer->stats();
    const absl::Status health = informer->health();
    rows.push_back({informer->resource().name(), scope, StrCat(stats.objects),
                    absl::StrFormat("%.1f KiB", static_cast<double>(stats.bytes) / 1024),
                    FormatSeconds(absl::ToDoubleSeconds(stats.staleness)) + " ago",
                    health.ok() ? Html(informer->synced() ? "watching" : "loading")
                                : RenderError(StrCat(health.message()))});
  }
  return RenderTableSection(
      "Caches", {"Resource", "Scope", "Objects", "Size", "Last watch activity", "State"}, rows);
}

Html RenderReplicas(const Share& share) {
  const bool is_by_namespace = share.shard_by() == ShardBy::kNamespace;
  std::vector<Row> rows;
  for (const Share::Replica& replica : share.replicas()) {
    Row& row = rows.emplace_back();
    row.emplace_back(StrCat(replica.identity, replica.self ? " (this replica)" : ""));
    row.emplace_back(StrCat(is_by_namespace ? replica.namespace_count : replica.slots.count()));
    row.emplace_back(
        is_by_namespace
            ? StrCat(replica.ranges.range_count())
            : absl::StrFormat("%.1f%%", 100 * static_cast<double>(replica.slots.count()) /
                                            static_cast<double>(replica.slots.size())));
  }
  return is_by_namespace
             ? RenderTableSection("Replicas", {"Replica", "Namespaces", "Hash ranges"}, rows)
             : RenderTableSection("Replicas", {"Replica", "Slots", "Share"}, rows);
}

// Returns the form in which the user selects a key to show its timeline.
Html RenderKeyForm(const DiagnosticsTarget& target) {
  Html options;
  for (const Processor* processor : target.processors)
    options += Html::MakeElement("option", processor->name());
  Html form =
      Html::MakeElement("select", options, {{"name", "processor"}, {"aria-label", "Processor"}});
  form += Html::MakeStartTag("input", {{"name", "key"},
                                       {"placeholder", "namespace/name"},
                                       {"aria-label", "Key"},
                                       {"required", ""}});
  form += " ";
  return Html::MakeElement("form", form += Html::MakeElement("button", "Show timeline"));
}

// Returns the state and the recent syncs of one key.
Html RenderTimeline(const Processor& processor, const std::string& key_text) {
  ObjectKey key = ObjectKey::Parse(key_text);
  if (key.namespace_.empty()) key.namespace_ = "default";
  const Json explanation = processor.Explain(key);
  Html html = Html::MakeElement(
      "h2", StrCat(explanation["kind"].AsString(), " ", explanation["key"].AsString(),
                   ", processor ", processor.name()));
  html += RenderParagraphs(FormatStateLines(explanation));
  std::vector<Row> rows;
  for (const Json& sync : explanation["syncs"].AsArray()) {
    rows.push_back({FormatSyncTime(sync), RenderParagraphs(FormatTriggerLines(sync)),
                    FormatSeconds(sync["queuedSeconds"].AsDouble()),
                    FormatSeconds(sync["runningSeconds"].AsDouble()),
                    RenderParagraphs(FormatWriteLines(sync)),
                    sync.contains("error") ? RenderError(FormatSyncResult(sync))
                                           : Html(FormatSyncResult(sync))});
  }
  return html += rows.empty()
                     ? RenderParagraphs({"No syncs are recorded."})
                     : Html::MakeElement(
                           "div",
                           RenderTableSection(
                               "Recent syncs",
                               {"Time", "Triggers", "Queued", "Ran", "Writes", "Result"}, rows),
                           {{"class", "timeline"}});
}

}  // namespace

ServerResponse HandleStatusRequest(const DiagnosticsTarget& target, QueryParameters parameters) {
  const std::string title = "Trimtab: " + target.installation.name;
  Html body = Html::MakeElement("h1", Html::MakeElement("a", title, {{"href", "status"}}));
  body += RenderKeyForm(target);
  if (parameters.contains("key")) {
    const auto processor =
        std::ranges::find(target.processors, parameters["processor"], &Processor::name);
    if (processor == target.processors.end())
      return {404, StrCat("unknown processor \"", parameters["processor"], "\"\n")};
    body += RenderTimeline(**processor, parameters["key"]);
  } else {
    body += RenderProcessors(target);
    if (target.share != nullptr) body += RenderReplicas(*target.share);
    body += RenderCaches(*target.cluster);
  }
  return {
      200,
      StrCat(
          R"(<!doctype html><html lang="en"><meta name="viewport" content="width=device-width">)",
          Html::MakeElement("title", title).markup(), "<style>", kStyle, "</style>", body.markup()),
      "text/html; charset=utf-8",
      {{"Content-Security-Policy",
        "default-src 'none'; style-src 'unsafe-inline'; form-action 'self'; frame-ancestors "
        "'none'"},
       {"X-Content-Type-Options", "nosniff"},
       {"Cache-Control", "no-store"}}};
}

}  // namespace trimtab::diagnostics_internal
