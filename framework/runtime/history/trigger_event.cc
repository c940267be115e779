#include "history/trigger_event.h"

#include <atomic>

#include "history/ownership_changes.h"
#include "processor/sources.h"
#include "trimtab/api/codec.h"
#include "trimtab/api/text.h"

namespace trimtab::runtime_internal {
namespace {

constexpr size_t kMaxSpareBufferBytes = 64 << 10;
// The buffer of the last destroyed WireCopy, which the next WireCopy reuses.
std::atomic<std::string*> spare_buffer = nullptr;

bool IsProcessorManager(std::string_view manager) {
  return manager.starts_with(StrCat(Record::kManagerPrefix, "/"));
}

// Returns whether a processor made the last write to the object in `wire`, judging by the times in
// managedFields. Those times have a resolution of one second, so the result is false if another
// field manager wrote in the same second.
bool HasLatestWriteFromProcessor(std::string_view wire, Encoding encoding) {
  PartialObject object;
  const auto decode = encoding == Encoding::kJson ? DecodeJson : DecodeProtobuf;
  if (!decode(PartialObject::kType, wire, &object).ok()) return false;
  absl::Time processor_time = absl::InfinitePast();
  absl::Time other_time = absl::InfinitePast();
  for (const auto& entry : object.metadata.managed_fields) {
    absl::Time& time = IsProcessorManager(entry.manager) ? processor_time : other_time;
    time = std::max(time, entry.time.time());
  }
  return processor_time > other_time;
}

}  // namespace

WireCopy::WireCopy(std::string_view bytes) : buffer_(spare_buffer.exchange(nullptr)) {
  if (buffer_ == nullptr) buffer_ = std::make_unique<std::string>();
  buffer_->assign(bytes);
}

WireCopy::~WireCopy() {
  if (buffer_ != nullptr && buffer_->capacity() <= kMaxSpareBufferBytes)
    buffer_.reset(spare_buffer.exchange(buffer_.release()));
}

void TriggerEvent::ComputeDiff() {
  if (diff_input == nullptr) return;
  const auto& [informer, type, cluster, before, latest, wire_copy] = *diff_input;
  const std::string_view wire = wire_copy.bytes();
  object = DescribeObject(informer->resource(), latest->key(), cluster);
  if (before != nullptr && before->encoding() == latest->encoding()) {
    // An informer's `admit` function can transform objects. `before` is then a transformed object,
    // so it must be compared with the cached version instead of the watch event's bytes.
    const bool should_use_cached_bytes = wire.empty() || informer->options().admit;
    const std::string cached_bytes = should_use_cached_bytes ? latest->bytes() : "";
    fields = CompareFields(*type, latest->encoding(), before->bytes(),
                           should_use_cached_bytes ? cached_bytes : wire, wire);
    if (informer->resource().metadata_only) AddOwnershipChanges(*before, *latest, wire, fields);
  }
  if (!change_id.empty() && kind != Cause::Kind::kDeleted) {
    is_from_trimtab = fields.manager.empty() ? HasLatestWriteFromProcessor(wire, latest->encoding())
                                             : IsProcessorManager(fields.manager);
  }
  diff_input = nullptr;
}

}  // namespace trimtab::runtime_internal
