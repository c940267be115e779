// A lazily expanded tree view of an encoded object, for both JSON and protobuf.

#ifndef TRIMTAB_WIRE_DIFF_WIRE_TREE_H_
#define TRIMTAB_WIRE_DIFF_WIRE_TREE_H_

#include <string_view>
#include <vector>

#include "trimtab/api/model.h"

namespace trimtab::wire_internal {

struct WireNode {
  enum class NodeKind : uint8_t { kLeaf, kMap, kList };

  // Returns the node for the JSON value `text`. A null value counts as absent.
  static WireNode FromJsonText(std::string_view text, std::string_view name = "");

  NodeKind node_kind() const;

  // Returns the members of a struct or a map, or the elements of a list. Throws protozero's
  // exceptions.
  std::vector<WireNode> GetChildren() const;

  std::string_view name{};         // The JSON name. Empty for a list element.
  std::string_view bytes{};        // Empty if absent. For a repeated field, all its occurrences.
  const TypeInfo* type = nullptr;  // The node's type in protobuf. Null if `bytes` is JSON.
};

// Returns the node `name`, or a node with empty `bytes` if there is none.
WireNode FindNode(const std::vector<WireNode>& nodes, std::string_view name);

}  // namespace trimtab::wire_internal

#endif  // TRIMTAB_WIRE_DIFF_WIRE_TREE_H_
