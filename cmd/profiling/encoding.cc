// Encodes a Profile in pprof's protobuf format.

#include <map>
#include <protozero/pbf_writer.hpp>
#include <set>

#include "profile.h"
#include "trimtab/base/stack_trace.h"

namespace trimtab::cmd {
namespace {

using protozero::pbf_writer;

// The field numbers of the messages in pprof's profile.proto.
struct ProfileField {
  enum : uint8_t {
    kSampleType = 1,
    kSample = 2,
    kMapping = 3,
    kLocation = 4,
    kFunction = 5,
    kStringTable = 6,
    kDurationNanos = 10
  };
};
struct ValueTypeField {
  enum : uint8_t { kType = 1, kUnit = 2 };
};
struct SampleField {
  enum : uint8_t { kLocationId = 1, kValue = 2 };
};
struct MappingField {
  enum : uint8_t { kId = 1, kMemoryLimit = 3, kFilename = 5, kHasFunctions = 7 };
};
struct LocationField {
  enum : uint8_t { kId = 1, kMappingId = 2, kAddress = 3, kLine = 4 };
};
struct LineField {
  enum : uint8_t { kFunctionId = 1, kLine = 2 };
};
struct FunctionField {
  enum : uint8_t { kId = 1, kName = 2, kSystemName = 3, kFilename = 4 };
};

// Writes the table entries that samples refer to, each when it is first used.
class ProfileTables {
 public:
  static constexpr uint64_t kMappingId = 1;

  explicit ProfileTables(pbf_writer& profile) : profile_(profile) {
    InternString("");
    const int64_t name_index = InternString("trimtab");
    pbf_writer mapping(profile_, ProfileField::kMapping);
    mapping.add_uint64(MappingField::kId, kMappingId);
    mapping.add_uint64(MappingField::kMemoryLimit, UINT64_MAX);
    mapping.add_int64(MappingField::kFilename, name_index);
    mapping.add_bool(MappingField::kHasFunctions, true);
  }

  int64_t InternString(std::string_view text) {
    const auto [entry, is_new] =
        string_indexes_.try_emplace(std::string(text), string_indexes_.size());
    if (is_new) profile_.add_string(ProfileField::kStringTable, entry->first);
    return entry->second;
  }

  // Writes the location of `address` unless it is written already. A location's ID is its address.
  void AddLocation(uintptr_t address) {
    if (!addresses_.insert(address).second) return;
    std::vector<std::pair<uint64_t, int>> lines;
    Symbolize(address, /*demangle=*/true, [&](const StackFrame& frame) {
      lines.emplace_back(InternFunction(frame), frame.line);
    });
    pbf_writer location(profile_, ProfileField::kLocation);
    location.add_uint64(LocationField::kId, address);
    location.add_uint64(LocationField::kMappingId, kMappingId);
    location.add_uint64(LocationField::kAddress, address);
    for (const auto& [function_id, line_number] : lines) {
      pbf_writer line(location, LocationField::kLine);
      line.add_uint64(LineField::kFunctionId, function_id);
      line.add_int64(LineField::kLine, line_number);
    }
  }

 private:
  uint64_t InternFunction(const StackFrame& frame) {
    const int64_t name_index = InternString(frame.function);
    const int64_t file_index = InternString(frame.file);
    const auto [entry, is_new] =
        function_ids_.try_emplace({name_index, file_index}, function_ids_.size() + 1);
    if (is_new) {
      pbf_writer function(profile_, ProfileField::kFunction);
      function.add_uint64(FunctionField::kId, entry->second);
      function.add_int64(FunctionField::kName, name_index);
      function.add_int64(FunctionField::kSystemName, name_index);
      function.add_int64(FunctionField::kFilename, file_index);
    }
    return entry->second;
  }

  pbf_writer& profile_;
  std::map<std::string, int64_t> string_indexes_;
  std::map<std::pair<int64_t, int64_t>, uint64_t> function_ids_;
  std::set<uintptr_t> addresses_;
};

}  // namespace

std::string EncodeProfile(const Profile& profile) {
  std::string bytes;
  pbf_writer writer(bytes);
  ProfileTables tables(writer);
  for (const auto& [name, unit] : profile.value_types) {
    const int64_t name_index = tables.InternString(name);
    const int64_t unit_index = tables.InternString(unit);
    pbf_writer value_type(writer, ProfileField::kSampleType);
    value_type.add_int64(ValueTypeField::kType, name_index);
    value_type.add_int64(ValueTypeField::kUnit, unit_index);
  }
  for (const auto& [addresses, values] : profile.samples) {
    for (const uintptr_t address : addresses) tables.AddLocation(address);
    pbf_writer sample(writer, ProfileField::kSample);
    sample.add_packed_uint64(SampleField::kLocationId, addresses.begin(), addresses.end());
    sample.add_packed_int64(SampleField::kValue, values.begin(), values.end());
  }
  writer.add_int64(ProfileField::kDurationNanos, absl::ToInt64Nanoseconds(profile.duration));
  return bytes;
}

}  // namespace trimtab::cmd
