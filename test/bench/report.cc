#include "report.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "trimtab/api/json.h"

namespace trimtab::bench {
namespace {

double ComputeMedian(std::vector<double> samples) {
  std::ranges::sort(samples);
  return (samples[samples.size() / 2] + samples[(samples.size() - 1) / 2]) / 2;
}

std::string FormatNumber(double value) {
  return value >= 1000 ? absl::StrFormat("%.0f", value) : absl::StrFormat("%.3g", value);
}

}  // namespace

void Report::Add(const std::string& workload, const std::string& measure_name,
                 const std::string& unit, const std::string& program, double sample) {
  auto row = std::ranges::find_if(rows_, [&](const Row& other) {
    return other.workload == workload && other.measure_name == measure_name;
  });
  if (row == rows_.end()) row = rows_.insert(row, {workload, measure_name, unit, {}});
  row->samples[program].push_back(sample);
}

std::string Report::FormatTable() const {
  std::string table = absl::StrFormat("%-23s %-28s %9s %9s  %s\n", "workload", "measure", "trimtab",
                                      "floor", "peers, and how many times better Trimtab is");
  for (const Row& row : rows_) {
    const auto format_cell = [&](const char* program) {
      return row.samples.contains(program) ? FormatNumber(ComputeMedian(row.samples.at(program)))
                                           : "";
    };
    absl::StrAppendFormat(&table, "%-23s %-28s %9s %9s", row.workload,
                          row.measure_name + ", " + row.unit, format_cell("trimtab"),
                          format_cell("floor"));
    const double trimtab_median =
        row.samples.contains("trimtab") ? ComputeMedian(row.samples.at("trimtab")) : 0;
    for (const auto& [program, samples] : row.samples) {
      if (program == "trimtab" || program == "floor") continue;
      const double peer_median = ComputeMedian(samples);
      absl::StrAppendFormat(&table, "  %s %s", program, FormatNumber(peer_median));
      if (trimtab_median > 0) {
        absl::StrAppendFormat(
            &table, " (%.1fx)",
            row.unit.ends_with("/s") ? trimtab_median / peer_median : peer_median / trimtab_median);
      }
    }
    table += '\n';
  }
  return table;
}

std::string Report::FormatJson() const {
  Json::Array rows;
  for (const Row& row : rows_) {
    Json json =
        Json::Map{{"work", row.workload}, {"measure", row.measure_name}, {"unit", row.unit}};
    for (const auto& [program, samples] : row.samples)
      json.Mutable("medians").Mutable(program) = ComputeMedian(samples);
    rows.push_back(std::move(json));
  }
  return Json(rows).DumpIndented() + "\n";
}

}  // namespace trimtab::bench
