#include "trimtab/client/watcher.h"

#include <algorithm>

#include "framing.h"
#include "rest/protocol.h"
#include "rest/request_span.h"
#include "trimtab/api/codec.h"
#include "trimtab/api/text.h"
#include "trimtab/base/backoff.h"
#include "trimtab/base/clock.h"
#include "trimtab/base/log.h"
#include "trimtab/client/errors.h"
#include "watch/last_change.h"

namespace trimtab {

using client_internal::AddParameter;

WatchTuning WatchTuning::Normalize() const {
  WatchTuning tuning = *this;
  for (const auto duration :
       {&WatchTuning::watch_timeout, &WatchTuning::first_backoff, &WatchTuning::max_backoff}) {
    if (tuning.*duration <= absl::ZeroDuration()) tuning.*duration = WatchTuning().*duration;
  }
  tuning.watch_timeout = std::clamp(tuning.watch_timeout, absl::Seconds(1), absl::Hours(24));
  return tuning;
}

// Implements Watcher, on the I/O thread. Each state sends one request, whose result selects the
// next state. kStreaming is a streaming list, and kPaging is a paginated list. The two verification
// states list the last changed object to detect an etcd restore.
//
//   kStreaming              -> kWatching, or kPaging if the server rejects a streaming list
//   kPaging                 -> kWatching
//   kWatching               -> kVerifyingLatestVersion after a failure or a long idle period
//   kVerifyingLatestVersion -> kWatching, or kVerifyingExactVersion if inconclusive
//   kVerifyingExactVersion  -> kWatching
//
// kPaging also precedes kWatching while `ranges_to_list_` is not empty, and lists only the
// namespaces in those ranges.
//
// The last three states return to kStreaming if the server can no longer resume a watch from
// `version_`. Opaque resourceVersions allow neither a streaming list nor verification, so a
// paginated list replaces both.
class Watcher::StateMachine : public ResponseSink {
 public:
  StateMachine(Client client, Resource resource, ListOptions options, WatchCallbacks callbacks,
               WatchTuning tuning)
      : client_(std::move(client)),
        resource_(std::move(resource)),
        options_(std::move(options)),
        callbacks_(std::move(callbacks)),
        tuning_(tuning.Normalize()),
        loop_(client_.transport().loop()) {
    loop_.RunAndWait([this] { EnterState(GetInitialState()); });
  }

  ~StateMachine() override {
    loop_.RunAndWait([this] {
      loop_.Cancel(pending_id_);
      loop_.Cancel(streaming_timer_id_);
    });
  }

  void SetNamespaceHashes(HashRanges ranges, const HashRanges& ranges_to_list) {
    loop_.RunAndWait([&] {
      loop_.Cancel(pending_id_);
      loop_.Cancel(std::exchange(streaming_timer_id_, 0));
      staged_records_.clear();
      continue_token_.clear();
      last_change_.ForgetIfOutside(ranges);
      ranges_to_list_ = (ranges_to_list_ | ranges_to_list) & ranges;
      options_.namespace_hashes = std::move(ranges);
      if (!has_listed_ || has_opaque_versions_) return Relist();
      // A verification that was running, or was scheduled after a failure, has just been cancelled,
      // so it is restarted.
      EnterState(IsVerification(state_) || is_unhealthy_ ? State::kVerifyingLatestVersion
                                                         : State::kWatching);
    });
  }

  void OnHeaders(const HttpResponseHeaders& headers) override {
    response_headers_ = headers;
    client_.ReportWarnings(headers);
    const absl::StatusOr<Encoding> encoding = client_internal::GetResponseEncoding(headers);
    if (!headers.ok() || !encoding.ok()) return;
    encoding_ = *encoding;
    if (IsList(state_)) {
      list_reader_.emplace(encoding_);
    } else {
      watch_reader_.emplace(encoding_);
    }
    if (state_ == State::kStreaming) ScheduleStreamingCheck();
    if (state_ == State::kWatching && std::exchange(is_unhealthy_, false))
      ReportHealth(absl::OkStatus());
  }

