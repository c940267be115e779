#include <protozero/pbf_writer.hpp>

#include "framework/wire/framing.h"
#include "support.h"
#include "trimtab/api/core_v1.h"
#include "trimtab/base/random.h"

namespace trimtab::testing {
namespace {

using core::v1::ConfigMap;
using trimtab::internal::ListReader;
using trimtab::internal::WatchReader;

// Protobuf field numbers of a list, a WatchEvent and a RawExtension.
constexpr uint32_t kListMetadataField = 1;
constexpr uint32_t kListItemsField = 2;
constexpr uint32_t kEventTypeField = 1;
constexpr uint32_t kEventObjectField = 2;
constexpr uint32_t kRawExtensionField = 1;

const ConfigMap kSample{
    .metadata =
        {.name = "a",
         .namespace_ = "ns",
         .uid = "u",
         .resource_version = "7",
         .generation = 3,
         .labels = {{"l", "v"}},
         .annotations = {{"trimtab.dev/paused", "true"}},
         .owner_references =
             {{.api_version = "v1", .kind = "K", .name = "o", .uid = "ou", .controller = true}},
         .finalizers = {"x/y"},
         .managed_fields =
             {{.manager = "kubectl", .operation = "Apply", .fields_v1 = R"({"f:a":{}})"},
              {.manager = "trimtab/x", .operation = "Apply", .fields_v1 = R"({"f:b":{}})"}}},
    .data = {{"text", "}]\"\\{ \\\\\"managedFields\":\n"}}};

std::string EncodeSample(Encoding encoding) {
  return encoding == Encoding::kJson ? ToJson(kSample) : EncodeProtobuf(ConfigMap::kType, &kSample);
}

class WireTest : public ::testing::TestWithParam<Encoding> {
 protected:
  static bool IsJsonEncoding() { return GetParam() == Encoding::kJson; }

  static std::string EncodeList() {
    const std::string item = EncodeSample(GetParam());
    if (IsJsonEncoding())
      return StrCat(R"({"items": [)", item, ",\n", item,
                    R"(],"n":1,"metadata":{"resourceVersion":"9"}})", "\n");
    const meta::v1::ListMeta metadata{.resource_version = "9"};
    std::string list;
    protozero::pbf_writer writer(list);
    writer.add_bytes(kListMetadataField, EncodeProtobuf(meta::v1::ListMeta::kType, &metadata));
    writer.add_bytes(kListItemsField, item);
    writer.add_bytes(kListItemsField, item);
    return Envelope{"v1", "ConfigMapList", list}.Serialize();
  }

