// A registry of Prometheus metrics. There is no global registry; ProcessorMap::metrics() returns
// the registry that `trimtab run` serves.
//
//   Counter backups = metrics.CounterOf("backups_total", "Backups taken.", {{"kind", "full"}});
//   backups.Add();
// Metrics, Counter, Gauge and Histogram are thread-safe handles that keep the registry alive, and
// copies share their state.

#ifndef TRIMTAB_BASE_METRICS_H_
#define TRIMTAB_BASE_METRICS_H_

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace trimtab {

using MetricLabels = std::map<std::string, std::string>;

// A series whose value only increases.
class Counter {
 public:
  void Add(double amount = 1) const;

 private:
  friend class Metrics;
  explicit Counter(std::shared_ptr<void> series) : series_(std::move(series)) {}
  std::shared_ptr<void> series_;
};

// A series whose value can increase and decrease.
class Gauge {
 public:
  void Set(double value) const;
  void Add(double amount) const;

 private:
  friend class Metrics;
  explicit Gauge(std::shared_ptr<void> series) : series_(std::move(series)) {}
  std::shared_ptr<void> series_;
};

// A series that counts observed values in buckets.
class Histogram {
 public:
  void Observe(double value) const;

 private:
  friend class Metrics;
  explicit Histogram(std::shared_ptr<void> series) : series_(std::move(series)) {}
  std::shared_ptr<void> series_;
};

// Returns `count` histogram bounds from `start`. Each bound is the previous bound times `factor`.
// Prometheus' Go client multiplies the same way, so the floating-point `le` labels are identical.
std::vector<double> MakeExponentialBounds(double start, double factor, int count);

// A metric value that is computed at scrape time. It is a counter if `name` ends in "_total", and
// otherwise a gauge.
struct Sample {
  std::string name{};
  std::string help{};
  MetricLabels labels{};
  double value = 0;
};

// The registry, which creates series and formats them for a scrape.
class Metrics {
 public:
  using Sampler = std::function<std::vector<Sample>()>;

  Metrics();

  // Returns the counter for `name` and `labels`, and registers it on first use. Throws
  // std::invalid_argument if `name` is invalid in Prometheus, or belongs to a metric of another
  // type.
  Counter CounterOf(const std::string& name, const std::string& help,
                    const MetricLabels& labels = {}) const;
  // Like CounterOf, for a gauge.
  Gauge GaugeOf(const std::string& name, const std::string& help,
                const MetricLabels& labels = {}) const;
  // Like CounterOf, for a histogram with the bucket boundaries `upper_bounds`.
  Histogram HistogramOf(const std::string& name, const std::string& help,
                        const std::vector<double>& upper_bounds,
                        const MetricLabels& labels = {}) const;

  // Calls `sampler` at each scrape until the returned handle is destroyed. Destroying the handle
  // waits for a call in progress.
  [[nodiscard]] std::shared_ptr<void> AddSampler(Sampler sampler) const;

  // Returns all metrics in Prometheus' text format.
  std::string Scrape() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace trimtab

#endif  // TRIMTAB_BASE_METRICS_H_
