// The lower bound for any client: libcurl alone transfers the bytes in the server's smallest
// encoding, and nothing is decoded or stored. See implementation.h for the modes.

#include <curl/curl.h>
#include <unistd.h>

#include <cstring>
#include <functional>
#include <string>
#include <string_view>

#include "measurement.h"

namespace trimtab::bench {
namespace {

std::string GetEnvOrEmpty(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
  return value != nullptr ? value : "";
}

// One keep-alive connection to the API server.
class Connection {
 public:
  Connection() {
    for (const std::string& header :
         {"Authorization: Bearer " + GetEnvOrEmpty("BENCH_TOKEN"),
          std::string("Accept: application/vnd.kubernetes.protobuf,application/json"),
          std::string("Content-Type: application/apply-patch+yaml")}) {
      headers_ = curl_slist_append(headers_, header.c_str());
    }
    curl_easy_setopt(curl_handle_, CURLOPT_HTTPHEADER, headers_);
    curl_easy_setopt(curl_handle_, CURLOPT_CAINFO, GetEnvOrEmpty("BENCH_CA_FILE").c_str());
    curl_easy_setopt(curl_handle_, CURLOPT_HTTP_VERSION, CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(curl_handle_, CURLOPT_NOPROXY, "*");
    curl_easy_setopt(curl_handle_, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl_handle_, CURLOPT_FAILONERROR, 1L);
    curl_easy_setopt(curl_handle_, CURLOPT_WRITEFUNCTION, OnBody);
    curl_easy_setopt(curl_handle_, CURLOPT_WRITEDATA, this);
  }
  Connection(const Connection&) = delete;
  ~Connection() {
    curl_easy_cleanup(curl_handle_);
    curl_slist_free_all(headers_);
  }

  // Sends a GET, or a server-side apply if `body` is not empty.
  bool Send(const std::string& target, const std::string& body = "") {
    curl_easy_setopt(curl_handle_, CURLOPT_URL, (server_ + target).c_str());
    curl_easy_setopt(curl_handle_, CURLOPT_CUSTOMREQUEST, body.empty() ? "GET" : "PATCH");
    curl_easy_setopt(curl_handle_, CURLOPT_POSTFIELDS, body.c_str());
    if (body.empty()) curl_easy_setopt(curl_handle_, CURLOPT_HTTPGET, 1L);
    return curl_easy_perform(curl_handle_) == CURLE_OK;
  }

  std::function<void(std::string_view)> on_data;  // Receives each chunk of a response body.

 private:
  static size_t OnBody(char* data, size_t /*item_size*/, size_t size, Connection* self) {
    if (self->on_data) self->on_data({data, size});
    return size;
  }

  const std::string server_ = GetEnvOrEmpty("BENCH_SERVER");
  CURL* const curl_handle_ = curl_easy_init();
  curl_slist* headers_ = nullptr;
};

// Returns the size of the first event in `data`, which is a JSON line or length-prefixed protobuf,
// or 0 if that event is incomplete.
size_t GetEventSize(std::string_view data) {
  if (data.starts_with('{')) return data.find('\n') + 1;
  constexpr size_t kLengthPrefixBytes = 4;
  size_t payload_bytes = 0;
  for (const char byte : data.substr(0, kLengthPrefixBytes))
    payload_bytes = payload_bytes << 8 | static_cast<uint8_t>(byte);
  const size_t event_bytes = kLengthPrefixBytes + payload_bytes;
  return data.size() >= event_bytes ? event_bytes : 0;
}

// Returns the value of the sent-at annotation, or null. In a protobuf map entry, the value follows
// the key, a tag byte and a length byte.
const char* FindSentAt(std::string_view event) {
  constexpr std::string_view kKey =
      "\x07sent-at\x12";  // The key's length, the key and the value's tag.
  const void* key = memmem(event.data(), event.size(), kKey.data(), kKey.size());
  return key != nullptr ? static_cast<const char*>(key) + kKey.size() + 1 : nullptr;
}

// Implements the `sync` mode. Returns false if the request fails.
bool StreamObjects(const std::string& resource, int object_count, int update_count) {
  const std::string path =
      (resource == "webapps" ? "/apis/examples.trimtab.dev/v1alpha1/" : "/api/v1/") + resource;
  SyncRecorder recorder(object_count, update_count);
  Connection connection;
  if (!GetEnvOrEmpty("BENCH_PAGED").empty()) {
    if (!connection.Send(path + "?resourceVersion=0")) return false;
    PrintMeasurement("synced", object_count);
    return true;
  }
  std::string buffered_bytes;
  int event_count = 0;
  connection.on_data = [&](std::string_view data) {
    std::string_view unparsed_bytes = buffered_bytes.append(data);
    for (size_t size = GetEventSize(unparsed_bytes); size > 0;
         size = GetEventSize(unparsed_bytes)) {
      recorder.RecordSync(++event_count > object_count ? FindSentAt(unparsed_bytes.substr(0, size))
                                                       : nullptr);
      unparsed_bytes.remove_prefix(size);
    }
    buffered_bytes.erase(0, buffered_bytes.size() - unparsed_bytes.size());
  };
  return connection.Send(path +
                         "?watch=true&allowWatchBookmarks=true&sendInitialEvents=true"
                         "&resourceVersionMatch=NotOlderThan");
}

// Implements the `requests` mode. Returns false if a request fails.
bool TimeRequests(int count) {
  Connection connection;
  return MeasureGetAndApply(
      count,
      [&](int) {
        return connection.Send("/api/v1/namespaces/team-0/pods/service-0-7d9f8b6c5d-10000");
      },
      [&](int i) {
        return connection.Send(
            "/api/v1/namespaces/default/configmaps/applied?fieldManager=bench&force=true",
            R"({"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"applied"},)"
            R"("data":{"count":")" +
                std::to_string(i) + "\"}}");
      });
}

}  // namespace
}  // namespace trimtab::bench

int main(int argc, char** argv) {
  const std::vector<std::string> args(argv + 1, argv + argc);
  if (args.at(0) == "requests") return trimtab::bench::TimeRequests(std::stoi(args.at(1))) ? 0 : 1;
  if (!trimtab::bench::StreamObjects(args.at(1), std::stoi(args.at(2)), std::stoi(args.at(3))))
    return 1;
  pause();  // Stay alive so that the driver can read this process's resource usage.
}
