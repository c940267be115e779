// Runs the fuzz targets on their seeds, and on the inputs that exposed bugs.

#include "support.h"
#include "targets.h"

namespace trimtab::testing {
namespace {

TEST(FuzzTest, SeedsAreAcceptedAndTheirPrefixesViolateNoProperty) {
  for (const auto& [name, run, seeds] : fuzz::GetTargets()) {
    for (const std::string& seed : seeds) {
      EXPECT_TRUE(run(seed)) << name << " " << seed;
      for (size_t size = 0; size < seed.size(); ++size)
        EXPECT_NO_THROW(run(seed.substr(0, size))) << name << " " << seed.substr(0, size);
    }
  }
}

TEST(FuzzTest, YamlRoundTripPreservesNoncharactersAndLongKeys) {
  for (const std::string& text : {std::string("a\uFFFF"), std::string("\uFFFD\uFDD0"),
                                  std::string("\U0001FFFE"), std::string(300, '\x01')}) {
    const Json value = Json::Map{{text, text}, {"z", Json::Array{text}}};
    EXPECT_EQ(Must(ParseYaml(DumpYaml(value))), value) << DumpYaml(value);
  }
  EXPECT_EQ(DumpYaml("\u00e9\uFFFD"), "\"\u00e9\uFFFD\"\n");
}

}  // namespace
}  // namespace trimtab::testing
