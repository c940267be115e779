#include "trimtab/base/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

#include <list>
#include <stdexcept>

#include "absl/synchronization/mutex.h"
#include "trimtab/api/text.h"

namespace trimtab {
namespace {

template <class Builder, class... Arguments>
void* RegisterSeries(Builder builder, prometheus::Registry& registry, const std::string& name,
                     const std::string& help, const Arguments&... arguments) try {
  return &builder.Name(name).Help(help).Register(registry).Add(arguments...);
} catch (const std::invalid_argument& error) {
  throw std::invalid_argument(StrCat("metric \"", name, "\": ", error.what()));
}

void AppendSample(const Sample& sample, prometheus::MetricFamily& family) {
  family.name = sample.name;
  family.help = sample.help;
  family.type = sample.name.ends_with("_total") ? prometheus::MetricType::Counter
                                                : prometheus::MetricType::Gauge;
  prometheus::ClientMetric& metric = family.metric.emplace_back();
  for (const auto& [name, value] : sample.labels) metric.label.push_back({name, value});
  metric.counter.value = metric.gauge.value = sample.value;
}

}  // namespace

void Counter::Add(double amount) const {
  static_cast<prometheus::Counter*>(series_.get())->Increment(amount);
}

void Gauge::Set(double value) const { static_cast<prometheus::Gauge*>(series_.get())->Set(value); }

void Gauge::Add(double amount) const {
  static_cast<prometheus::Gauge*>(series_.get())->Increment(amount);
}

void Histogram::Observe(double value) const {
  static_cast<prometheus::Histogram*>(series_.get())->Observe(value);
}

std::vector<double> MakeExponentialBounds(double start, double factor, int count) {
  std::vector<double> bounds;
  for (double bound = start; std::ssize(bounds) < count; bound *= factor) bounds.push_back(bound);
  return bounds;
}

struct Metrics::State {
  prometheus::Registry registry;
  absl::Mutex mutex;
  std::list<Sampler> samplers ABSL_GUARDED_BY(mutex);
};

Metrics::Metrics() : state_(std::make_shared<State>()) {}

Counter Metrics::CounterOf(const std::string& name, const std::string& help,
                           const MetricLabels& labels) const {
  return Counter(
      {state_, RegisterSeries(prometheus::BuildCounter(), state_->registry, name, help, labels)});
}

Gauge Metrics::GaugeOf(const std::string& name, const std::string& help,
                       const MetricLabels& labels) const {
  return Gauge(
      {state_, RegisterSeries(prometheus::BuildGauge(), state_->registry, name, help, labels)});
}

Histogram Metrics::HistogramOf(const std::string& name, const std::string& help,
                               const std::vector<double>& upper_bounds,
                               const MetricLabels& labels) const {
  return Histogram({state_, RegisterSeries(prometheus::BuildHistogram(), state_->registry, name,
                                           help, labels, upper_bounds)});
}

std::shared_ptr<void> Metrics::AddSampler(Sampler sampler) const {
  const absl::MutexLock lock(&state_->mutex);
  const auto entry = state_->samplers.insert(state_->samplers.end(), std::move(sampler));
  return {state_.get(), [state = state_, entry](void*) {
            const absl::MutexLock erase_lock(&state->mutex);
            state->samplers.erase(entry);
          }};
}

std::string Metrics::Scrape() const {
  std::map<std::string, prometheus::MetricFamily> sampled_families;
  {
    const absl::MutexLock lock(&state_->mutex);
    for (const Sampler& sampler : state_->samplers) {
      for (const Sample& sample : sampler()) AppendSample(sample, sampled_families[sample.name]);
    }
  }
  std::vector<prometheus::MetricFamily> families = state_->registry.Collect();
  for (auto& [name, family] : sampled_families) families.push_back(std::move(family));
  return prometheus::TextSerializer().Serialize(families);
}

}  // namespace trimtab
