#include <gmock/gmock.h>

#include <string>

#include "trimtab/api/codec.h"
#include "trimtab/api/core_v1.h"

namespace trimtab::testing {
namespace {

class ProtobufListLimitTest : public ::testing::Test {
 protected:
  static constexpr size_t kMaxContainerCount = (size_t{256} << 20) / sizeof(core::v1::Container);
  // Each constant below is the protobuf encoding of one empty field of a PodSpec.
  static constexpr std::string_view kEmptyContainer{"\x12\x00", 2};
  static constexpr std::string_view kEmptyInitContainer{"\xa2\x01\x00", 3};
  static constexpr std::string_view kEmptyRestartPolicy{"\x1a\x00", 2};

  void AppendField(std::string_view field, size_t count = 1) {
    while (count-- > 0) message_ += field;
  }

  absl::Status DecodeSpec() { return DecodeProtobuf(core::v1::PodSpec::kType, message_, &spec_); }

  std::string message_;
  core::v1::PodSpec spec_;
};

TEST_F(ProtobufListLimitTest, ListAtTheLimitIsDecoded) {
  AppendField(kEmptyContainer, kMaxContainerCount);
  EXPECT_EQ(DecodeSpec(), absl::OkStatus());
  EXPECT_EQ(spec_.containers.size(), kMaxContainerCount);
}

TEST_F(ProtobufListLimitTest, OversizedListIsRejectedBeforeAllocation) {
  AppendField(kEmptyContainer, kMaxContainerCount + 1);
  EXPECT_EQ(DecodeSpec(), absl::InvalidArgumentError(
                              "containers: decoded lists are larger than the limit of 256 MiB"));
  EXPECT_EQ(spec_.containers.capacity(), 0U);
}

TEST_F(ProtobufListLimitTest, NonConsecutiveElementsOfAllListsAreCounted) {
  AppendField(kEmptyInitContainer, kMaxContainerCount - 10);
  AppendField(kEmptyContainer);
  AppendField(kEmptyRestartPolicy);
  AppendField(kEmptyContainer, 100);
  EXPECT_THAT(DecodeSpec().ToString(), ::testing::HasSubstr("limit of 256 MiB"));
  EXPECT_EQ(spec_.containers.size(), 10U);
}

}  // namespace
}  // namespace trimtab::testing
