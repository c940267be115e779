#include "trimtab/resolver/endpoint_slices.h"

#include <arpa/inet.h>

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "trimtab/api/core_v1.h"
#include "trimtab/api/discovery_v1.h"
#include "trimtab/api/text.h"
#include "trimtab/base/log.h"
#include "trimtab/client/api.h"

namespace trimtab {
namespace {

using core::v1::Service;
using discovery::v1::Endpoint;
using discovery::v1::EndpointSlice;

bool IsDnsLabel(std::string_view text) {
  const auto is_allowed_character = [](char c) {
    return absl::ascii_islower(c) || absl::ascii_isdigit(c) || c == '-';
  };
  return !text.empty() && text.size() <= 63 && std::ranges::all_of(text, is_allowed_character) &&
         !text.starts_with('-') && !text.ends_with('-');
}

bool IsAllDigits(const std::string& port) {
  return std::ranges::all_of(port, [](char c) { return absl::ascii_isdigit(c); });
}

std::optional<int> ParsePortNumber(const std::string& port) {
  int number = 0;
  const bool is_valid = absl::SimpleAtoi(port, &number) && number > 0 && number <= UINT16_MAX;
  return is_valid ? std::optional(number) : std::nullopt;
}

// Returns the name of the Service port `number`. If several protocols use that number, returns the
// name of the TCP port. EndpointSlices identify a port by its name, which may be empty if the
// Service has only one port.
std::optional<std::string> FindPortName(const Service& service, int number) {
  std::optional<std::string> name;
  for (const core::v1::ServicePort& port : service.spec.ports) {
    if (port.port == number && (!name || port.protocol == "TCP")) name = port.name;
  }
  return name;
}

// Returns the port number in `slice` that has `name`, or that equals `number` if `name` is unset.
std::optional<int> FindSlicePort(const EndpointSlice& slice, const std::optional<std::string>& name,
                                 std::optional<int> number) {
  for (const discovery::v1::EndpointPort& port : slice.ports) {
    if (name ? port.name.value_or("") == *name : port.port == number) {
      return port.port ? port.port : number;
    }
  }
  // The slices of a headless Service may list no ports. In that case, `number` is used as given.
  return slice.ports.empty() && !name ? number : std::nullopt;
}

// Normalizes an IPv6 address, which has several textual forms. Returns any other `host` unchanged.
std::string CanonicalizeHost(const std::string& host) {
  in6_addr address{};
  std::array<char, INET6_ADDRSTRLEN> text{};
  if (inet_pton(AF_INET6, host.c_str(), &address) != 1) return host;
  return inet_ntop(AF_INET6, &address, text.data(), text.size());
}

Address MakeEndpointAddress(const Endpoint& endpoint, int port) {
  // The EndpointSlice API defines no semantics for addresses after the first.
  Address address{CanonicalizeHost(endpoint.addresses.front()), port};
  if (endpoint.target_ref->kind == "Pod") address.attributes["pod"] = endpoint.target_ref->name;
  if (endpoint.node_name) address.attributes["node"] = *endpoint.node_name;
  if (endpoint.zone) address.attributes["zone"] = *endpoint.zone;
  if (endpoint.hostname) address.attributes["hostname"] = *endpoint.hostname;
  if (endpoint.conditions.terminating == true) address.attributes["terminating"] = "true";
  return address;
}

// The decoded objects of one watch. Apply decodes only the changed objects, and runs on the
// discoverer's thread so that decoding doesn't delay the I/O thread.
template <class T>
class ObjectCache {
 public:
  struct Changes {
    bool is_full_list = false;  // `records_by_name` replaces all cached objects.
    std::map<std::string, RecordPtr> records_by_name;  // Null for a deleted object.
  };

  bool has_synced() const { return has_synced_; }
  const std::map<std::string, T>& objects() const { return objects_; }

  void Apply(const Changes& changes) {
    has_synced_ |= changes.is_full_list;
    if (changes.is_full_list) objects_.clear();
    for (const auto& [name, record] : changes.records_by_name) {
      objects_.erase(name);
      if (record == nullptr) continue;
      absl::StatusOr<T> object = record->template As<T>();
      if (object.ok()) {
        objects_.emplace(name, *std::move(object));
      } else {
        LogWarning(
            StrCat("ignoring an object that cannot be decoded: ", object.status().message()));
      }
    }
  }

