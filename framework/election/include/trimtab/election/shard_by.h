#ifndef TRIMTAB_ELECTION_SHARD_BY_H_
#define TRIMTAB_ELECTION_SHARD_BY_H_

#include <cstdint>

namespace trimtab {

// The unit that replicas divide among themselves.
enum class ShardBy : uint8_t {
  kKey,
  kNamespace,  // Lets the API server filter each replica's lists and watches.
};

}  // namespace trimtab

#endif  // TRIMTAB_ELECTION_SHARD_BY_H_
