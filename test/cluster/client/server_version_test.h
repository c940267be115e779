// The fixture of the tests whose expected results depend on the API server's version.

#ifndef TRIMTAB_TEST_CLUSTER_CLIENT_SERVER_VERSION_TEST_H_
#define TRIMTAB_TEST_CLUSTER_CLIENT_SERVER_VERSION_TEST_H_

#include "cluster_test.h"

namespace trimtab::testing {

class ServerVersionTest : public ClusterTest {
 protected:
  const int server_minor_version_ = Must(Discovery(direct_client_).Version()).minor_version;
};

}  // namespace trimtab::testing

#endif  // TRIMTAB_TEST_CLUSTER_CLIENT_SERVER_VERSION_TEST_H_
