#include <lz4.h>

#include <cstring>
#include <stdexcept>

#include "trimtab/wire/record.h"

namespace trimtab {

// Concatenated samples of objects. Append-only, so the prefix that a record was compressed against
// never changes, and other threads read it without a lock.
class RecordCompressor::Dictionary {
 public:
  Dictionary() { LZ4_initStream(&dictionary_stream_, sizeof(dictionary_stream_)); }

  const std::shared_ptr<char[]>& samples() const { return samples_; }
  int size() const { return size_bytes_; }

  // Returns the number of bytes written to `out`, or zero if they would exceed `output_capacity`.
  int Compress(std::string_view object, char* out, int output_capacity) {
    scratch_stream_ = dictionary_stream_;
    return LZ4_compress_fast_continue(&scratch_stream_, object.data(), out,
                                      static_cast<int>(object.size()), output_capacity,
                                      /*acceleration=*/1);
  }

  // Adds `object`, which compressed poorly, to the dictionary if the poorly compressed input since
  // the last sample is at least four times the dictionary's size. Samples thus become rarer as the
  // dictionary grows, so that the first namespaces of a list don't fill it.
  void MaybeAddSample(std::string_view object) {
    poorly_compressed_bytes_ += object.size();
    const int sample_bytes = static_cast<int>(std::min(object.size(), kMaxSampleBytes));
    if (poorly_compressed_bytes_ < size_t{4} * size_bytes_ ||
        size_bytes_ + sample_bytes > kCapacityBytes)
      return;
    std::memcpy(samples_.get() + size_bytes_, object.data(), sample_bytes);
    size_bytes_ += sample_bytes;
    poorly_compressed_bytes_ = 0;
    LZ4_loadDict(&dictionary_stream_, samples_.get(), size_bytes_);
  }

 private:
  static constexpr int kCapacityBytes = 64 << 10;  // LZ4's maximum match distance.
  static constexpr size_t kMaxSampleBytes = 8 << 10;

  const std::shared_ptr<char[]> samples_ = std::make_shared<char[]>(kCapacityBytes);
  int size_bytes_ = 0;
  size_t poorly_compressed_bytes_ = 0;
  LZ4_stream_t dictionary_stream_;
  LZ4_stream_t scratch_stream_;
};

RecordCompressor::RecordCompressor() = default;
RecordCompressor::~RecordCompressor() = default;

RecordPtr RecordCompressor::Compress(RecordPtr record) {
  constexpr size_t kUncompressedBudgetBytes = size_t{256} << 10;
  constexpr size_t kMinTailBytes = 128;
  if (record == nullptr || record->tail_bytes_ > 0) return record;
  total_input_bytes_ += record->size();
  // `head` stays uncompressed, and extends to the end of the metadata. `tail` is the rest of the
  // object, which is last in `data_`. The metadata is a copy before a JSON object, or the first
  // field of a protobuf object.
  const Record::Slice metadata = record->metadata_;
  const std::string_view data = record->data_;
  const std::string_view head =
      data.substr(0, std::max(record->object_.offset, metadata.offset + metadata.size));
  const std::string_view tail = data.substr(head.size());
  if (total_input_bytes_ <= kUncompressedBudgetBytes || tail.size() < kMinTailBytes ||
      tail.size() > LZ4_MAX_INPUT_SIZE)
    return record;

  if (dictionary_ == nullptr) dictionary_ = std::make_unique<Dictionary>();
  const int dictionary_bytes = dictionary_->size();
  const int output_capacity = static_cast<int>(tail.size() / 4 * 3);
  const auto out = std::make_unique_for_overwrite<char[]>(output_capacity);
  const size_t size = dictionary_->Compress(tail, out.get(), output_capacity);
  if (size == 0 || size > tail.size() / 3) dictionary_->MaybeAddSample(tail);
  if (size == 0) return record;

  auto compressed_record = std::make_shared<Record>(*record);
  std::string packed_data;
  packed_data.reserve(head.size() + size);
  packed_data.append(head).append(out.get(), size);
  compressed_record->data_.swap(packed_data);
  compressed_record->object_.size -= tail.size();
  compressed_record->tail_bytes_ = tail.size();
  compressed_record->dictionary_ = dictionary_->samples();
  compressed_record->dictionary_bytes_ = dictionary_bytes;
  return compressed_record;
}

std::string Record::bytes() const {
  std::string object;
  object.reserve(size());
  object.append(GetView(object_)).resize(size());
  if (tail_bytes_ == 0) return object;
  const std::string_view packed_data =
      std::string_view(data_).substr(object_.offset + object_.size);
  if (LZ4_decompress_safe_usingDict(packed_data.data(), &object[object_.size],
                                    static_cast<int>(packed_data.size()),
                                    static_cast<int>(tail_bytes_), dictionary_.get(),
                                    static_cast<int>(dictionary_bytes_)) < 0) {
    throw std::logic_error("a record's memory is corrupt");
  }
  return object;
}

}  // namespace trimtab