  absl::Status OnData(std::string_view data) override {
    constexpr size_t kMaxErrorBytes = size_t{64} << 10;
    if (list_reader_) {
      return list_reader_->Feed(data, [this](std::string_view bytes) { return OnListItem(bytes); });
    }
    if (watch_reader_) {
      return watch_reader_->Feed(data, [this](std::string_view type, std::string_view bytes) {
        return OnEvent(type, bytes);
      });
    }
    error_body_ += data;
    return response_headers_.ok() || error_body_.size() > kMaxErrorBytes ? GetResponseError()
                                                                         : absl::OkStatus();
  }

 private:
  enum class State : uint8_t {
    kStreaming,
    kPaging,
    kWatching,
    kVerifyingLatestVersion,
    kVerifyingExactVersion
  };

  // After this many consecutive watches without an event, the watcher checks for an etcd restore.
  static constexpr int kMaxIdleWatchCount = 10;

  static bool IsVerification(State state) {
    return state == State::kVerifyingLatestVersion || state == State::kVerifyingExactVersion;
  }
  static bool IsList(State state) { return state == State::kPaging || IsVerification(state); }

  State GetInitialState() const {
    return tuning_.streaming_list && !has_opaque_versions_ ? State::kStreaming : State::kPaging;
  }

  // Sets `has_opaque_versions_` if `version` is not an ordered decimal.
  void DetectOpaqueVersion(std::string_view version) {
    if (!IsOrderedVersion(version)) has_opaque_versions_ = true;
  }

  absl::StatusOr<HttpRequest> BuildRequest(State state) const {
    TRIMTAB_ASSIGN_OR_RETURN(ListOptions scope,
                             IsVerification(state) ? last_change_.NarrowScope(options_) : options_);
    if (state == State::kPaging && has_listed_) scope.namespace_hashes = ranges_to_list_;
    TRIMTAB_ASSIGN_OR_RETURN(std::string target,
                             client_internal::BuildCollectionTarget(resource_, scope));
    if (IsVerification(state)) {
      AddParameter(target, "limit", "1");
    } else if (state == State::kPaging) {
      AddParameter(target, "limit",
                   should_paginate_ && options_.page_size > 0 ? StrCat(options_.page_size) : "");
      AddParameter(target, "continue", continue_token_);
    } else {
      AddParameter(target, "watch", "true");
      AddParameter(target, "allowWatchBookmarks", "true");
    }
    if (state == State::kStreaming) {
      AddParameter(target, "sendInitialEvents", "true");
      AddParameter(target, "resourceVersionMatch", "NotOlderThan");
    } else if (state == State::kVerifyingExactVersion) {
      AddParameter(target, "resourceVersion", version_);
      AddParameter(target, "resourceVersionMatch", "Exact");
    } else if (state == State::kWatching) {
      const int64_t seconds =
          absl::ToInt64Seconds(AddJitter(tuning_.watch_timeout * 0.75, 1.0 / 3));
      AddParameter(target, "resourceVersion", version_);
      AddParameter(target, "timeoutSeconds", StrCat(std::max<int64_t>(seconds, 1)));
    }
    HttpRequest request{.target = std::move(target),
                        .headers = {StrCat("Accept: ", client_internal::BuildAcceptHeader(
                                                           resource_, IsList(state)))}};
    TRIMTAB_RETURN_IF_ERROR(client_.Prepare(request));
    return request;
  }

  // Sends the request of `state`. Relists instead if another watcher has detected an etcd restore,
  // or if `state` is a verification and resourceVersions are opaque.
  void EnterState(State state) {
    if (has_listed_ && restore_count_at_list_ != client_.restore_count()) return Relist();
    if (IsVerification(state) && has_opaque_versions_) return Relist();
    if (!has_listed_ && continue_token_.empty()) {
      last_change_ = {};
      ranges_to_list_ = {};
      restore_count_at_list_ = client_.restore_count();
    }
    if (state == State::kWatching && !ranges_to_list_.empty()) state = State::kPaging;
    state_ = state;
    verification_item_ = nullptr;
    response_headers_ = {};
    error_body_.clear();
    list_reader_.reset();
    watch_reader_.reset();
    has_received_event_ = false;
    request_start_time_ = Clock::Real().Now();
    absl::StatusOr<HttpRequest> request = BuildRequest(state);
    if (!request.ok()) return ScheduleRetry(state, request.status());
    // The server may build a whole page before it sends the first byte, so the idle timeout of a
    // paginated list is at least Config::timeout.
    absl::Duration idle_timeout = tuning_.watch_timeout * 1.25;
    if (state == State::kPaging) idle_timeout = std::max(idle_timeout, client_.config().timeout);
    span_ = client_internal::StartRequestSpan(client_, &resource_, *request);
    pending_id_ =
        loop_.OpenStream(*std::move(request), idle_timeout, *this, [this](absl::Status status) {
          client_internal::RecordResponse(response_headers_, status, span_);
          span_ = {};
          if (status.ok() && !list_reader_ && !watch_reader_) status = GetResponseError();
          OnRequestEnd(status);
        });
  }

