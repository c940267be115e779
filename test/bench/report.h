#ifndef TRIMTAB_TEST_BENCH_REPORT_H_
#define TRIMTAB_TEST_BENCH_REPORT_H_

#include <map>
#include <string>
#include <vector>

namespace trimtab::bench {

// Collects samples, and formats the median of each measure.
class Report {
 public:
  void Add(const std::string& workload, const std::string& measure_name, const std::string& unit,
           const std::string& program, double sample);

  std::string FormatTable() const;
  std::string FormatJson() const;

 private:
  // The samples of one measured quantity, such as "peak-memory", in one workload.
  struct Row {
    std::string workload;
    std::string measure_name;
    std::string unit;
    std::map<std::string, std::vector<double>> samples;  // Keyed by program name.
  };

  std::vector<Row> rows_;
};

}  // namespace trimtab::bench

#endif  // TRIMTAB_TEST_BENCH_REPORT_H_
