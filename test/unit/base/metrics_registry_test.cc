// Tests the registration of series and samplers in Metrics.

#include "support.h"
#include "trimtab/base/metrics.h"

namespace trimtab::testing {
namespace {

TEST(MetricsRegistryTest, SeriesAreSharedAndDestroyedSamplerIsRemoved) {
  const Metrics metrics;
  metrics.CounterOf("a_total", "A.", {{"k", "v"}}).Add();
  metrics.CounterOf("a_total", "A.", {{"k", "v"}}).Add(2);
  metrics.GaugeOf("b", "B.").Set(7);
  auto sampler = metrics.AddSampler([] { return std::vector<Sample>{{"c_total", "C.", {}, 4}}; });
  EXPECT_THAT(metrics.Scrape(), AllOf(HasSubstr("a_total{k=\"v\"} 3"), HasSubstr("\nb 7"),
                                      HasSubstr("# TYPE c_total counter\nc_total 4")));
  sampler.reset();
  EXPECT_THAT(metrics.Scrape(), Not(HasSubstr("c_total")));
}

TEST(MetricsRegistryTest, ConflictingTypeOrInvalidNameThrows) {
  const Metrics metrics;
  metrics.CounterOf("a_total", "A.", {{"k", "v"}}).Add();
  EXPECT_THROW(metrics.GaugeOf("a_total", "A."), std::invalid_argument);
  EXPECT_THROW(metrics.GaugeOf("no spaces", "A."), std::invalid_argument);
}

}  // namespace
}  // namespace trimtab::testing
