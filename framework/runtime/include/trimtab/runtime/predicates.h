// Predicates, which filter the changes that enqueue a key.
//
//   processors.For<WebApp>("webapp").When(GenerationChanged())
//       .Owns<Pod>().When(Changed<Pod>([](const Pod& pod) { return pod.status.phase; }))
//
// A predicate is any function of a Change. It runs on the I/O thread, so it must not block.

#ifndef TRIMTAB_RUNTIME_PREDICATES_H_
#define TRIMTAB_RUNTIME_PREDICATES_H_

#include <functional>
#include <utility>

#include "trimtab/api/object.h"
#include "trimtab/cache/informer.h"

namespace trimtab {

using Predicate = std::function<bool(const Change&)>;

// Passes an update only if `projection` returns different values for the old and new object, or if
// either fails to decode. Passes every change that is not an update.
template <TypedObject T, std::invocable<const T&> Projection>
Predicate Changed(Projection projection) {
  return [projection = std::move(projection)](const Change& change) {
    if (change.kind != Change::Kind::kUpdated) return true;
    const absl::StatusOr<T> before = change.before->As<T>();
    const absl::StatusOr<T> after = change.after->As<T>();
    return !before.ok() || !after.ok() || projection(*before) != projection(*after);
  };
}

// Passes a change if the old or new object satisfies `condition`, or fails to decode.
template <TypedObject T, std::predicate<const T&> Condition>
Predicate Where(Condition condition) {
  return [condition = std::move(condition)](const Change& change) {
    const auto satisfies_condition = [&](const RecordPtr& record) {
      if (record == nullptr) return false;
      const absl::StatusOr<T> object = record->As<T>();
      return !object.ok() || condition(*object);
    };
    return satisfies_condition(change.after) || satisfies_condition(change.before);
  };
}

// Passes an update only if metadata.generation has changed. The generation increases when the spec
// changes or a deletion starts, but not when labels, annotations or status change. Passes every
// change that is not an update, and every change to a kind without a generation.
Predicate GenerationChanged();
// Works like Changed, for metadata.labels.
Predicate LabelsChanged();
// Works like Changed, for metadata.annotations.
Predicate AnnotationsChanged();

// Passes a change if at least one of `predicates` passes it.
Predicate AnyOf(std::vector<Predicate> predicates);

}  // namespace trimtab

#endif  // TRIMTAB_RUNTIME_PREDICATES_H_