 private:
  bool has_synced_ = false;
  std::map<std::string, T> objects_;
};

// The watch events accumulated since the last WaitForUpdate.
struct PendingUpdate {
  bool has_changes = false;
  ObjectCache<EndpointSlice>::Changes slices;
  ObjectCache<Service>::Changes services;
  absl::Status failure;
};

// Passes watch events from the I/O thread to the discoverer's thread, and coalesces them.
class UpdateQueue {
 public:
  template <class Changes>
  WatchCallbacks MakeWatchCallbacks(Changes PendingUpdate::* changes) {
    return {
        .on_list =
            [this, changes](const std::vector<RecordPtr>& records, std::string_view) {
              Changes full_list{.is_full_list = true, .records_by_name = {}};
              for (const RecordPtr& record : records)
                full_list.records_by_name.emplace(record->name(), record);
              ModifyPendingUpdate(
                  [&](PendingUpdate& update) { update.*changes = std::move(full_list); });
            },
        .on_event =
            [this, changes](EventType type, const RecordPtr& record) {
              ModifyPendingUpdate([&](PendingUpdate& update) {
                (update.*changes).records_by_name[std::string(record->name())] =
                    type == EventType::kDeleted ? nullptr : record;
              });
            },
        .on_health =
            [this](const absl::Status& status) {
              ModifyPendingUpdate([&](PendingUpdate& update) { update.failure.Update(status); });
            }};
  }

  absl::StatusOr<PendingUpdate> WaitForUpdate(const Cancellation& cancellation) {
    TRIMTAB_RETURN_IF_ERROR(cancellation.status());
    TRIMTAB_RETURN_IF_ERROR(
        cancellation.Await(mutex_, absl::Condition(this, &UpdateQueue::HasUpdate)));
    const absl::MutexLock lock(&mutex_);
    return std::exchange(pending_, {});
  }

 private:
  bool HasUpdate() const ABSL_SHARED_LOCKS_REQUIRED(mutex_) { return pending_.has_changes; }

  void ModifyPendingUpdate(absl::FunctionRef<void(PendingUpdate&)> mutate) {
    const absl::MutexLock lock(&mutex_);
    pending_.has_changes = true;
    mutate(pending_);
  }

  absl::Mutex mutex_;
  PendingUpdate pending_ ABSL_GUARDED_BY(mutex_);
};

// Discovers the addresses of a Service by watching its EndpointSlices.
class SliceDiscoverer final : public Discoverer {
 public:
  SliceDiscoverer(Client client, ServiceTarget target, WatchTuning watcher_options)
      : client_(std::move(client)), target_(std::move(target)), watcher_options_(watcher_options) {}

  absl::Status Discover(const Cancellation& cancellation, const Emit& emit) override {
    const std::string& namespace_ = GetTargetNamespace(client_, target_);
    UpdateQueue updates;
    const Watcher slice_watcher(
        client_, GetApiResource<EndpointSlice>(),
        {.namespace_ = namespace_, .labels = {{"kubernetes.io/service-name", target_.service}}},
        updates.MakeWatchCallbacks(&PendingUpdate::slices), watcher_options_);
    std::optional<Watcher> service_watcher;
    if (port_number_) {
      service_watcher.emplace(
          client_, GetApiResource<Service>(),
          ListOptions{.namespace_ = namespace_, .fields = {{"metadata.name", target_.service}}},
          updates.MakeWatchCallbacks(&PendingUpdate::services), watcher_options_);
    }
    ObjectCache<EndpointSlice> slices;
    ObjectCache<Service> services;
    while (true) {
      TRIMTAB_ASSIGN_OR_RETURN(const PendingUpdate update, updates.WaitForUpdate(cancellation));
      slices.Apply(update.slices);
      services.Apply(update.services);
      if (slices.has_synced() && (!port_number_ || services.has_synced())) {
        // The snapshot version is a local counter, because resourceVersions are not comparable
        // across resources or after an etcd restore.
        std::vector<Address> addresses = ComputeLiveAddresses(slices, services);
        if (last_snapshot_.version == 0 || addresses != last_snapshot_.addresses) {
          last_snapshot_ = {last_snapshot_.version + 1, std::move(addresses)};
        }
        emit(last_snapshot_);
      }
      TRIMTAB_RETURN_IF_ERROR(update.failure);
    }
  }

  static const std::string& GetTargetNamespace(const Client& client, const ServiceTarget& target) {
    return target.namespace_.empty() ? client.config().namespace_ : target.namespace_;
  }

