#include "trimtab/base/crash_journal.h"

#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include <array>
#include <charconv>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/synchronization/mutex.h"
#include "trimtab/api/text.h"

namespace trimtab {
namespace {

// A record is the build ID and the members of CrashRecord, each terminated by a NUL byte.
enum JournalField : uint8_t {
  kBuildIdField,
  kProcessorField,
  kKeyField,
  kUidField,
  kGenerationField,
  kResourceVersionField,
  kSummaryField
};
constexpr size_t kFieldCount = kSummaryField + 1;
constexpr size_t kMaxJournalBytes = size_t{1} << 20;

thread_local const CrashScope::SyncTarget* current_sync_target = nullptr;

// The SyncTarget of each live CrashScope on any thread. If all slots are in use, a further scope is
// not registered here, and only its own thread can report it.
std::array<std::atomic<const CrashScope::SyncTarget*>, 1024> sync_target_slots;
std::atomic<bool> is_process_crashing = false;

std::string HashToHex(std::string_view text) {
  return absl::StrCat(absl::Hex(std::hash<std::string_view>()(text)));
}

// Returns an ID that changes when the program or any loaded library is rebuilt.
std::string ComputeBuildId() {
  std::string file_versions;
  dl_iterate_phdr(
      [](dl_phdr_info* module, size_t, void* data) {
        struct stat file = {};
        if (stat(module->dlpi_name[0] != '\0' ? module->dlpi_name : "/proc/self/exe", &file) == 0) {
          *static_cast<std::string*>(data) +=
              StrCat(file.st_size, " ", file.st_mtim.tv_sec, ".", file.st_mtim.tv_nsec, "\n");
        }
        return 0;
      },
      &file_versions);
  return HashToHex(file_versions);
}

}  // namespace

CrashScope::CrashScope(const SyncTarget& target)
    : target_(target), outer_(std::exchange(current_sync_target, &target_)) {
  for (std::atomic<const SyncTarget*>& slot : sync_target_slots) {
    if (const SyncTarget* expected = nullptr;
        slot == nullptr && slot.compare_exchange_strong(expected, &target_)) {
      slot_ = &slot;
      return;
    }
  }
}

CrashScope::~CrashScope() {
  current_sync_target = outer_;
  if (slot_ != nullptr) *slot_ = nullptr;
  // During a crash, block until the process ends, because the crash handler may be reading
  // `target_`.
  while (is_process_crashing) pause();
}

void CrashScope::VisitRunningSyncs(absl::FunctionRef<void(const SyncTarget&)> visit) {
  is_process_crashing = true;
  if (current_sync_target != nullptr) return visit(*current_sync_target);
  for (const SyncTarget* target : sync_target_slots) {
    if (target != nullptr) visit(*target);
  }
}

bool CrashRecord::Matches(const CrashScope::SyncTarget& target) const {
  return uid == target.uid && generation == target.generation &&
         (generation != 0 || resource_version == target.resource_version);
}

CrashJournal::CrashJournal(std::string_view identity)
    : shared_memory_name_(StrCat("/trimtab-crashes-", geteuid(), "-", HashToHex(identity))),
      build_id_(ComputeBuildId()) {}

// Returns the journal's file descriptor, or -1. All users share /dev/shm, so a file that another
// user owns is ignored.
int CrashJournal::OpenFile(int flags) const {
  const int descriptor =
      shm_open(shared_memory_name_.c_str(), flags | O_NONBLOCK, S_IRUSR | S_IWUSR);
  struct stat file = {};
  if (descriptor < 0 || (fstat(descriptor, &file) == 0 && file.st_uid == geteuid()))
    return descriptor;
  close(descriptor);
  return -1;
}

std::vector<CrashRecord> CrashJournal::ReadAll() const {
  const int descriptor = OpenFile(O_RDONLY);
  if (descriptor < 0) return {};
  std::string bytes(kMaxJournalBytes, '\0');
  bytes.resize(std::max<ssize_t>(read(descriptor, bytes.data(), bytes.size()), 0));
  close(descriptor);
  const std::vector<std::string> fields = absl::StrSplit(bytes, absl::ByChar('\0'));
  std::vector<CrashRecord> records;
  for (size_t index = 0; index + kFieldCount < fields.size(); index += kFieldCount) {
    const std::string* field = &fields[index];
    int64_t generation = 0;
    if (field[kBuildIdField] == build_id_ && absl::SimpleAtoi(field[kGenerationField], &generation))
      records.push_back({field[kProcessorField], field[kKeyField], field[kUidField], generation,
                         field[kResourceVersionField], field[kSummaryField]});
  }
  return records;
}

std::vector<CrashRecord> CrashJournal::Read(std::string_view processor) const {
  std::vector<CrashRecord> records = ReadAll();
  if (records.empty())
    shm_unlink(shared_memory_name_.c_str());  // Removes the records of earlier builds.
  std::erase_if(records, [&](const CrashRecord& record) { return record.processor != processor; });
  return records;
}

void CrashJournal::Append(const CrashScope::SyncTarget& target, std::string_view summary) const {
  const int descriptor = OpenFile(O_WRONLY | O_CREAT | O_APPEND);
  if (descriptor < 0) return;
  std::array<char, 20> digits{};
  const std::string_view generation(
      digits.data(), std::to_chars(digits.begin(), digits.end(), target.generation).ptr);
  const std::array<std::string_view, kFieldCount> fields = {
      build_id_,  target.processor,        target.key, target.uid,
      generation, target.resource_version, summary};
  char terminator = '\0';
  std::array<iovec, 2 * kFieldCount> parts{};
  for (size_t index = 0; index < kFieldCount; ++index) {
    parts[2 * index] = {const_cast<char*>(fields[index].data()), fields[index].size()};
    parts[2 * index + 1] = {&terminator, 1};
  }
  std::ignore = writev(descriptor, parts.data(), parts.size());
  close(descriptor);
}

void CrashJournal::Remove(std::string_view processor, std::string_view key) const {
  static absl::Mutex mutex(absl::kConstInit);
  const absl::MutexLock lock(&mutex);
  const std::vector<CrashRecord> records = ReadAll();
  shm_unlink(shared_memory_name_.c_str());
  for (const CrashRecord& record : records) {
    if (record.processor == processor && record.key == key) continue;
    Append({record.processor, record.key, record.uid, record.generation, record.resource_version},
           record.summary);
  }
}

}  // namespace trimtab
