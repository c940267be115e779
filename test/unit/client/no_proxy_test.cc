#include "framework/client/transport/no_proxy.h"

#include "support.h"

namespace trimtab::testing {
namespace {

using trimtab::client_internal::IsExemptFromProxy;

TEST(NoProxyTest, MatchesNamesAndTheirSubdomains) {
  for (const char* no_proxy : {"*", "a, *", "API.example.com", "example.com", ".example.com",
                               "*.example.com", "other, example.com:6443"}) {
    EXPECT_TRUE(IsExemptFromProxy(no_proxy, "api.Example.com", "6443")) << no_proxy;
  }
  for (const char* no_proxy :
       {"", ",", "ample.com", ".api.example.com", "example.com:443", ":6443", "0.0.0.0/0", "/"}) {
    EXPECT_FALSE(IsExemptFromProxy(no_proxy, "api.example.com", "6443")) << no_proxy;
  }
}

TEST(NoProxyTest, MatchesAddressesAndNetworks) {
  for (const char* no_proxy :
       {"10.1.2.3", "10.1.2.3:443", "10.0.0.0/8", "10.1.2.2/31", "0.0.0.0/0"})
    EXPECT_TRUE(IsExemptFromProxy(no_proxy, "10.1.2.3", "443")) << no_proxy;
  for (const char* no_proxy : {"2.3", "10.1.2.3:80", "10.1.2.2/32", "::/0", "10.0.0.0/x"})
    EXPECT_FALSE(IsExemptFromProxy(no_proxy, "10.1.2.3", "443")) << no_proxy;
  for (const char* no_proxy : {"fd00:0::443", "[fd00::443]:443", "fc00::/7"})
    EXPECT_TRUE(IsExemptFromProxy(no_proxy, "[fd00::443]", "443")) << no_proxy;
  for (const char* no_proxy : {"fd00::1", "[fd00::443]:80", "fc00::/8", "0.0.0.0/0"})
    EXPECT_FALSE(IsExemptFromProxy(no_proxy, "[fd00::443]", "443")) << no_proxy;
}

}  // namespace
}  // namespace trimtab::testing
