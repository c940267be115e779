#include "live_channel.h"

#include <grpcpp/generic/async_generic_service.h>
#include <grpcpp/generic/generic_stub.h>
#include <trimtab/testing/matchers.h>

#include <future>
#include <set>

namespace {

using ::testing::ElementsAre;
using trimtab::testing::Eventually;

// A server that fails every call with `name` as the status message. This identifies the server
// without generated gRPC code.
class NamedServer : public grpc::CallbackGenericService {
 public:
  explicit NamedServer(std::string name) : name_(std::move(name)) {
    grpc::ServerBuilder builder;
    builder.AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port_);
    server_ = builder.RegisterCallbackGenericService(this).BuildAndStart();
  }

  trimtab::Address address() const { return {"127.0.0.1", port_}; }

  grpc::ServerGenericBidiReactor* CreateReactor(grpc::GenericCallbackServerContext*) override {
    struct Reactor : grpc::ServerGenericBidiReactor {
      void OnDone() override { delete this; }
    };
    auto* reactor = new Reactor();
    reactor->Finish({grpc::StatusCode::ABORTED, name_});
    return reactor;
  }

 private:
  const std::string name_;
  int port_ = 0;
  std::unique_ptr<grpc::Server> server_;
};

// A discoverer that exposes the resolver's `emit` callback, so that the test can emit addresses.
struct FakeDiscoverer : trimtab::Discoverer {
  absl::Status Discover(const trimtab::Cancellation& cancellation, const Emit& emit) override {
    emit_promise.set_value(emit);
    return cancellation.Sleep(absl::InfiniteDuration());
  }

  std::promise<Emit> emit_promise;
};

// Sends ten calls through `live_channel`, and returns the names of the servers that respond.
std::set<std::string> ProbeServerNames(const LiveChannel& live_channel) {
  std::set<std::string> names;
  const std::shared_ptr<grpc::Channel> channel = live_channel.Get();
  for (int call_count = 0; channel != nullptr && call_count < 10; ++call_count) {
    grpc::ClientContext context;
    const grpc::Slice empty_slice;
    const grpc::ByteBuffer request(&empty_slice, 1);
    grpc::ByteBuffer reply;
    const auto status_promise = std::make_shared<std::promise<grpc::Status>>();
    grpc::GenericStub(channel).UnaryCall(
        &context, "/example.Names/Get", {}, &request, &reply,
        [status_promise](const grpc::Status& status) { status_promise->set_value(status); });
    names.insert(status_promise->get_future().get().error_message());
  }
  return names;
}

TEST(LiveChannelTest, CallsReachOnlyTheCurrentlyResolvedAddresses) {
  const NamedServer server_a("a");
  const NamedServer server_b("b");
  const NamedServer server_c("c");
  auto discoverer = std::make_unique<FakeDiscoverer>();
  auto emit_future = discoverer->emit_promise.get_future();
  const trimtab::Resolver resolver(std::move(discoverer));
  const trimtab::Discoverer::Emit emit = emit_future.get();
  const LiveChannel live_channel(resolver, grpc::InsecureChannelCredentials(), "names.example");
  const auto probe_server_names = [&] { return ProbeServerNames(live_channel); };

  EXPECT_EQ(live_channel.Get(), nullptr);
  emit({1, {server_a.address(), server_b.address()}});
  EXPECT_TRUE(Eventually(probe_server_names, ElementsAre("a", "b")));
  emit({2, {server_b.address(), server_c.address()}});
  EXPECT_TRUE(Eventually(probe_server_names, ElementsAre("b", "c")));
  emit({3, {}});
  EXPECT_TRUE(Eventually(probe_server_names, ElementsAre()));
}

}  // namespace