  // Cancels the streaming list, and falls back to a paginated list, if no object arrives for
  // kStreamingCheckInterval. A server that ignores sendInitialEvents never ends a streaming list.
  void ScheduleStreamingCheck() {
    constexpr absl::Duration kStreamingCheckInterval = absl::Seconds(3);
    streaming_timer_id_ =
        loop_.StartTimer(kStreamingCheckInterval, [this, count = streamed_object_count_] {
          if (streamed_object_count_ != count) return ScheduleStreamingCheck();
          loop_.Cancel(pending_id_);
          OnRequestEnd(absl::CancelledError());
        });
  }

  void Relist() {
    has_listed_ = false;
    staged_records_.clear();
    continue_token_.clear();
    EnterState(GetInitialState());
  }

  // Schedules a relist without reporting a failure to on_health. Call it for expected conditions,
  // such as an expired resourceVersion.
  void RelistAfterBackoff() {
    has_listed_ = false;
    ScheduleRetry(GetInitialState(), absl::OkStatus());
  }

  absl::Status GetResponseError() const {
    return response_headers_.ok()
               ? client_internal::GetResponseEncoding(response_headers_).status()
               : client_internal::ParseErrorResponse(response_headers_, error_body_);
  }

  absl::Status OnListItem(std::string_view bytes) {
    TRIMTAB_ASSIGN_OR_RETURN(RecordPtr record, Record::From(bytes, encoding_));
    DetectOpaqueVersion(record->resource_version());
    if (IsVerification(state_)) {
      verification_item_ = std::move(record);
    } else if (has_listed_) {
      // A server that doesn't support shardSelector also returns objects outside `ranges_to_list_`,
      // so they are filtered out here.
      if (ranges_to_list_.ContainsNamespace(record->namespace_())) StageRecord(std::move(record));
    } else {
      last_change_.UpdateIfNewer(record, /*is_deletion=*/false);
      StageRecord(std::move(record));
    }
    return absl::OkStatus();
  }

  // Passes `record` through on_listed, and buffers the result until the list is complete.
  void StageRecord(RecordPtr record) {
    if (callbacks_.on_listed) record = callbacks_.on_listed(std::move(record));
    if (record != nullptr) staged_records_.push_back(std::move(record));
  }

