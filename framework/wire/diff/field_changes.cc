#include "trimtab/wire/field_changes.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "diff/wire_tree.h"
#include "metadata_wire.h"
#include "trimtab/api/json.h"
#include "trimtab/api/text.h"
#include "trimtab/api/utf8.h"

namespace trimtab {
namespace {

using wire_internal::FindNode;
using wire_internal::WireNode;
using NodeKind = WireNode::NodeKind;
using Nodes = std::vector<WireNode>;

constexpr size_t kMaxDepth = 32;
constexpr size_t kMaxPathBytes = 256;

// One step of a field path, with the node that it leads to in the new object.
struct PathElement {
  WireNode after;
  int index = -1;  // The list index, or -1 for a member.
};
using Path = std::span<const PathElement>;

// Returns the member name `name` with its JSON escapes decoded; the server writes "<" as \u003c,
// for example. A name from protobuf contains no backslash, and is returned unchanged.
std::string UnescapeName(std::string_view name) {
  if (!name.contains('\\')) return std::string(name);
  return Json::Parse(StrCat("\"", name, "\"")).value_or(name).AsString();
}

std::string FormatPath(Path path) {
  const auto is_plain_character = [](char c) {
    return absl::ascii_isalnum(c) || c == '-' || c == '_';
  };
  std::string text;
  for (const auto& [node, index] : path) {
    if (index >= 0) {
      text += StrCat("[", index, "]");
    } else if (std::ranges::all_of(node.name, is_plain_character)) {
      text.append(text.empty() ? "" : ".").append(node.name);
    } else {
      text += StrCat("[", UnescapeName(node.name), "]");
    }
  }
  return SanitizeUtf8(text, kMaxPathBytes);
}

// Whether `element` contains every string value of a FieldsV1 key such as k:{\"name\":\"app\"}.
// This distinguishes list elements without the schema.
bool CouldIdentifyElement(std::string_view key, std::string_view element) {
  constexpr std::string_view kQuote = "\\\"";
  for (size_t position = 0; (position = key.find(":\\\"", position)) != std::string_view::npos;) {
    position += 1 + kQuote.size();
    if (element.find(key.substr(position, key.find(kQuote, position) - position)) ==
        std::string_view::npos) {
      return false;
    }
  }
  return key != ".";
}

// Returns the length of the longest prefix of `path` that the FieldsV1 set `fields` owns. The
// prefix is either all of `path`, or ends at a field that is owned with all its descendants.
// Returns -1 if `fields` doesn't own `path`.
int GetOwnedDepth(const WireNode& fields, Path path) {
  if (path.empty() || fields.bytes == "{}") return 0;
  int max_depth = -1;
  for (const WireNode& member : fields.GetChildren()) {
    const bool matches_path =
        path[0].index >= 0
            ? CouldIdentifyElement(member.name, path[0].after.bytes)
            : member.name.starts_with("f:") && member.name.substr(2) == path[0].after.name;
    const int child_depth = matches_path ? GetOwnedDepth(member, path.subspan(1)) : -1;
    if (child_depth >= 0) max_depth = std::max(max_depth, child_depth + 1);
  }
  return max_depth;
}

// Traverses two versions of an object, and collects the paths at which they differ.
class FieldComparator {
 public:
  FieldChanges Run(const WireNode& before, const WireNode& after,
                   const WireNode& after_with_managed_fields) try {
    const Nodes members = after.GetChildren();
    metadata_ = FindNode(after_with_managed_fields.bytes.data() == after.bytes.data()
                             ? members
                             : after_with_managed_fields.GetChildren(),
                         "metadata");
    CompareMembers(before.GetChildren(), members);
    return std::move(changes_);
  } catch (const protozero::exception&) {
    return std::move(changes_);
  }

 private:
  void Compare(const WireNode& before, const PathElement& path_element, bool is_added_or_removed) {
    const WireNode& after = path_element.after;
    if ((before.bytes == after.bytes && !is_added_or_removed) || changes_.is_truncated) return;
    path_.push_back(path_element);
    const NodeKind kind = after.bytes.empty() ? before.node_kind() : after.node_kind();
    const size_t previous_path_count = changes_.paths.size();
    const bool should_descend = path_.size() < kMaxDepth &&
                                (before.bytes.empty() || before.node_kind() == kind) &&
                                !(is_added_or_removed && path_element.index >= 0);
    if (should_descend && kind == NodeKind::kMap)
      CompareMembers(before.GetChildren(), after.GetChildren());
    if (should_descend && kind == NodeKind::kList)
      CompareElements(before.GetChildren(), after.GetChildren());
    if (!should_descend || kind == NodeKind::kLeaf ||
        (is_added_or_removed && changes_.paths.size() == previous_path_count))
      RecordChangedPath();
    path_.pop_back();
  }

