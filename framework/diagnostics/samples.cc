#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "trimtab/api/files.h"
#include "trimtab/base/log.h"
#include "trimtab/diagnostics/sources.h"

namespace trimtab {
namespace {

// Returns word `index` after the last `marker` in `text` as a number, or zero.
double ParseNumberAfter(const std::string& text, std::string_view marker, size_t index) {
  const size_t position = text.rfind(marker);
  if (position == std::string::npos) return 0;
  const std::vector<std::string> words =
      absl::StrSplit(text.substr(position + marker.size()), absl::ByAnyChar(" \n"));
  double number = 0;
  return index < words.size() && absl::SimpleAtod(words[index], &number) ? number : 0;
}

// Returns an IpExt counter from the text of /proc/self/net/netstat, or zero. Each protocol has a
// line of names, followed by a line of values.
double GetIpCounter(const std::string& netstat, const std::string& name) {
  const size_t header_start = netstat.find("IpExt: ");
  if (header_start == std::string::npos) return 0;
  const std::vector<std::string> words =
      absl::StrSplit(netstat.substr(header_start), absl::ByAnyChar(" \n"));
  const auto position = std::ranges::find(words, name);
  return position != words.end()
             ? ParseNumberAfter(netstat, "IpExt: ", position - words.begin() - 1)
             : 0;
}

}  // namespace

std::vector<Sample> CollectProcessSamples() {
  const std::string stat = ReadFile("/proc/self/stat").value_or("");
  // The field numbers of /proc/PID/stat, from proc(5). Field 2 is the command name, in parentheses.
  constexpr size_t kFirstFieldAfterName = 3;
  constexpr size_t kUserTicksField = 14;
  constexpr size_t kSystemTicksField = 15;
  constexpr size_t kThreadCountField = 20;
  constexpr size_t kStartTicksField = 22;
  constexpr size_t kVirtualBytesField = 23;
  constexpr size_t kResidentPagesField = 24;
  const auto get_stat_field = [&](size_t field_number) {
    return ParseNumberAfter(stat, ") ", field_number - kFirstFieldAfterName);
  };
  const double boot_time = ParseNumberAfter(ReadFile("/proc/stat").value_or(""), "btime ", 0);
  const auto ticks_per_second = static_cast<double>(sysconf(_SC_CLK_TCK));
  std::error_code ignored_error;
  const auto open_fd_count =
      std::distance(std::filesystem::directory_iterator("/proc/self/fd", ignored_error), {});
  rlimit fd_limit{};
  getrlimit(RLIMIT_NOFILE, &fd_limit);
  rlimit address_space_limit{};
  getrlimit(RLIMIT_AS, &address_space_limit);
  const std::string netstat = ReadFile("/proc/self/net/netstat").value_or("");
  return {
      {"process_cpu_seconds_total",
       "User and system CPU time.",
       {},
       (get_stat_field(kUserTicksField) + get_stat_field(kSystemTicksField)) / ticks_per_second},
      {"process_resident_memory_bytes",
       "Resident memory.",
       {},
       get_stat_field(kResidentPagesField) * static_cast<double>(sysconf(_SC_PAGESIZE))},
      {"process_virtual_memory_bytes", "Virtual memory.", {}, get_stat_field(kVirtualBytesField)},
      {"trimtab_dropped_log_lines_total",
       "Log lines that standard error did not accept.",
       {},
       static_cast<double>(GetDroppedLogLineCount())},
      {"process_virtual_memory_max_bytes",
       "The limit on virtual memory.",
       {},
       static_cast<double>(address_space_limit.rlim_cur)},
      {"process_network_receive_bytes_total",
       "Bytes received in the process's network namespace.",
       {},
       GetIpCounter(netstat, "InOctets")},
      {"process_network_transmit_bytes_total",
       "Bytes sent in the process's network namespace.",
       {},
       GetIpCounter(netstat, "OutOctets")},
      {"process_threads", "Threads.", {}, get_stat_field(kThreadCountField)},
      {"process_start_time_seconds",
       "Start time of the process, in seconds since the Unix epoch.",
       {},
       boot_time + get_stat_field(kStartTicksField) / ticks_per_second},
      {"process_open_fds", "Open file descriptors.", {}, static_cast<double>(open_fd_count)},
      {"process_max_fds",
       "The limit on open file descriptors.",
       {},
       static_cast<double>(fd_limit.rlim_cur)}};
}

std::vector<Sample> CollectCacheSamples(const Cluster& cluster) {
  std::map<MetricLabels, Informer::Stats> stats_by_kind;
  for (const std::shared_ptr<Informer>& informer : cluster.informers()) {
    const Resource& resource = informer->resource();
    const Informer::Stats stats = informer->stats();
    Informer::Stats& sum = stats_by_kind[{
        {"group", resource.group}, {"version", resource.version}, {"kind", resource.kind}}];
    sum.objects += stats.objects;
    sum.bytes += stats.bytes;
    sum.staleness = std::max(sum.staleness, stats.staleness);
  }
  std::vector<Sample> samples;
  for (const auto& [labels, stats] : stats_by_kind) {
    samples.push_back({"trimtab_cache_objects", "Objects in the cache.", labels,
                       static_cast<double>(stats.objects)});
    samples.push_back({"trimtab_cache_bytes", "The encoded size of the cached objects.", labels,
                       static_cast<double>(stats.bytes)});
    samples.push_back({"trimtab_cache_staleness_seconds",
                       "The time since a watch last had an event, a bookmark or a regular end.",
                       labels, absl::ToDoubleSeconds(stats.staleness)});
  }
  return samples;
}

std::vector<Sample> CollectShardSamples(const Share& share) {
  std::vector<Sample> samples;
  for (const Share::Replica& replica : share.replicas()) {
    const decltype(Sample::labels) labels = {{"replica", replica.identity},
                                             {"self", replica.self ? "true" : "false"}};
    if (share.shard_by() == ShardBy::kNamespace) {
      samples.push_back({"trimtab_shard_namespaces",
                         "Namespaces that each replica claims, as observed by this replica.",
                         labels, static_cast<double>(replica.namespace_count)});
    } else {
      samples.push_back(
          {"trimtab_shard_slots",
           "Slots, out of 4,096, that each replica claims, as observed by this replica.", labels,
           static_cast<double>(replica.slots.count())});
    }
  }
  return samples;
}

}  // namespace trimtab