  static std::string EncodeWatchEvent() {
    if (IsJsonEncoding())
      return StrCat(R"({"type":"ADDED","object":)", EncodeSample(GetParam()), "}\n");
    std::string object;
    protozero::pbf_writer(object).add_bytes(kRawExtensionField, ToProtobuf(kSample));
    std::string event;
    protozero::pbf_writer writer(event);
    writer.add_bytes(kEventTypeField, "ADDED");
    writer.add_bytes(kEventObjectField, object);
    return std::string{0, 0, static_cast<char>(event.size() >> 8),
                       static_cast<char>(event.size())} +
           event;
  }
};

TEST_P(WireTest, ListParsesWithAnyChunkSize) {
  const std::string list = EncodeList();
  for (size_t chunk_bytes = 1; chunk_bytes <= list.size(); chunk_bytes += 1 + chunk_bytes / 8) {
    ListReader reader(GetParam());
    std::vector<std::string> items;
    for (size_t offset = 0; offset < list.size(); offset += chunk_bytes) {
      TRIMTAB_ASSERT_OK(reader.Feed(list.substr(offset, chunk_bytes), [&](std::string_view item) {
        items.emplace_back(item);
        return absl::OkStatus();
      }));
    }
    ASSERT_THAT(items, ElementsAre(EncodeSample(GetParam()), EncodeSample(GetParam())))
        << chunk_bytes;
    ASSERT_EQ(Must(reader.Finish()).resource_version, "9");
  }
}

TEST_P(WireTest, TruncatedListFails) {
  const std::string list = EncodeList();
  const size_t trailer_bytes = IsJsonEncoding() ? 1 : 4;
  for (size_t size = 0; size < list.size() - trailer_bytes; ++size) {
    ListReader reader(GetParam());
    TRIMTAB_ASSERT_OK(
        reader.Feed(list.substr(0, size), [](std::string_view) { return absl::OkStatus(); }));
    ASSERT_FALSE(reader.Finish().ok()) << size;
  }
}

TEST_P(WireTest, WatchDeliversOnlyCompleteEvents) {
  const std::string stream = EncodeWatchEvent() + EncodeWatchEvent();
  WatchReader reader(GetParam());
  size_t event_count = 0;
  for (size_t offset = 0; offset < stream.size(); ++offset) {
    TRIMTAB_ASSERT_OK(
        reader.Feed(stream.substr(offset, 1), [&](std::string_view type, std::string_view bytes) {
          EXPECT_EQ(type, "ADDED");
          EXPECT_EQ(bytes, EncodeSample(GetParam()));
          ++event_count;
          return absl::OkStatus();
        }));
    ASSERT_EQ(event_count, (offset + 1) / EncodeWatchEvent().size());
  }
}

TEST_P(WireTest, HtmlBodyFails) {
  const std::string page = "<html>\n<body>Bad gateway</body></html>\n";
  EXPECT_FALSE(ListReader(GetParam()).Feed(page, [](auto) { return absl::OkStatus(); }).ok());
  EXPECT_FALSE(
      WatchReader(GetParam()).Feed(page, [](auto, auto) { return absl::OkStatus(); }).ok());
}

TEST_P(WireTest, RecordKeepsMetadataAndOnlyTrimtabManagedFields) {
  const RecordPtr record = Must(Record::From(EncodeSample(GetParam()), GetParam()));
  EXPECT_EQ(record->key(), "ns/a");
  EXPECT_EQ(record->uid(), "u");
  EXPECT_EQ(record->resource_version(), "7");
  EXPECT_EQ(record->generation(), 3);
  EXPECT_EQ(record->label("l"), "v");
  EXPECT_EQ(record->annotation("trimtab.dev/paused"), "true");
  EXPECT_EQ(record->controller().value_or(Record::Owner()).uid, "ou");
  EXPECT_THAT(record->finalizers(), ElementsAre("x/y"));
  EXPECT_EQ(record->GetAppliedFields("trimtab/x"), R"({"f:b":{}})");
  EXPECT_EQ(record->GetAppliedFields("kubectl"), "");
  ConfigMap expected_object = kSample;
  expected_object.metadata.managed_fields.clear();
  EXPECT_EQ(Must(record->As<ConfigMap>()), expected_object);
}

// The test adds enough records to fill the compression dictionary, and reads them after the
// compressor has been destroyed.
TEST_P(WireTest, CompressedRecordEqualsOriginal) {
  std::vector<std::pair<RecordPtr, RecordPtr>> pairs;
  {
    RecordCompressor compressor;
    EXPECT_EQ(compressor.Compress(nullptr), nullptr);
    std::string shared_text;
    for (size_t i = 0; i < 3000; ++i) {
      if (i % 100 == 0) shared_text = RandomText(i * 4);
      ConfigMap config_map = kSample;
      config_map.metadata.name = StrCat("map-", i);
      config_map.data = {{"alike", shared_text}, {"own", RandomText(i % 7 == 0 ? 5000 : i % 50)}};
      const RecordPtr original = Must(Record::From(
          GetParam() == Encoding::kJson ? ToJson(config_map)
                                        : EncodeProtobuf(ConfigMap::kType, &config_map),
          GetParam()));
      pairs.emplace_back(original, compressor.Compress(compressor.Compress(original)));
    }
  }
  int compressed_count = 0;
  for (const auto& [original, stored_record] : pairs) {
    compressed_count += stored_record != original ? 1 : 0;
    ASSERT_TRUE(stored_record->bytes() == original->bytes()) << original->key();
    ASSERT_EQ(stored_record->size(), original->size());
    ASSERT_EQ(stored_record->key(), original->key());
    ASSERT_EQ(stored_record->label("l"), "v");
    ASSERT_EQ(stored_record->GetAppliedFields("trimtab/x"), R"({"f:b":{}})");
    ASSERT_TRUE(Must(stored_record->As<ConfigMap>()) == Must(original->As<ConfigMap>()));
  }
  EXPECT_GT(compressed_count, 300);
}

INSTANTIATE_TEST_SUITE_P(Encodings, WireTest,
                         ::testing::Values(Encoding::kJson, Encoding::kProtobuf));

TEST(RecordTest, ManagedFieldsAreRemovedAtAnyPosition) {
  for (const char* metadata :
       {R"({"managedFields":[],"name":"a"})", R"({ "name":"a" , "managedFields" : [] })"}) {
    const RecordPtr record =
        Must(Record::From(StrCat(R"({"metadata":)", metadata, "}"), Encoding::kJson));
    EXPECT_EQ(Must(Json::Parse(record->bytes())), MustParseYaml("metadata: {name: a}"));
  }
}

}  // namespace
}  // namespace trimtab::testing
