// An optional struct that is heap-allocated and deep-copied.
//
//   Volume scratch{.name = "scratch", .empty_dir = {}};              // present, and empty
//   Volume config{.name = "config", .config_map = {{.name = "web"}}};  // the inner braces are T's
//   pod.spec.security_context->run_as_user                           // safe when absent
//   pod.spec.security_context.Mutable().run_as_user = 1000;
//
// Dereferencing an absent Box yields a default-constructed T, so a chain of `->` needs no checks.

#ifndef TRIMTAB_API_BOX_H_
#define TRIMTAB_API_BOX_H_

#include <optional>
#include <utility>

namespace trimtab {

// T is a generated type. Box copies and destroys it through T::kType, which keeps T's large copy
// constructor and destructor out of the caller's object file.
template <class T>
class Box {
 public:
  Box() : value_(Clone(nullptr)) {}
  // NOLINTBEGIN(google-explicit-constructor)
  Box(std::nullopt_t) {}
  Box(const T& value) : value_(Clone(&value)) {}
  Box(T&& value) : value_(new T(std::move(value))) {}
  // NOLINTEND(google-explicit-constructor)
  Box(const Box& other) : value_(other ? Clone(other.value_) : nullptr) {}
  Box(Box&& other) noexcept : value_(std::exchange(other.value_, nullptr)) {}
  Box& operator=(Box other) noexcept {
    std::swap(value_, other.value_);
    return *this;
  }
  ~Box() {
    if (value_ != nullptr) T::kType.destroy(value_);
  }

  explicit operator bool() const { return value_ != nullptr; }
  bool has_value() const { return value_ != nullptr; }

  const T& operator*() const { return value_ != nullptr ? *value_ : GetDefaultInstance(); }
  const T* operator->() const { return &**this; }

  // Returns the value, default-constructing it if absent.
  T& Mutable() {
    if (value_ == nullptr) value_ = Clone(nullptr);
    return *value_;
  }

  void reset() { *this = std::nullopt; }

  bool operator==(const Box& other) const {
    return has_value() == other.has_value() && **this == *other;
  }

 private:
  static T* Clone(const T* value) { return static_cast<T*>(T::kType.clone(value)); }
  static const T& GetDefaultInstance() {
    static const T* const kDefaultInstance = Clone(nullptr);
    return *kDefaultInstance;
  }

  T* value_ = nullptr;
};

}  // namespace trimtab

#endif  // TRIMTAB_API_BOX_H_
