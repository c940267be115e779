#include "diff/wire_tree.h"

#include <algorithm>

#include "json_scan.h"
#include "metadata_wire.h"

namespace trimtab::wire_internal {
namespace {

constexpr size_t kTypicalMemberCount = 16;

const TypeInfo* UnwrapOptional(const TypeInfo* type) {
  return type->shape == Shape::kOptional ? type->element : type;
}

bool IsRepeated(const TypeInfo& type) {
  return type.shape == Shape::kMap || (type.shape == Shape::kList && !type.has_custom_encoding);
}

std::string_view ConsumeProtobufValue(protozero::pbf_reader& reader) {
  if (reader.wire_type() == protozero::pbf_wire_type::length_delimited) return ConsumeBytes(reader);
  const char* start = reader.data().data();
  reader.skip();
  return {start, reader.data().data()};
}

std::string_view ConsumeJsonValue(std::string_view& text) {
  internal::SkipJsonSeparators(text);
  if (text.empty() || text[0] == '}' || text[0] == ']') return {};
  const std::string_view value =
      text.substr(0, internal::JsonValueScanner().Scan(text).value_or(0));
  text.remove_prefix(value.size());
  return value;
}

void AppendJsonChildren(std::string_view text, std::vector<WireNode>& nodes) {
  const bool is_map = text[0] == '{';
  text.remove_prefix(1);
  for (std::string_view name_or_element = ConsumeJsonValue(text); !name_or_element.empty();
       name_or_element = ConsumeJsonValue(text)) {
    nodes.push_back(
        is_map ? WireNode::FromJsonText(ConsumeJsonValue(text),
                                        name_or_element.substr(1, name_or_element.size() - 2))
               : WireNode::FromJsonText(name_or_element));
  }
}

// Appends the fields of the protobuf `message` to `nodes`. If `level` is above zero, `message`
// holds the `fields` whose first `level` field numbers equal those of `outer`.
void AppendStructChildren(std::span<const FieldInfo> fields, const FieldInfo* outer, size_t level,
                          std::string_view message, std::vector<WireNode>& nodes) {
  protozero::pbf_reader reader = MakeReader(message);
  for (const char* start = message.data(); reader.next(); start = reader.data().data()) {
    const auto field = std::ranges::find_if(fields, [&](const FieldInfo& candidate) {
      return candidate.numbers[level] == reader.tag() &&
             (level == 0 || std::equal(outer->numbers.begin(), outer->numbers.begin() + level,
                                       candidate.numbers.begin()));
    });
    const std::string_view value = ConsumeProtobufValue(reader);
    if (field == fields.end()) continue;
    const TypeInfo* type = UnwrapOptional(field->type);
    if (field->numbers[level + 1] != 0) {
      AppendStructChildren(fields, &*field, level + 1, value, nodes);
    } else if (!IsRepeated(*type)) {
      nodes.push_back({field->name, value, type});
    } else if (!nodes.empty() && nodes.back().bytes.end() == start &&
               nodes.back().name == field->name) {
      nodes.back().bytes = {nodes.back().bytes.data(), reader.data().data()};
    } else {
      nodes.push_back({field->name, {start, reader.data().data()}, type});
    }
  }
}

}  // namespace

WireNode WireNode::FromJsonText(std::string_view text, std::string_view name) {
  return {name, text == "null" ? std::string_view() : text};
}

WireNode::NodeKind WireNode::node_kind() const {
  if (type == nullptr) {
    if (bytes.starts_with('{')) return NodeKind::kMap;
    return bytes.starts_with('[') ? NodeKind::kList : NodeKind::kLeaf;
  }
  if (type->has_custom_encoding) return NodeKind::kLeaf;
  if (type->shape == Shape::kStruct || type->shape == Shape::kMap) return NodeKind::kMap;
  return type->shape == Shape::kList ? NodeKind::kList : NodeKind::kLeaf;
}

std::vector<WireNode> WireNode::GetChildren() const {
  std::vector<WireNode> nodes;
  if (bytes.empty() || node_kind() == NodeKind::kLeaf) return nodes;
  nodes.reserve(kTypicalMemberCount);
  if (type == nullptr) {
    AppendJsonChildren(bytes, nodes);
  } else if (type->shape == Shape::kStruct) {
    AppendStructChildren(type->fields, nullptr, 0, bytes, nodes);
  } else {
    const TypeInfo* element = UnwrapOptional(type->element);
    for (protozero::pbf_reader reader = MakeReader(bytes); reader.next();) {
      const std::string_view value = ConsumeProtobufValue(reader);
      nodes.push_back(
          type->shape == Shape::kMap
              ? WireNode{GetBytesField(value, kMapKey), GetBytesField(value, kMapValue), element}
              : WireNode{"", value, element});
    }
  }
  return nodes;
}

WireNode FindNode(const std::vector<WireNode>& nodes, std::string_view name) {
  const auto node = std::ranges::find(nodes, name, &WireNode::name);
  return node != nodes.end() ? *node : WireNode{name};
}

}  // namespace trimtab::wire_internal
