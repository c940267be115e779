#include "trimtab/runtime/predicates.h"

#include <algorithm>

namespace trimtab {
namespace {

Predicate MakeMetadataPredicate(Map<std::string> meta::v1::ObjectMeta::* member) {
  return [member](const Change& change) {
    if (change.kind != Change::Kind::kUpdated) return true;
    const auto get_member = [&](const Record& record) {
      PartialObject object;
      // Cannot fail: the metadata was already parsed when the record was created.
      Decode(PartialObject::kType, record.bytes(), record.encoding(), &object).IgnoreError();
      return std::move(object.metadata.*member);
    };
    return get_member(*change.before) != get_member(*change.after);
  };
}

}  // namespace

Predicate GenerationChanged() {
  return [](const Change& change) {
    return change.kind != Change::Kind::kUpdated || change.after->generation() == 0 ||
           change.before->generation() != change.after->generation();
  };
}

Predicate LabelsChanged() { return MakeMetadataPredicate(&meta::v1::ObjectMeta::labels); }
Predicate AnnotationsChanged() { return MakeMetadataPredicate(&meta::v1::ObjectMeta::annotations); }

Predicate AnyOf(std::vector<Predicate> predicates) {
  return [predicates = std::move(predicates)](const Change& change) {
    return std::ranges::any_of(predicates,
                               [&](const Predicate& predicate) { return predicate(change); });
  };
}

}  // namespace trimtab
