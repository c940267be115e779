#ifndef TRIMTAB_RUNTIME_PROCESSOR_SOURCES_H_
#define TRIMTAB_RUNTIME_PROCESSOR_SOURCES_H_

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "trimtab/runtime/processor.h"

namespace trimtab::runtime_internal {

// Returns, for example, "Deployment default/web", followed by " in CLUSTER" if `cluster` is not
// empty.
std::string DescribeObject(const Resource& resource, std::string_view key,
                           std::string_view cluster = "");

// Returns the key of the object that the controller reference of `child` names. Returns nullopt if
// `child` has no controller, or if the controller's kind is not `owner`.
std::optional<std::string> GetControllerKey(const Record& child, const Resource& owner);

// The informers and indexes that a processor has declared. Immutable after Open. If a Find or Check
// method fails, its error names the declaration that the processor must add.
class Sources {
 public:
  // One For, Owns, Watches or Reads declaration, with its informer.
  struct Source {
    std::string DescribeKey(std::string_view key) const {
      return runtime_internal::DescribeObject(spec.resource, key, spec.cluster);
    }
    bool is_reads_or_watches() const { return spec.role >= ProcessorSpec::Role::kWatches; }
    bool is_sharded() const { return informer->options().share != nullptr; }

    const ProcessorSpec::Source& spec;
    Cluster& cluster;
    std::shared_ptr<Informer> informer;
  };

  // One declared index, which is added to every informer of its kind in `cluster`.
  struct Index {
    std::string cluster;
    std::map<const Informer*, Informer::Index> by_informer;
  };

  // `spec` must outlive this object.
  explicit Sources(const ProcessorSpec& spec) : spec_(spec) {}

  // Starts or shares an informer for each declaration, and adds the indexes.
  absl::Status Open(Cluster& cluster);

  const std::vector<Source>& all() const { return sources_; }
  // Returns the informer of the For kind.
  Informer& primary() const { return *sources_[0].informer; }
  // Whether `key` is in a watched namespace and in this replica's shard.
  bool IsKeyAssigned(std::string_view key) const;
  // Returns the first source that uses `informer`, which must belong to this processor.
  const Source& GetSource(const Informer& informer) const;

  using SourceList = absl::InlinedVector<const Source*, 4>;
  // Returns the sources that can serve a read of `resource` in `cluster`, with those of Reads and
  // Watches first. Fails if there is none.
  absl::StatusOr<SourceList> FindReadable(const Resource& resource, std::string_view cluster) const;
  // Returns the first source that is declared for the cluster named `cluster`.
  absl::StatusOr<const Source*> FindFirstInCluster(std::string_view cluster) const;
  // Returns the informer of the Owns declaration for `api_version` and `kind`.
  absl::StatusOr<Informer*> FindOwnedInformer(std::string_view api_version,
                                              std::string_view kind) const;
  absl::StatusOr<const Index*> FindIndex(const Resource& resource, std::string_view name) const;
  // Fails if `source` caches only this replica's shard.
  absl::Status CheckUnsharded(const Source& source) const;

 private:
  // Returns the options of `source`, with a shard filter if the source is sharded.
  InformerOptions MakeInformerOptions(const ProcessorSpec::Source& source) const;
  // Returns a terminal error that states `problem`, and tells the user to add the builder method
  // `call`.
  absl::Status MakeUndeclaredError(std::string_view problem, std::string_view call) const;

  const ProcessorSpec& spec_;
  std::vector<Source> sources_;
  std::vector<Index> indexes_;  // `indexes_[i]` corresponds to `spec_.indexes[i]`.
};

}  // namespace trimtab::runtime_internal

#endif  // TRIMTAB_RUNTIME_PROCESSOR_SOURCES_H_