  absl::Status OnEvent(std::string_view type, std::string_view bytes) {
    if (type == "ERROR") {
      TRIMTAB_ASSIGN_OR_RETURN(const auto status,
                               Decode<meta::v1::Status>({std::string(bytes), encoding_}));
      return MakeServerError(status);
    }
    TRIMTAB_ASSIGN_OR_RETURN(RecordPtr record, Record::From(bytes, encoding_));
    DetectOpaqueVersion(record->resource_version());
    const bool is_bookmark = type == "BOOKMARK";
    if (!is_bookmark) last_change_.UpdateIfNewer(record, type == "DELETED");
    if (state_ == State::kStreaming) {
      // A server with opaque versions may ignore sendInitialEvents, and never send the bookmark
      // that ends the list. Returning an error aborts the request, and a paginated list follows.
      if (has_opaque_versions_) return absl::CancelledError();
      if (!is_bookmark) {
        if (type == "ADDED") {
          ++streamed_object_count_;
        } else {
          std::erase_if(staged_records_,
                        [&](const RecordPtr& staged) { return staged->key() == record->key(); });
        }
        if (type != "DELETED") StageRecord(std::move(record));
      } else if (record->annotation("k8s.io/initial-events-end") == "true") {
        PublishList(record->resource_version());
        // Abort the streaming list, so that a regular watch replaces it. This request has no
        // timeoutSeconds, so an idle connection is indistinguishable from a dead one.
        return absl::CancelledError();
      }
      return absl::OkStatus();
    }
    has_received_event_ = true;
    if (IsResumable()) version_ = record->resource_version();
    if (is_bookmark) {
      if (callbacks_.on_bookmark) callbacks_.on_bookmark(record->resource_version());
    } else if (callbacks_.on_event) {
      if (callbacks_.on_wire) callbacks_.on_wire(bytes, encoding_);
      const EventType put_type = type == "ADDED" ? EventType::kAdded : EventType::kModified;
      callbacks_.on_event(type == "DELETED" ? EventType::kDeleted : put_type, std::move(record));
    }
    return absl::OkStatus();
  }

  // Returns whether a watch can resume from `version_`. A watch from an empty or zero
  // resourceVersion starts with the current objects in any order, so resuming from one of its
  // events could skip objects.
  bool IsResumable() const { return !version_.empty() && version_ != "0"; }

  // Passes the buffered records to on_list, and sets `version` as the start of the next watch.
  void PublishList(std::string_view version) {
    has_listed_ = true;
    idle_watch_count_ = 0;
    version_ = version;
    should_paginate_ = true;
    std::vector<RecordPtr> records = std::exchange(staged_records_, {});
    if (callbacks_.on_list) callbacks_.on_list(std::move(records), version_);
  }

  void OnRequestEnd(const absl::Status& status) {
    loop_.Cancel(std::exchange(streaming_timer_id_, 0));
    // After a 401, the transport refreshes the credentials, so retry once without backoff.
    if (absl::IsUnauthenticated(status) && !std::exchange(has_retried_after_unauthorized_, true))
      return EnterState(state_);
    if (response_headers_.ok()) has_retried_after_unauthorized_ = false;
    switch (state_) {
      case State::kStreaming:
        return OnStreamingListEnd(status);
      case State::kPaging:
        return OnPageEnd(status);
      case State::kWatching:
        return OnWatchEnd(status);
      case State::kVerifyingLatestVersion:
        return OnLatestVersionListEnd(status);
      case State::kVerifyingExactVersion:
        return OnExactVersionListEnd(status);
    }
  }

  void OnStreamingListEnd(const absl::Status& status) {
    if (has_listed_) return EnterState(State::kWatching);
    staged_records_.clear();
    if (response_headers_.status == 0 || absl::IsResourceExhausted(status))
      return ScheduleRetry(State::kStreaming, status);
    EnterState(State::kPaging);
  }

  // Returns the metadata of the list request that ended with `status`, or the request's error.
  absl::StatusOr<meta::v1::ListMeta> FinishList(const absl::Status& status) {
    if (!status.ok() || !list_reader_) return status;
    TRIMTAB_ASSIGN_OR_RETURN(meta::v1::ListMeta page, list_reader_->Finish());
    if (page.resource_version.empty() && !list_reader_->is_list()) {
      return absl::UnavailableError(
          "the response is not a list: it has no items or resourceVersion");
    }
    DetectOpaqueVersion(page.resource_version);
    return page;
  }

  void OnPageEnd(const absl::Status& status) {
    const absl::StatusOr<meta::v1::ListMeta> page = FinishList(status);
    continue_token_ = page.ok() ? page->continue_ : "";
    if (!page.ok()) {
      staged_records_.clear();
      // The snapshot expired between pages, and might again, so list without pagination.
      if (absl::IsOutOfRange(status) && std::exchange(should_paginate_, false))
        return EnterState(State::kPaging);
      return ScheduleRetry(State::kPaging, page.status());
    }
    if (!continue_token_.empty()) return EnterState(State::kPaging);
    if (has_listed_) return OnPartialListEnd(page->resource_version);
    PublishList(page->resource_version);
    EnterState(State::kWatching);
  }