  bool IsIgnoredField(std::string_view name) const {
    // apiVersion and kind are ignored because an object from a list omits them, whereas the same
    // object from a watch has them.
    if (path_.empty()) return name == "apiVersion" || name == "kind";
    if (path_[0].after.name != "metadata") return false;
    return path_.size() == 1
               ? name == "resourceVersion" || name == "generation" || name == "managedFields"
               : name == "trimtab.dev/intent" ||
                     name == "kubectl.kubernetes.io/last-applied-configuration";
  }

  // Compares the members of two maps. The server encodes members in a stable order, so the search
  // for each member in `before` starts after the previous match, and any skipped member was
  // removed.
  void CompareMembers(const Nodes& before, const Nodes& after) {
    auto next_old_member = before.begin();
    const auto record_removals_until = [&](Nodes::const_iterator end) {
      for (; next_old_member < end; ++next_old_member) {
        if (!IsIgnoredField(next_old_member->name))
          Compare(*next_old_member, {{next_old_member->name}}, /*is_added_or_removed=*/true);
      }
    };
    for (const WireNode& member : after) {
      if (changes_.is_truncated) return;
      if (IsIgnoredField(member.name)) continue;
      const auto old_member =
          std::ranges::find(next_old_member, before.end(), member.name, &WireNode::name);
      if (old_member == before.end()) {
        Compare({}, {member}, /*is_added_or_removed=*/true);
        continue;
      }
      record_removals_until(old_member);
      Compare(*next_old_member++, {member}, /*is_added_or_removed=*/false);
    }
    record_removals_until(before.end());
  }

  // Compares two lists by index. Their common suffix is skipped, so that an insertion or a removal
  // doesn't report every later element as changed.
  void CompareElements(const Nodes& before, const Nodes& after) {
    size_t old_end = before.size();
    size_t new_end = after.size();
    while (old_end > 0 && new_end > 0 && before[old_end - 1].bytes == after[new_end - 1].bytes) {
      --old_end;
      --new_end;
    }
    for (size_t i = 0; i < std::max(old_end, new_end); ++i) {
      Compare(i < old_end ? before[i] : WireNode(),
              {i < new_end ? after[i] : WireNode(), static_cast<int>(i)},
              i >= std::min(old_end, new_end));
    }
  }

  void RecordChangedPath() {
    changes_.is_truncated = changes_.paths.size() == FieldChanges::kMaxPaths;
    if (changes_.is_truncated) return;
    changes_.paths.push_back(FormatPath(path_));
    if (changes_.manager.empty())
      changes_.manager = SanitizeUtf8(UnescapeName(FindFieldManager()), kMaxPathBytes);
  }

  // Returns the field manager that owns `path_`, or an empty view. That manager made the change,
  // because the manager that changes a field becomes its only owner.
  std::string_view FindFieldManager() {
    if (managed_fields_.empty())
      managed_fields_ = FindNode(metadata_.GetChildren(), "managedFields").GetChildren();
    const bool is_removed = path_.back().after.bytes.empty();
    std::string_view owner;
    int max_depth = 1;
    for (const WireNode& entry : managed_fields_) {
      const auto [manager, fields] = ParseManagedFieldsEntry(entry);
      const int depth = GetOwnedDepth(WireNode::FromJsonText(fields), path_);
      // managedFields doesn't list removed fields. A removal has a known manager only if it is
      // inside an atomic list, which one manager owns as a whole.
      if (depth < max_depth ||
          (is_removed && (std::cmp_equal(depth, path_.size()) || path_[depth].index < 0))) {
        continue;
      }
      max_depth = depth;
      owner = manager;
    }
    return owner;
  }

  static std::pair<std::string_view, std::string_view> ParseManagedFieldsEntry(
      const WireNode& entry) {
    using wire_internal::GetBytesField;
    if (entry.type != nullptr) {
      return {GetBytesField(entry.bytes, wire_internal::kEntryManager),
              GetBytesField(GetBytesField(entry.bytes, wire_internal::kEntryFieldsV1),
                            wire_internal::kRawBytes)};
    }
    const Nodes members = entry.GetChildren();
    const std::string_view quoted_manager = FindNode(members, "manager").bytes;
    return {quoted_manager.size() < 2 ? "" : quoted_manager.substr(1, quoted_manager.size() - 2),
            FindNode(members, "fieldsV1").bytes};
  }

  WireNode metadata_;
  Nodes managed_fields_;
  std::vector<PathElement> path_;
  FieldChanges changes_;
};

}  // namespace

FieldChanges CompareFields(const TypeInfo& type, Encoding encoding, std::string_view before,
                           std::string_view after, std::string_view after_with_managed_fields) {
  const TypeInfo* protobuf_type = encoding == Encoding::kProtobuf ? &type : nullptr;
  return FieldComparator().Run({"", before, protobuf_type}, {"", after, protobuf_type},
                               {"", after_with_managed_fields, protobuf_type});
}

}  // namespace trimtab
