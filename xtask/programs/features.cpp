// C++ with exceptions, virtual bases, coroutines and the standard containers. Each of the COPIES
// instantiates them all again, which is how the large module is made.
#include <algorithm>
#include <atomic>
#include <coroutine>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <sstream>
#include <stdexcept>
#include <string>
#include <unordered_map>
#include <variant>
#include <vector>

#ifndef COPIES
#define COPIES 1
#endif

struct Named {
  virtual ~Named() = default;
  virtual std::string name() const = 0;
};
struct Sized : virtual Named {
  virtual double size() const noexcept { return 1; }
};

template <int N> struct Part final : Sized, virtual Named {
  int id = N;
  std::optional<float> weight;
  std::string name() const override { return "part " + std::to_string(id); }
  auto operator<=>(const Part &other) const { return id <=> other.id; }
};

struct Counter {
  struct promise_type {
    int value;
    Counter get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
    std::suspend_always initial_suspend() { return {}; }
    std::suspend_always final_suspend() noexcept { return {}; }
    std::suspend_always yield_value(int next) { value = next; return {}; }
    void return_void() {}
    void unhandled_exception() { throw; }
  };
  std::coroutine_handle<promise_type> handle;
};

Counter count(int limit) {
  for (int i = 0; i < limit; i++) co_yield i;
}

template <int N> std::string inventory(int limit, double (Sized::*measure)() const noexcept) {
  static std::atomic<int> calls;
  thread_local std::map<std::string, std::shared_ptr<Part<N>>> byName;
  std::vector<Part<N>> parts(limit + calls++);
  std::unordered_map<int, std::variant<Part<N>, std::string>> notes;
  std::function<bool(const Part<N> &)> isHeavy = [&](auto &part) { return (part.*measure)() > limit; };
  std::sort(parts.begin(), parts.end());
  std::ostringstream out;
  try {
    for (auto &part : parts) {
      if (isHeavy(part)) throw std::length_error(part.name());
      byName[part.name()] = std::make_shared<Part<N>>(part);
      notes.emplace(part.id, part);
      if (auto *sized = dynamic_cast<Sized *>(static_cast<Named *>(&part))) out << sized->size();
    }
  } catch (const std::logic_error &error) {
    out << error.what();
  } catch (...) {
    count(limit).handle.destroy();
    throw;
  }
  return out.str();
}

template <int... N> std::string all(int limit, std::integer_sequence<int, N...>) {
  return (inventory<N>(limit, &Sized::size) + ...);
}

std::string report = all(3, std::make_integer_sequence<int, COPIES>());