  // Passes the objects of `ranges_to_list_`, listed at `version`, to on_partial_list. The watch
  // then resumes from the older `version_`, so that it misses no change in the ranges that were not
  // listed.
  void OnPartialListEnd(std::string_view version) {
    if (CompareVersions(version, version_) < 0) return OnRestore();
    should_paginate_ = true;
    const HashRanges ranges = std::exchange(ranges_to_list_, {});
    std::vector<RecordPtr> records = std::exchange(staged_records_, {});
    if (callbacks_.on_partial_list) callbacks_.on_partial_list(ranges, std::move(records), version);
    EnterState(State::kWatching);
  }

  void OnWatchEnd(const absl::Status& status) {
    // A resource without the watch verb, such as those of metrics.k8s.io, is polled.
    constexpr int kMethodNotAllowed = 405;
    if (absl::IsOutOfRange(status) || HasCause(status, "ResourceVersionTooLarge") ||
        response_headers_.status == kMethodNotAllowed) {
      return RelistAfterBackoff();
    }
    if (!status.ok()) return ScheduleRetry(State::kVerifyingLatestVersion, status);
    const bool has_ended_early = Clock::Real().Now() - request_start_time_ < absl::Seconds(1);
    if (!has_ended_early) {
      failure_count_ = 0;
      if (callbacks_.on_watch_completed) callbacks_.on_watch_completed();
    }
    if (!IsResumable()) return has_ended_early ? RelistAfterBackoff() : Relist();
    if (has_ended_early && !has_received_event_) {
      return ScheduleRetry(
          State::kVerifyingLatestVersion,
          absl::UnavailableError("the server closed the watch within 1s without an event"));
    }
    idle_watch_count_ = has_received_event_ ? 0 : idle_watch_count_ + 1;
    EnterState(idle_watch_count_ < kMaxIdleWatchCount ? State::kWatching
                                                      : State::kVerifyingLatestVersion);
  }

  // After an etcd restore, a watch from `version_` succeeds but omits all events up to that
  // version. So after a failure or a long idle period, the watcher verifies the server's history.
  void OnLatestVersionListEnd(const absl::Status& status) {
    // The server may not support a field selector on the name.
    if (absl::IsInvalidArgument(status)) return Relist();
    const absl::StatusOr<meta::v1::ListMeta> page = FinishList(status);
    if (!page.ok()) return ScheduleRetry(State::kVerifyingLatestVersion, page.status());
    idle_watch_count_ = 0;
    if (has_opaque_versions_) return Relist();
    if (CompareVersions(page->resource_version, version_) < 0) return OnRestore();
    if (!last_change_.is_known()) return EnterState(State::kWatching);
    is_last_change_superseded_ = !last_change_.MatchesListedObject(verification_item_);
    // If the object differs from `last_change_`, either a later write or a restore changed it. If
    // it is absent, a restore may have recreated it before a second deletion. Both cases need a
    // list at exactly `version_`.
    EnterState(is_last_change_superseded_ || verification_item_ == nullptr
                   ? State::kVerifyingExactVersion
                   : State::kWatching);
  }

  // Compares the object at exactly `version_` with `last_change_`. The latest resourceVersion alone
  // cannot reveal a restore, because new writes may already have advanced it past `version_`.
  void OnExactVersionListEnd(const absl::Status& status) {
    const absl::StatusOr<meta::v1::ListMeta> page = FinishList(status);
    if (!page.ok() && (response_headers_.status == 0 || response_headers_.ok() ||
                       absl::IsResourceExhausted(status)))
      return ScheduleRetry(State::kVerifyingLatestVersion, page.status());
    // The state at `version_` is unavailable, because it was compacted or because an aggregated API
    // keeps no history. Relist only if the object's latest state differs from `last_change_`.
    if (!page.ok() || page->resource_version != version_)
      return is_last_change_superseded_ ? Relist() : EnterState(State::kWatching);
    last_change_.MatchesListedObject(verification_item_) ? EnterState(State::kWatching)
                                                         : OnRestore();
  }

