// Operations on FieldsV1, the tree in a managedFields entry. A child is "f:NAME" for a member,
// "k:{KEYS}" for a list item by its merge keys, or "v:VALUE" for an item of a set. A node is in the
// set if it has no children or has the child ".". Null is the empty set.

#ifndef TRIMTAB_RUNTIME_OWNED_FIELD_SET_H_
#define TRIMTAB_RUNTIME_OWNED_FIELD_SET_H_

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "trimtab/api/json.h"

namespace trimtab::runtime_internal {

// The names of the nodes from the root of a field set.
using FieldPath = std::vector<std::string>;

inline std::string MakeMemberName(std::string_view member) { return std::string("f:") += member; }
inline bool IsLeaf(const Json& fields) { return fields.is_map() && fields.AsMap().empty(); }

// Replaces `fields` with its union with `added_fields`.
void AddFields(const Json& added_fields, Json& fields);
// Removes the nodes of `subtracted_fields` from `fields`.
void SubtractFields(const Json& subtracted_fields, Json& fields);

// Adds the node at `path` to `fields`.
void AddPath(const FieldPath& path, Json& fields);
// Removes the node at `path`, and everything below it, from `fields`.
void EraseSubtree(const FieldPath& path, Json& fields);

// Maps the items of one list to their nodes in a field set.
class ListItemIndex {
 public:
  // `fields` is the list's node.
  explicit ListItemIndex(const Json& fields);

  // Returns the number of items in the field set, which is zero for an atomic list.
  size_t size() const { return node_names_.size(); }

  // Returns the name of the node that `item` has or would have.
  std::string GetNodeName(const Json& item) const;

  // Returns whether the list item `declared` refers to the item `stored`. A merge key that
  // `declared` omits matches any value, since the server may have defaulted it.
  bool CanIdentify(const Json& declared, const Json& stored) const;

 private:
  std::set<std::string> key_names_;
  // Maps an item's merge keys or value, as Json::Dump prints them, to the name of its node.
  std::map<std::string, std::string> node_names_;
};

}  // namespace trimtab::runtime_internal

#endif  // TRIMTAB_RUNTIME_OWNED_FIELD_SET_H_
