// `trimtab list` and `trimtab history`.

#include <algorithm>

#include "absl/strings/ascii.h"
#include "operator_client.h"
#include "serviceinstance.h"
#include "trimtab/api/conditions.h"

namespace trimtab::cmd {
namespace {

using Row = std::vector<std::string>;

void PrintTable(std::vector<Row> rows) {
  constexpr size_t kColumnGap = 3;
  std::vector<size_t> widths(rows[0].size());
  for (Row& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      std::ranges::replace_if(row[i], absl::ascii_iscntrl, ' ');
      widths[i] = std::max(widths[i], row[i].size());
    }
  }
  for (const Row& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i)
      line += row[i] + std::string(widths[i] - row[i].size() + kColumnGap, ' ');
    std::cout << absl::StripTrailingAsciiWhitespace(line) << '\n';
  }
}

template <class Status>
Row AppendStatusColumns(Row row, const Status& status) {
  const auto* ready = FindCondition(status.conditions, "Ready");
  row.insert(row.end(), {status.phase.value_or("Pending"),
                         ready != nullptr ? ready->status : "False", status.message.value_or("")});
  return row;
}

}  // namespace

absl::Status ListPackages(const CommonFlags& flags) {
  TRIMTAB_ASSIGN_OR_RETURN(const Client client, ConnectToTrimtab(flags));
  TRIMTAB_ASSIGN_OR_RETURN(const auto bindings, Api<ServiceBinding>(client).List());
  TRIMTAB_ASSIGN_OR_RETURN(const auto instances,
                           Api<v1alpha1::ServiceInstance>(client).List({flags.namespace_}));
  std::vector<Row> rows = {{"NAME", "VERSION", "PHASE", "READY", "MESSAGE"}};
  for (const ServiceBinding& binding : bindings.items) {
    rows.push_back(AppendStatusColumns(
        {binding.metadata.name, binding.status.version.value_or(binding.spec.version)},
        binding.status));
  }
  PrintTable(rows);
  if (instances.items.empty()) return absl::OkStatus();
  rows = {{"INSTANCE", "OF", "KIND", "PHASE", "READY", "MESSAGE"}};
  for (const auto& instance : instances.items) {
    rows.push_back(AppendStatusColumns(
        {KeyOf(instance).ToString(), instance.spec.binding, instance.status.resource->kind},
        instance.status));
  }
  std::cout << '\n';
  PrintTable(rows);
  return absl::OkStatus();
}

absl::Status PrintHistory(const CommonFlags& flags) {
  TRIMTAB_ASSIGN_OR_RETURN(const Client client, ConnectToTrimtab(flags));
  TRIMTAB_ASSIGN_OR_RETURN(const ServiceBinding binding, GetBinding(client, flags.name));
  std::vector<Row> rows = {{"REVISION", "TIME", "ACTION", "VERSION", "OUTCOME", "MESSAGE"}};
  for (const auto& entry : binding.status.history) {
    rows.push_back({StrCat(entry.revision), entry.time, entry.action, entry.version, entry.outcome,
                    entry.message.value_or("")});
  }
  PrintTable(rows);
  return absl::OkStatus();
}

}  // namespace trimtab::cmd
