#include "transport/curl_loop.h"

#include <algorithm>
#include <future>
#include <map>
#include <thread>

#include "absl/synchronization/notification.h"
#include "transport/curl_transfer.h"
#include "trimtab/api/text.h"
#include "trimtab/base/clock.h"

namespace trimtab::client_internal {
namespace {

// The maximum idle time of a connection that a new stream may reuse. It is short because a watch
// reconnects as soon as it ends, and the network may have silently dropped an older connection.
constexpr absl::Duration kIdleConnectionTimeout = absl::Seconds(1);

// An EventLoop that runs all its streams on one libcurl multi handle.
class CurlLoop final : public EventLoop {
 public:
  explicit CurlLoop(Endpoint& endpoint)
      : endpoint_(endpoint), thread_([this](const std::stop_token& stop) { RunLoop(stop); }) {}

  ~CurlLoop() override {
    thread_.request_stop();
    curl_multi_wakeup(multi_);
    thread_.join();
    jobs_.clear();
    curl_multi_cleanup(multi_);
  }

  void RunAndWait(absl::FunctionRef<void()> task) override {
    if (std::this_thread::get_id() == thread_.get_id()) return task();
    absl::Notification task_finished;
    {
      const absl::MutexLock lock(&mutex_);
      posted_tasks_.emplace_back([&] {
        task();
        task_finished.Notify();
      });
    }
    curl_multi_wakeup(multi_);
    task_finished.WaitForNotification();
  }

  Id OpenStream(HttpRequest request, absl::Duration idle_timeout, ResponseSink& sink,
                std::function<void(absl::Status)> done) override {
    jobs_[++last_id_] = {.deadline = absl::InfinitePast(),
                         .done = std::move(done),
                         .request = std::move(request),
                         .sink = &sink,
                         .idle_timeout = idle_timeout};
    return last_id_;
  }

  Id StartTimer(absl::Duration delay, std::function<void()> task) override {
    jobs_[++last_id_] = {.deadline = Clock::Real().Now() + delay,
                         .done = [task = std::move(task)](const absl::Status&) { task(); }};
    return last_id_;
  }

  // libcurl handles can't be modified from within its callbacks, so the loop removes the job later.
  void Cancel(Id id) override {
    const auto entry = jobs_.find(id);
    if (entry == jobs_.end()) return;
    Job& job = entry->second;
    job.done = nullptr;
    if (job.transfer != nullptr) job.transfer->DetachSink();
  }

 private:
  // A job is a stream if `sink` is set, and otherwise a timer. A cancelled job has a null `done`.
  struct Job {
    absl::Time GetDeadline() const {
      if (done == nullptr) return absl::InfinitePast();
      return transfer != nullptr ? transfer->last_activity_time() + idle_timeout : deadline;
    }

    absl::Time deadline{};
    std::function<void(absl::Status)> done{};
    HttpRequest request{};
    ResponseSink* sink = nullptr;
    absl::Duration idle_timeout{};
    std::shared_future<absl::Status> plugin_run{};
    std::unique_ptr<CurlTransfer> transfer{};
  };
  using Jobs = std::map<Id, Job>;

  void RunLoop(const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      RunPostedTasks();
      int running_count = 0;
      curl_multi_perform(multi_, &running_count);
      CompleteFinishedTransfers();
      RunDueJobs(stop);
      absl::Time next_deadline = absl::InfiniteFuture();
      for (const auto& [id, job] : jobs_)
        next_deadline = std::min(next_deadline, job.GetDeadline());
      PollCurl(multi_, next_deadline - Clock::Real().Now());
    }
  }

  void RunPostedTasks() {
    std::vector<std::function<void()>> tasks;
    {
      const absl::MutexLock lock(&mutex_);
      tasks.swap(posted_tasks_);
    }
    for (const auto& task : tasks) task();
  }

  void CompleteFinishedTransfers() {
    int remaining_count = 0;
    while (const CURLMsg* message = curl_multi_info_read(multi_, &remaining_count)) {
      const auto job = std::ranges::find_if(jobs_, [&](const auto& entry) {
        return entry.second.transfer && entry.second.transfer->easy() == message->easy_handle;
      });
      CompleteJob(job, job->second.transfer->End(message->data.result));
    }
  }

  void RunDueJobs(const std::stop_token& stop) {
    const absl::Time now = Clock::Real().Now();
    for (auto next = jobs_.begin(); next != jobs_.end();) {
      const auto current = next++;
      Job& job = current->second;
      if (job.GetDeadline() > now) continue;
      if (job.done == nullptr || job.sink == nullptr) {
        CompleteJob(current, absl::OkStatus());
      } else if (job.transfer != nullptr) {
        CompleteJob(current, job.transfer->Abort(absl::DeadlineExceededError(
                                 StrCat("stream idle timeout: no data received for ",
                                        absl::FormatDuration(job.idle_timeout)))));
      } else if (const absl::Status status =
                     StartTransfer(job, Cancellation(stop).WithTimeout(endpoint_.timeout()));
                 !status.ok()) {
        CompleteJob(current, status);
      }
    }
  }

  // Starts the request of `job`. If the exec plugin must run first, it runs on another thread,
  // because it may take minutes. This method then returns OK without a transfer, and sets
  // `job.deadline` so that the loop calls it again.
  absl::Status StartTransfer(Job& job, const Cancellation& cancellation) {
    const auto is_finished = [](const auto& run) {
      return run.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
    };
    if (!job.plugin_run.valid() && endpoint_.credentials().NeedsPlugin()) {
      if (!plugin_run_.valid() || is_finished(plugin_run_)) {
        plugin_run_ = std::async(std::launch::async, [this, stop = cancellation.token()] {
          return endpoint_.credentials().Prefetch(stop);
        });
      }
      job.plugin_run = plugin_run_;
    }
    if (job.plugin_run.valid()) {
      job.deadline = Clock::Real().Now() + absl::Milliseconds(10);
      if (!is_finished(job.plugin_run)) return absl::OkStatus();
      if (!job.plugin_run.get().ok()) return job.plugin_run.get();
    }
    job.transfer = std::make_unique<CurlTransfer>(endpoint_, multi_, kIdleConnectionTimeout);
    return job.transfer->Begin(job.request, cancellation, *job.sink);
  }

  void CompleteJob(Jobs::iterator job, const absl::Status& status) {
    const std::function<void(absl::Status)> done = std::move(job->second.done);
    jobs_.erase(job);
    if (done != nullptr) done(status);
  }

  Endpoint& endpoint_;
  CURLM* const multi_ = curl_multi_init();
  Jobs jobs_;
  Id last_id_ = 0;
  std::shared_future<absl::Status> plugin_run_;
  absl::Mutex mutex_;
  std::vector<std::function<void()>> posted_tasks_ ABSL_GUARDED_BY(mutex_);
  std::jthread thread_;
};

}  // namespace

std::unique_ptr<EventLoop> StartCurlLoop(Endpoint& endpoint) {
  return std::make_unique<CurlLoop>(endpoint);
}

void PollCurl(CURLM* multi, absl::Duration timeout) {
  timeout = std::clamp(timeout, absl::ZeroDuration(), absl::Hours(1));
  const int64_t timeout_milliseconds =
      absl::ToInt64Milliseconds(absl::Ceil(timeout, absl::Milliseconds(1)));
  curl_multi_poll(multi, nullptr, 0, static_cast<int>(timeout_milliseconds), nullptr);
}

}  // namespace trimtab::client_internal