  // Handles a detected etcd restore by relisting. Incrementing the client's restore count makes its
  // other watchers relist too, because their own verification may run too late to detect the
  // restore.
  void OnRestore() {
    if (restore_count_at_list_ == client_.restore_count()) {
      ++client_.restore_count();
      LogWarning(StrCat("resourceVersion of ", resource_.name(), " is inconsistent with last seen ",
                        version_, " (etcd restore?); relisting all resources"));
    }
    Relist();
  }

  // Reports a failed `status` to on_health, and enters `next_state` after a backoff delay.
  void ScheduleRetry(State next_state, const absl::Status& status) {
    // The server responds with 429 to the first watch of a newly registered resource. That is
    // expected, so a 429 is not reported to on_health if it is the first failure.
    if (!status.ok() && !(absl::IsResourceExhausted(status) && failure_count_ == 0)) {
      is_unhealthy_ = true;
      ReportHealth(client_internal::AddRemedy(status, resource_));
    }
    const absl::Time now = Clock::Real().Now();
    if (now - std::exchange(last_failure_time_, now) > absl::Minutes(2)) failure_count_ = 0;
    const absl::Duration delay = std::max(
        AddJitter(
            ComputeExponentialBackoff(tuning_.first_backoff, tuning_.max_backoff, failure_count_++),
            1),
        absl::Seconds(GetServerStatus(status).details->retry_after_seconds));
    pending_id_ = loop_.StartTimer(delay, [this, next_state] { EnterState(next_state); });
  }

  void ReportHealth(const absl::Status& status) const {
    if (callbacks_.on_health) callbacks_.on_health(status);
  }

  const Client client_;
  const Resource resource_;
  ListOptions options_;
  const WatchCallbacks callbacks_;
  const WatchTuning tuning_;
  EventLoop& loop_;
  EventLoop::Id pending_id_ = 0;  // The open request, or the backoff timer.
  EventLoop::Id streaming_timer_id_ = 0;
  // The total number of ADDED events in all streaming lists, which shows whether a list progresses.
  uint64_t streamed_object_count_ = 0;

  State state_ = State::kStreaming;
  bool has_listed_ = false;  // A list has completed, and no relist is pending.
  std::string version_;      // The resourceVersion to resume from, if `has_listed_`.
  // Whether the server has sent a resourceVersion that is not an ordered decimal. It is never
  // reset, because an opaque version can look like a decimal.
  bool has_opaque_versions_ = false;
  client_internal::LastChange last_change_;
  // Whether the latest state of the object differed from `last_change_` in the last verification.
  bool is_last_change_superseded_ = false;
  // The value of Client::restore_count() when the last full list started.
  int restore_count_at_list_ = 0;
  // The objects of the list in progress.
  std::vector<RecordPtr> staged_records_;
  // The namespace hash ranges that SetNamespaceHashes added and that have not been listed yet.
  HashRanges ranges_to_list_;
  std::string continue_token_;
  bool should_paginate_ = true;
  bool has_retried_after_unauthorized_ = false;
  // Whether a failure was reported to on_health and no watch has opened since.
  bool is_unhealthy_ = false;
  int failure_count_ = 0;
  int idle_watch_count_ = 0;
  absl::Time last_failure_time_ = absl::InfinitePast();

  // State of the open request.
  absl::Time request_start_time_;
  Span span_;  // Ends with the request.
  HttpResponseHeaders response_headers_;
  Encoding encoding_ = Encoding::kJson;
  std::string error_body_;
  std::optional<internal::ListReader> list_reader_;
  std::optional<internal::WatchReader> watch_reader_;
  RecordPtr verification_item_;  // The item that a verification list returned.
  bool has_received_event_ = false;
};

Watcher::Watcher(Client client, Resource resource, ListOptions options, WatchCallbacks callbacks,
                 WatchTuning tuning)
    : state_machine_(std::make_unique<StateMachine>(std::move(client), std::move(resource),
                                                    std::move(options), std::move(callbacks),
                                                    tuning)) {}

Watcher::~Watcher() = default;

void Watcher::SetNamespaceHashes(HashRanges ranges, const HashRanges& ranges_to_list) {
  state_machine_->SetNamespaceHashes(std::move(ranges), ranges_to_list);
}

}  // namespace trimtab
