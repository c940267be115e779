// Measures the cost of single operations, without a server.

#include <benchmark/benchmark.h>

#include "sample_pod.h"
#include "trimtab/api/codec.h"
#include "trimtab/runtime/apply_configuration.h"
#include "trimtab/wire/record.h"

namespace trimtab::bench {
namespace {

using core::v1::Pod;

template <class Operation>
void RegisterOperation(const char* name, const Operation& operation) {
  benchmark::RegisterBenchmark(name, [operation](benchmark::State& state) {
    while (state.KeepRunning()) benchmark::DoNotOptimize(operation());
  })->Unit(benchmark::kMicrosecond);
}

void RegisterCodecs() {
  const Pod pod = MakeSamplePod(1);
  const std::string json = ToJson(pod);
  const std::string protobuf = ToProtobuf(pod);
  const std::string message = EncodeProtobuf(Pod::kType, &pod);
  const std::string yaml = *ToYaml(pod);
  RegisterOperation("pod/decode-protobuf", [=] { return FromProtobuf<Pod>(protobuf); });
  RegisterOperation("pod/decode-json", [=] { return FromJson<Pod>(json); });
  RegisterOperation("pod/decode-yaml", [=] { return FromYaml<Pod>(yaml); });
  RegisterOperation("pod/encode-protobuf", [=] { return ToProtobuf(pod); });
  RegisterOperation("pod/encode-json", [=] { return ToJson(pod); });
  RegisterOperation("pod/encode-yaml", [=] { return ToYaml(pod); });
  RegisterOperation("pod/store-protobuf",
                    [=] { return Record::From(message, Encoding::kProtobuf); });
  RegisterOperation("pod/store-json", [=] { return Record::From(json, Encoding::kJson); });
  RegisterOperation("pod/digest-apply-configuration",
                    [=] { return ApplyConfiguration(*ToJsonValue(pod)); });
}

}  // namespace
}  // namespace trimtab::bench

int main(int argc, char** argv) {
  trimtab::bench::RegisterCodecs();
  benchmark::Initialize(&argc, argv);
  benchmark::RunSpecifiedBenchmarks();
}
