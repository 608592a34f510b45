#include <gmock/gmock.h>

#include "api/session/recording.hpp"
#include "support/formats/numpy.hpp"
#include "support/support.hpp"

namespace ortwise::test {
namespace {

using testing::ElementsAre;

// The sizes of the calls that are kept.
std::vector<std::size_t> record(const char* name,
                                const std::vector<std::pair<int, std::int64_t>>& counts_and_sizes,
                                const session::RecordingLimits& limits = {}) {
  const Path folder = scratch() / "recordings" / name;
  create_directories(folder);
  const session::Recorder recorder(folder, limits);
  for (const auto& [count, size] : counts_and_sizes) {
    for (int i = 0; i < count; ++i) recorder.offer({{"x", Tensor::zeros(DType::uint8, {size})}});
  }
  std::vector<std::size_t> sizes;
  for (const std::string& file : os::list_folder(folder)) {
    sizes.push_back(formats::read_numpy(folder / file).at(0).second.size());
  }
  return sizes;
}

TEST(Recording, SamplesLateCallsAsOftenAsEarlyOnes) {
  const auto kept = record("model", {{1000, 1}, {1000, 2}});
  EXPECT_EQ(kept.size(), 32);
  // Fewer than two of either would happen once in a hundred million runs.
  EXPECT_GE(std::ranges::count(kept, 1), 2);
  EXPECT_GE(std::ranges::count(kept, 2), 2);
}

TEST(Recording, IsBounded) {
  const session::RecordingLimits limits{.model_bytes = 50'000, .total_bytes = 80'000};
  EXPECT_EQ(record("first", {{1, 60'000}, {50, 10'000}}, limits),
            std::vector<std::size_t>(5, 10'000));
  EXPECT_THAT(record("second", {{50, 10'000}}, limits), ElementsAre(10'000, 10'000));
}

}  // namespace
}  // namespace ortwise::test
