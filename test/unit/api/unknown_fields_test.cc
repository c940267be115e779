#include "support.h"
#include "trimtab/api/apps_v1.h"
#include "trimtab/api/object.h"
#include "trimtab/api/registry.h"

namespace trimtab::testing {
namespace {

// Decodes a T from the protobuf `message` of a newer server.
template <class T>
T DecodeNewerMessage(std::string_view message) {
  return Must(Decode<T>({std::string(message), Encoding::kProtobuf}));
}

// The protobuf encoding of field number 99, which no generated type has, with the value 1.
constexpr std::string_view kField99IsOne = "\x98\x06\x01";

absl::StatusOr<std::string> EncodePodApply(const core::v1::Pod& pod,
                                           std::string_view subresource = "") {
  return EncodeApplyJson(core::v1::Pod::kType, &pod, subresource);
}

TEST(UnknownFieldsTest, ApplyErrorNamesPathOfNonzeroField) {
  const apps::v1::Deployment deployment{
      .spec = {.template_ = {.spec = {.containers = {{.name = "a"},
                                                     DecodeNewerMessage<core::v1::Container>(
                                                         kField99IsOne)}}}}};
  EXPECT_THAT(EncodeApplyJson(apps::v1::Deployment::kType, &deployment),
              Fails(Code::kInvalidArgument,
                    "spec.template.spec.containers[1].#99: this unknown protobuf field"));
}

TEST(UnknownFieldsTest, ApplyErrorNamesFieldOfInlinedStruct) {
  EXPECT_THAT(EncodePodApply({.spec = {.volumes = {DecodeNewerMessage<core::v1::Volume>(
                                           StrCat("\x12\x03", kField99IsOne))}}}),
              Fails(Code::kInvalidArgument, "spec.volumes[0].#99"));
}

TEST(UnknownFieldsTest, ApplyIgnoresZeroValues) {
  using std::string_view_literals::operator""sv;
  // `zeros` encodes three unknown fields: the integer 0, an empty string, and a message that
  // contains those two values.
  const auto zeros = "\x98\x06\x00\xa2\x06\x00\xaa\x06\x04\x08\x00\x12\x00"sv;
  TRIMTAB_EXPECT_OK(EncodePodApply({.spec = DecodeNewerMessage<core::v1::PodSpec>(zeros)}));
  for (const auto nonzero : {"\xb2\x06\x02on"sv, "\xb2\x06\x04\x08\x00\x10\x01"sv}) {
    EXPECT_THAT(
        EncodePodApply({.spec = DecodeNewerMessage<core::v1::PodSpec>(StrCat(zeros, nonzero))}),
        Fails(Code::kInvalidArgument, "spec.#102"));
  }
}

TEST(UnknownFieldsTest, StatusIsCheckedOnlyForStatusSubresource) {
  const core::v1::Pod pod{.status = DecodeNewerMessage<core::v1::PodStatus>(kField99IsOne)};
  TRIMTAB_EXPECT_OK(EncodePodApply(pod));
  EXPECT_THAT(EncodePodApply(pod, "status"), Fails(Code::kInvalidArgument, "status.#99"));
}

TEST(UnknownFieldsTest, StatusApplyIgnoresSpec) {
  TRIMTAB_EXPECT_OK(
      EncodePodApply({.spec = DecodeNewerMessage<core::v1::PodSpec>(kField99IsOne)}, "status"));
}

TEST(UnknownFieldsTest, ApplyIgnoresManagedFields) {
  TRIMTAB_EXPECT_OK(EncodePodApply(
      {.metadata = {
           .managed_fields = {DecodeNewerMessage<meta::v1::ManagedFieldsEntry>(kField99IsOne)}}}));
}

TEST(UnknownFieldsTest, ApplyKeepsUnknownJsonField) {
  EXPECT_THAT(EncodePodApply(Must(FromYaml<core::v1::Pod>("spec: {future: 1}"))),
              IsOkAnd(HasSubstr(R"("future":1)")));
}

TEST(UnknownFieldsTest, ConvertRejectsUnknownProtobufField) {
  EXPECT_THAT(
      Convert<Object>(core::v1::Pod{.spec = DecodeNewerMessage<core::v1::PodSpec>(kField99IsOne)}),
      Fails(Code::kInvalidArgument, "spec.#99"));
}

}  // namespace
}  // namespace trimtab::testing
