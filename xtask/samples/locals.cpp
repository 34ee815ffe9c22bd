// Instantiates much of the standard library, as input for the SROA conformance rows.

#include <algorithm>
#include <array>
#include <chrono>
#include <complex>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <numeric>
#include <optional>
#include <random>
#include <span>
#include <string>
#include <tuple>
#include <unordered_map>
#include <variant>
#include <vector>

struct Point {
  float x, y, z;
  Point operator+(Point other) const { return {x + other.x, y + other.y, z + other.z}; }
  auto operator<=>(const Point &) const = default;
};

Point centre(std::span<const Point> points) {
  return std::accumulate(points.begin(), points.end(), Point{});
}

std::optional<std::pair<int, short>> commonest(const std::vector<std::string> &words) {
  std::unordered_map<std::string, int> counts;
  for (const auto &word : words) counts[word]++;
  std::map<int, std::string> ranked;
  for (auto [word, count] : counts) ranked.emplace(count, word);
  if (ranked.empty()) return std::nullopt;
  return {{ranked.rbegin()->first, static_cast<short>(ranked.size())}};
}

void order(std::deque<Point> &points, std::vector<std::tuple<char, double>> &keys) {
  std::stable_sort(points.begin(), points.end());
  std::sort(keys.begin(), keys.end(), [](auto a, auto b) { return std::get<1>(a) < std::get<1>(b); });
}

double measure(std::variant<int, Point, std::complex<double>> value) {
  std::function<double(double)> scale = [by = std::make_shared<int>(2)](double x) { return x * *by; };
  try {
    return scale(std::visit([](auto held) -> double { return sizeof held; }, value));
  } catch (const std::exception &) {
    return std::abs(std::get<2>(value) * std::get<2>(value));
  }
}

long jitter(std::chrono::milliseconds base, float Point::*axis, Point (Point::*join)(Point) const) {
  std::mt19937 random(1);
  std::array<Point, 2> ends{};
  ends[1].*axis = std::normal_distribution<float>()(random);
  auto wait = base + std::chrono::seconds(std::clamp<int>((ends[0].*join)(ends[1]).x, 0, 9));
  return wait.count();
}
