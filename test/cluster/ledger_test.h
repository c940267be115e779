#ifndef TRIMTAB_TEST_CLUSTER_LEDGER_TEST_H_
#define TRIMTAB_TEST_CLUSTER_LEDGER_TEST_H_

#include "cluster_test.h"
#include "ledger.h"

namespace trimtab::testing {

// A fixture that creates one Ledger named "a". Ledger is the custom resource of
// test/support/widgets.yaml that has conditions and phases in its status.
class LedgerTest : public ClusterTest {
 protected:
  LedgerTest() {
    Must(MakeDirectApi<Ledger>().Create({.metadata = {.name = "a"}, .spec = {.size = 1}}));
  }

  Ledger GetLedger() const { return Must(MakeDirectApi<Ledger>().Get(MakeKey("a"))); }

  // Returns "STATUS REASON" of condition `type`, or an empty string if it is absent.
  std::string DescribeCondition(std::string_view type) const {
    const Ledger ledger = GetLedger();
    const auto* condition = FindCondition(ledger.status.conditions, type);
    return condition != nullptr ? StrCat(condition->status, " ", condition->reason) : "";
  }

  // Applies `edit` to the status as another controller, whose field manager is "test".
  template <class T = Ledger, class Edit>
  void EditForeignStatus(Edit edit) const {
    Must(MakeDirectApi<T>().Edit(MakeKey("a"), [&](T& object) { edit(object.status); },
                                 {.subresource = "status"}));
  }

  void SetForeignCondition(const std::string& type, const std::string& reason = "Done") const {
    EditForeignStatus([&](LedgerStatus& status) {
      SetCondition(status.conditions, {.type = type, .status = "True", .reason = reason},
                   absl::Now());
    });
  }

  // Starts the processor "ledger" with `handler`, and waits until it is idle. Failed syncs are not
  // retried during the test.
  template <class Handler>
  void StartHandler(Handler handler) {
    processors_.For<Ledger>("ledger")
        .Backoff(ConstantLimiter(absl::Hours(1)))
        .Sync(std::move(handler));
    StartProcessors();
    WaitUntilIdle();
  }

  // Sets spec.size to `size`, and waits until the processors are idle.
  void ResizeLedger(int size) {
    PatchObject<Ledger>("a", StrCat("spec: {size: ", size, "}"));
    WaitUntilIdle();
  }
};

}  // namespace trimtab::testing

#endif  // TRIMTAB_TEST_CLUSTER_LEDGER_TEST_H_
