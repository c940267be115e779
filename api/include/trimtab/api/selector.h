// Label and field selectors, evaluated as the server evaluates them.
//
//   Selector web = {{"app", "web"}};
//   TRIMTAB_ASSIGN_OR_RETURN(Selector live, Selector::Parse("tier in (a,b),!canary"));
//   if (live.Matches(pod.metadata.labels)) ...

#ifndef TRIMTAB_API_SELECTOR_H_
#define TRIMTAB_API_SELECTOR_H_

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "trimtab/api/meta_v1.h"

namespace trimtab {

// A label selector: a list of requirements that must all match.
class Selector {
 public:
  enum class Operator : uint8_t { kIn, kNotIn, kExists, kDoesNotExist, kGreater, kLess };

  struct Requirement {
    std::string key{};
    Operator op = Operator::kExists;
    std::vector<std::string> values{};
  };

  // Returns the value of the label `key`, or nullopt if the object lacks it.
  using Lookup = absl::FunctionRef<std::optional<std::string_view>(std::string_view key)>;

  // Parses kubectl's label selector syntax.
  static absl::StatusOr<Selector> Parse(std::string_view text);

  // An empty LabelSelector selects everything; an absent one selects nothing.
  static absl::StatusOr<Selector> From(const meta::v1::LabelSelector& selector);
  static absl::StatusOr<Selector> From(const Box<meta::v1::LabelSelector>& selector);

  // Selects everything.
  Selector() = default;
  // Selects objects that have all of these labels.
  Selector(const Map<std::string>& labels);  // NOLINT(google-explicit-constructor)
  Selector(std::initializer_list<std::pair<const std::string, std::string>> labels);

  bool Matches(const Map<std::string>& labels) const;
  bool Matches(Lookup get_label) const;

  const std::vector<Requirement>& requirements() const { return requirements_; }
  bool empty() const { return requirements_.empty(); }

  // Fails on an invalid label key or value, which could otherwise inject another requirement.
  absl::StatusOr<std::string> ToString() const;

 private:
  std::vector<Requirement> requirements_;
};

// A field selector, such as "spec.nodeName=a,status.phase!=Failed". The server decides which paths
// it allows.
class FieldSelector {
 public:
  static absl::StatusOr<FieldSelector> Parse(std::string_view text);

  FieldSelector() = default;
  // Selects objects whose fields have all of these values.
  FieldSelector(std::initializer_list<std::pair<std::string, std::string>> values_by_path);

  bool Matches(const Json& object) const;
  bool empty() const { return terms_.empty(); }
  std::string ToString() const;

 private:
  struct Term {
    std::string path;
    std::string value;
    bool is_equality = true;  // False for the operator "!=".
  };

  std::vector<Term> terms_;
};

}  // namespace trimtab

#endif  // TRIMTAB_API_SELECTOR_H_
