#include "support.h"
#include "trimtab/api/core_v1.h"

namespace trimtab::testing {
namespace {

class RecordAnnotationTest : public ::testing::TestWithParam<Encoding> {
 protected:
  RecordPtr MakeRecord() const {
    const core::v1::ConfigMap config_map{.metadata = {.name = "a", .annotations = annotations_}};
    return Must(Record::From(GetParam() == Encoding::kJson
                                 ? ToJson(config_map)
                                 : EncodeProtobuf(core::v1::ConfigMap::kType, &config_map),
                             GetParam()));
  }

  void ExpectAllAnnotations(const Record& record) const {
    // Collect all views before comparing them, to check that a later call of annotation() does not
    // invalidate an earlier result.
    std::map<std::string, std::string_view> views;
    for (const auto& [key, value] : annotations_)
      views[key] = record.annotation(key).value_or("(absent)");
    for (const auto& [key, value] : annotations_) EXPECT_TRUE(views[key] == value) << key;
    EXPECT_EQ(record.annotation("example.com/absent"), std::nullopt);
  }

  const Map<std::string> annotations_ = {
      {"example.com/short", "\"\u2028\n"},
      {"empty", ""},
      {"example.com/long", std::string(1000, '"') + "\u00e9\\"},
      {"kubectl.kubernetes.io/last-applied-configuration", std::string(200000, 'x')}};
};

TEST_P(RecordAnnotationTest, EveryKeyIsReadable) { ExpectAllAnnotations(*MakeRecord()); }

TEST_P(RecordAnnotationTest, EveryKeyIsReadableAfterCompression) {
  RecordCompressor compressor;
  for (int i = 0; i < 3; ++i) {
    RecordPtr record = MakeRecord();
    ExpectAllAnnotations(*record);
    record = compressor.Compress(std::move(record));
    ExpectAllAnnotations(*record);
  }
}

INSTANTIATE_TEST_SUITE_P(Encodings, RecordAnnotationTest,
                         ::testing::Values(Encoding::kJson, Encoding::kProtobuf));

}  // namespace
}  // namespace trimtab::testing