 private:
  std::vector<Address> ComputeLiveAddresses(const ObjectCache<EndpointSlice>& slices,
                                            const ObjectCache<Service>& services) const {
    std::optional<std::string> port_name;
    if (!port_number_) port_name = target_.port;
    for (const auto& [name, service] : services.objects())
      port_name = FindPortName(service, *port_number_);
    std::vector<Address> ready_addresses;
    std::vector<Address> terminating_addresses;
    for (const auto& [name, slice] : slices.objects()) {
      const std::optional<int> port = FindSlicePort(slice, port_name, port_number_);
      if (!port || !slice.address_type.starts_with("IPv")) continue;
      for (const Endpoint& endpoint : slice.endpoints) {
        const discovery::v1::EndpointConditions& conditions = endpoint.conditions;
        if (endpoint.addresses.empty()) continue;
        if (conditions.ready.value_or(true)) {
          ready_addresses.push_back(MakeEndpointAddress(endpoint, *port));
        } else if (conditions.serving.value_or(true) && conditions.terminating.value_or(false)) {
          terminating_addresses.push_back(MakeEndpointAddress(endpoint, *port));
        }
      }
    }
    return SortAndDeduplicateAddresses(
        std::move(ready_addresses.empty() ? terminating_addresses : ready_addresses));
  }

  const Client client_;
  const ServiceTarget target_;
  const WatchTuning watcher_options_;
  const std::optional<int> port_number_ = ParsePortNumber(target_.port);
  AddressSnapshot last_snapshot_;
};

}  // namespace

absl::StatusOr<ServiceTarget> ServiceTarget::Parse(std::string_view text) {
  const size_t colon = std::min(text.find(':'), text.size());
  const size_t dot = std::min(text.find('.'), colon);
  ServiceTarget target{.service = std::string(text.substr(0, dot))};
  if (dot < colon) target.namespace_ = text.substr(dot + 1, colon - dot - 1);
  for (const std::string_view suffix : {".svc.cluster.local", ".svc"}) {
    if (target.namespace_.ends_with(suffix))
      target.namespace_.resize(target.namespace_.size() - suffix.size());
  }
  if (colon < text.size()) target.port = text.substr(colon + 1);
  if (IsDnsLabel(target.service) && (dot == colon || IsDnsLabel(target.namespace_)) &&
      IsDnsLabel(target.port) && (!IsAllDigits(target.port) || ParsePortNumber(target.port))) {
    return target;
  }
  return absl::InvalidArgumentError(StrCat(
      "\"", absl::CHexEscape(ToAbslStringView(text.substr(0, 200))),
      "\" is not SERVICE[.NAMESPACE]:PORT, where PORT is a port name or a number from 1 to 65535"));
}

std::unique_ptr<Discoverer> EndpointSliceDiscoverer(Client client, ServiceTarget target,
                                                    WatchTuning watcher_options) {
  return std::make_unique<SliceDiscoverer>(std::move(client), std::move(target), watcher_options);
}

absl::Status CheckServiceExists(const Client& client, const ServiceTarget& target) {
  const ObjectKey key{SliceDiscoverer::GetTargetNamespace(client, target), target.service};
  const absl::StatusOr<Service> service = Api<Service>(client).Get(key);
  if (absl::IsNotFound(service.status())) {
    return absl::NotFoundError(StrCat("Service ", key.ToString(), " not found"));
  }
  TRIMTAB_RETURN_IF_ERROR(service.status());
  if (service->spec.type == "ExternalName") {
    return absl::NotFoundError(StrCat("Service ", key.ToString(),
                                      " has no endpoints; it is a DNS alias of ",
                                      service->spec.external_name));
  }
  const std::optional<int> number = ParsePortNumber(target.port);
  if (number && service->spec.ports.empty()) return absl::OkStatus();
  std::string port_list_text;
  for (const core::v1::ServicePort& port : service->spec.ports) {
    if (port.name == target.port || port.port == number ||
        (number && port.target_port == *number)) {
      return absl::OkStatus();
    }
    port_list_text += StrCat(port_list_text.empty() ? "; it has " : ", ", port.port,
                             port.name.empty() ? "" : StrCat(" (", port.name, ")"));
  }
  return absl::NotFoundError(
      StrCat("Service ", key.ToString(), " has no port ", target.port, port_list_text));
}

}  // namespace trimtab
