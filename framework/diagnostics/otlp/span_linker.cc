#include "span_linker.h"

#include <openssl/sha.h>

#include <algorithm>

namespace trimtab::diagnostics_internal {
namespace {

// The capacity of each of SpanLinker's two maps of recent writes.
constexpr size_t kMaxWriteCount = 2048;

// Derives the IDs of the "change" span from `change_id`, so that every process gets the same IDs.
SpanContext ComputeChangeSpanContext(const std::string& change_id) {
  std::array<uint8_t, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const uint8_t*>(change_id.data()), change_id.size(), digest.data());
  SpanContext context{.is_sampled = true};
  std::copy_n(digest.begin(), context.trace_id.size(), context.trace_id.begin());
  std::copy_n(digest.rbegin(), context.span_id.size(), context.span_id.begin());
  return context;
}

LinkedSpan MakeChangeSpan(const SpanData& write) {
  return {{.name = "change",
           .context = ComputeChangeSpanContext(write.change_id),
           .start_time = write.end_time,
           .end_time = write.end_time,
           .attributes = {{"trimtab.change_id", write.change_id}}},
          {{write.context}}};
}

}  // namespace

std::vector<LinkedSpan> SpanLinker::LinkSpans(std::vector<SpanData> spans) {
  std::vector<LinkedSpan> linked_spans;
  std::unordered_map<std::string_view, absl::Time> observation_times;
  for (const SpanData& span : spans) {
    for (const SpanData::Trigger& trigger : span.triggers)
      observation_times.emplace(trigger.change_id, trigger.time);
  }
  // Index all write spans before linking, because a sync's span can end before the span of the
  // write that triggered it.
  for (const SpanData& span : spans) {
    // Skip no-op writes. Such a write returns a version that an earlier write produced, or that a
    // watch event delivered before the write started.
    const auto observation = observation_times.find(span.change_id);
    if (span.change_id.empty() || FindWrite(span.change_id) != nullptr ||
        (observation != observation_times.end() && observation->second < span.start_time))
      continue;
    if (current_writes_.size() == kMaxWriteCount)
      previous_writes_ = std::exchange(current_writes_, {});
    current_writes_.emplace(span.change_id, span.context);
    linked_spans.push_back(MakeChangeSpan(span));
  }
  for (SpanData& span : spans) {
    std::vector<SpanLink> links;
    for (const SpanData::Trigger& trigger : span.triggers) {
      if (const SpanContext* write = FindWrite(trigger.change_id)) {
        links.push_back({*write, trigger.attributes});
      } else if (trigger.is_from_trimtab) {
        links.push_back({ComputeChangeSpanContext(trigger.change_id), trigger.attributes});
      }
    }
    linked_spans.push_back({std::move(span), std::move(links)});
  }
  return linked_spans;
}

const SpanContext* SpanLinker::FindWrite(const std::string& change_id) const {
  for (const WritesByChangeId* writes : {&current_writes_, &previous_writes_}) {
    if (const auto entry = writes->find(change_id); entry != writes->end()) return &entry->second;
  }
  return nullptr;
}

}  // namespace trimtab::diagnostics_internal
