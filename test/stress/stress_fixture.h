// Helpers shared by the stress tests.

#ifndef TRIMTAB_TEST_STRESS_STRESS_FIXTURE_H_
#define TRIMTAB_TEST_STRESS_STRESS_FIXTURE_H_

#include <random>

#include "support.h"
#include "test/cluster/http.h"
#include "trimtab/api/core_v1.h"
#include "trimtab/client/api.h"
#include "trimtab/testing/fault_proxy.h"
#include "widget.h"

namespace trimtab::testing {

using core::v1::ConfigMap;
using core::v1::Secret;

// Starts a control plane with the Widget CRD, in which every service account is cluster-admin.
std::unique_ptr<ControlPlane> StartControlPlane(ControlPlaneOptions options);

// Creates the namespace `name`, and returns an administrator's client that defaults to it.
Client CreateNamespaceAndClient(const ControlPlane& plane, const std::string& name);

// Makes one random edit: applies or deletes one of six Widgets, or modifies or deletes an object
// that a Widget owns.
void ApplyRandomEdit(const Client& client, std::mt19937& random);

// Describes each difference between the client's namespace and the state to which the "assembler"
// processor must converge.
std::vector<std::string> FindInvariantViolations(const Client& client);

// Scrapes `port` and returns the sum of the series that start with `prefix`, or -1 if none does.
double SumMetricSeries(int port, std::string_view prefix);

}  // namespace trimtab::testing

#endif  // TRIMTAB_TEST_STRESS_STRESS_FIXTURE_H_
