#include "stress_fixture.h"

#include "absl/strings/str_split.h"

namespace trimtab::testing {

std::unique_ptr<ControlPlane> StartControlPlane(ControlPlaneOptions options) {
  std::unique_ptr<ControlPlane> plane = Must(ControlPlane::Start(std::move(options)));
  Must(plane->Apply(GetSourcePath("test/support/widgets.yaml")));
  Must(plane->Apply(TempDir().Write("rbac.yaml", R"(
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: stress}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: 'system:serviceaccounts'}]
)")));
  return plane;
}

Client CreateNamespaceAndClient(const ControlPlane& plane, const std::string& name) {
  Must(Api<core::v1::Namespace>(plane.client()).Create({.metadata = {.name = name}}));
  Config config = plane.config();
  config.namespace_ = name;
  return Must(Client::Create(config)).WithFieldManager("test");
}

void ApplyRandomEdit(const Client& client, std::mt19937& random) {
  // Draw all random numbers first, so that the server's responses do not affect the sequence.
  const ObjectKey key{.name = StrCat("w", random() % 6)};
  const auto action = random() % 10;
  const auto number = random() % 64;
  Widget widget{.metadata = {.name = key.name}, .spec = {.size = static_cast<int64_t>(number)}};
  for (int part = 0; part < 3; ++part) {
    if ((number >> part & 1) != 0) widget.spec.parts.push_back(StrCat("p", part));
  }

  absl::Status status;
  if (action < 6) {
    status = Api<Widget>(client).Apply(widget).status();
  } else if (action == 6) {
    status = Api<Widget>(client).Delete(
        key, {.propagation = number < 16 ? Propagation::kForeground : Propagation::kBackground});
  } else if (action == 7) {
    status =
        Api<ConfigMap>(client).Patch(key, Patch::Merge(MustParseYaml("data: {value: x}"))).status();
  } else if (action == 8) {
    status = Api<ConfigMap>(client).Delete(key);
  } else {
    const auto parts = Must(Api<Secret>(client).List({client.config().namespace_})).items;
    if (!parts.empty()) status = Api<Secret>(client).Delete(KeyOf(parts[number % parts.size()]));
  }
  Must(IgnoreNotFound(status));
}

std::vector<std::string> FindInvariantViolations(const Client& client) {
  const ListOptions scope{client.config().namespace_};
  const auto get_owner_uid = [](const auto& child) {
    return child.metadata.owner_references.empty() ? "" : child.metadata.owner_references[0].uid;
  };
  std::vector<std::string> violations;
  std::map<std::string, int> actual_minus_expected;
  for (const Widget& widget : Must(Api<Widget>(client).List(scope)).items) {
    const auto& metadata = widget.metadata;
    if (metadata.deletion_timestamp || widget.status.size != widget.spec.size ||
        widget.status.observed_generation != metadata.generation) {
      violations.push_back("not converged: " + ToJson(widget));
    }
    --actual_minus_expected[StrCat(metadata.name, " ", widget.spec.size, " of ", metadata.uid)];
    --actual_minus_expected[StrCat("record-", metadata.name, "  of ")];
    for (const std::string& part : widget.spec.parts)
      --actual_minus_expected[StrCat(part, " of ", metadata.uid)];
  }
  for (ConfigMap& config_map : Must(Api<ConfigMap>(client).List(scope)).items) {
    if (config_map.metadata.name != "kube-root-ca.crt")
      ++actual_minus_expected[StrCat(config_map.metadata.name, " ", config_map.data["value"],
                                     " of ", get_owner_uid(config_map))];
  }
  for (Secret& part : Must(Api<Secret>(client).List(scope)).items)
    ++actual_minus_expected[StrCat(part.metadata.labels["part"], " of ", get_owner_uid(part))];
  for (const auto& [child, count] : actual_minus_expected) {
    if (count != 0) violations.push_back(StrCat(count > 0 ? "unexpected: " : "missing: ", child));
  }
  return violations;
}

double SumMetricSeries(int port, std::string_view prefix) {
  double sum = -1;
  const std::string text = Fetch(port, "/metrics");
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    if (ToStdStringView(line).starts_with(prefix))
      sum = std::max(sum, 0.0) + std::stod(std::string(line.substr(line.rfind(' '))));
  }
  return sum;
}

}  // namespace trimtab::testing
