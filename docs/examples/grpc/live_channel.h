// LiveChannel provides a gRPC channel that balances calls across a Resolver's current addresses.
//
//   Resolver resolver(EndpointSliceDiscoverer(client, {"orders", "shop", "grpc"}));
//   LiveChannel channel(resolver, grpc::InsecureChannelCredentials(), "orders.shop");
//   Orders::NewStub(channel.Get())->Place(&context, order, &receipt);
//
// gRPC's C++ API does not accept a custom resolver, so each address change creates a new channel.
// Calls in flight finish on the old channel. Both channels share their common connections.

#ifndef TRIMTAB_DOCS_EXAMPLES_GRPC_LIVE_CHANNEL_H_
#define TRIMTAB_DOCS_EXAMPLES_GRPC_LIVE_CHANNEL_H_

#include <grpcpp/grpcpp.h>
#include <trimtab/resolver/resolver.h>

#include <atomic>
#include <memory>
#include <string>
#include <utility>

class LiveChannel {
 public:
  // `authority` is the host name that the servers' certificates must match.
  LiveChannel(const trimtab::Resolver& resolver,
              const std::shared_ptr<grpc::ChannelCredentials>& credentials,
              const std::string& authority) {
    grpc::ChannelArguments arguments;
    arguments.SetLoadBalancingPolicyName("round_robin");
    arguments.SetString(GRPC_ARG_DEFAULT_AUTHORITY, authority);
    subscription_ = resolver.Subscribe([=, this](const trimtab::ResolutionPtr& resolution) {
      const std::string target = FormatTarget(*resolution);
      if (std::exchange(target_, target) == target) return;
      auto new_channel =
          target.empty() ? nullptr : grpc::CreateCustomChannel(target, credentials, arguments);
      if (new_channel != nullptr) new_channel->GetState(/*try_to_connect=*/true);
      channel_ = std::move(new_channel);
    });
  }

  // Returns the channel to use for the next call, or null if there is no address. Thread-safe.
  std::shared_ptr<grpc::Channel> Get() const { return channel_; }

 private:
  // Returns the gRPC target string for `resolution`. A target cannot mix IPv4 and IPv6, so IPv4
  // addresses are written as IPv4-mapped IPv6 addresses.
  static std::string FormatTarget(const trimtab::Resolution& resolution) {
    std::string target;
    for (trimtab::Address address : resolution.addresses) {
      if (!address.host.contains(':')) address.host.insert(0, "::ffff:");
      target += (target.empty() ? "ipv6:" : ",") + address.ToString();
    }
    return target;
  }

  std::string target_;
  std::atomic<std::shared_ptr<grpc::Channel>> channel_;
  // This member is declared last, so that callbacks stop before the other members are destroyed.
  std::shared_ptr<void> subscription_;
};

#endif  // TRIMTAB_DOCS_EXAMPLES_GRPC_LIVE_CHANNEL_H_
