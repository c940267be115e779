#ifndef TRIMTAB_RUNTIME_SETTINGS_SETTINGS_SECTION_H_
#define TRIMTAB_RUNTIME_SETTINGS_SETTINGS_SECTION_H_

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "trimtab/api/json.h"

namespace trimtab::runtime_internal {

// One map in a settings file. Each Read leaves `target` unchanged if `key` is absent. The first
// error is stored in `status`, with the key's path. The destructor reports any key that was not
// read as unknown.
class SettingsSection {
 public:
  // `path` is the dotted path of `map` in the file, such as "tuning.webapp", and is empty for the
  // root. `map` and `status` must outlive this object.
  SettingsSection(const Json& map, std::string path, absl::Status& status);
  SettingsSection(const SettingsSection&) = delete;
  SettingsSection& operator=(const SettingsSection&) = delete;
  ~SettingsSection();

  bool empty() const { return map_.AsMap().empty(); }

  SettingsSection ReadSection(std::string_view key) {
    return {ReadRaw(key), GetKeyPath(key), status_};
  }

  void Read(std::string_view key, int& target, int min_value, int max_value);
  void Read(std::string_view key, bool& target);
  void Read(std::string_view key, std::string& target);
  void ReadPositive(std::string_view key, double& target);
  void ReadPositive(std::string_view key, absl::Duration& target);
  void Read(std::string_view key, absl::Duration& target);
  void Read(std::string_view key, std::vector<std::string>& target);

  // Reads an enum by name. `names[i]` is the name of the enumerator whose value is i.
  template <class Enum>
  void Read(std::string_view key, Enum& target, std::initializer_list<std::string_view> names) {
    target = static_cast<Enum>(ReadChoice(key, static_cast<size_t>(target), names));
  }

  // Marks `key` as known, and returns its unvalidated value.
  const Json& ReadRaw(std::string_view key);

  // Stores the error "PATH.KEY must be EXPECTED, not VALUE", unless there is an earlier error.
  void ReportInvalidValue(std::string_view key, std::string_view expected);

 private:
  std::string GetKeyPath(std::string_view key) const;
  // Returns the index of the value of `key` in `names`, or `default_index` if the value is absent
  // or invalid.
  size_t ReadChoice(std::string_view key, size_t default_index,
                    std::initializer_list<std::string_view> names);

  const Json& map_;
  const std::string path_;
  absl::Status& status_;
  std::vector<std::string> known_keys_;
};

}  // namespace trimtab::runtime_internal

#endif  // TRIMTAB_RUNTIME_SETTINGS_SETTINGS_SECTION_H_
