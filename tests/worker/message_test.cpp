#include <algorithm>
#include <numeric>
#include <stdexcept>

#include <gmock/gmock.h>

#include "support/worker/message.hpp"

namespace ortwise::worker {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::vector<std::byte> written(const Message& message) {
  std::vector<std::byte> wire;
  write_message(message, [&](auto bytes) { wire.insert(wire.end(), bytes.begin(), bytes.end()); });
  return wire;
}

Message read(std::span<const std::byte> wire) {
  return read_message([&](std::span<std::byte> bytes) {
    if (bytes.size() > wire.size()) throw std::runtime_error("it ends early");
    std::ranges::copy(wire.first(bytes.size()), bytes.begin());
    wire = wire.subspan(bytes.size());
  });
}

Message of_every_kind() {
  const Tensor words = Tensor::from<std::string>({"", std::string("a\0b", 3)}, {2});
  const Tensor scores = Tensor::from<float>({1, 2}, {2});
  return {{{"file", "caf\xE9.onnx"}},
          {Tensor::from<std::int64_t>({-7}, {}), Tensor::zeros(DType::float16, {3, 0}), Value(),
           Value::sequence({Value::map(words, scores)})}};
}

TEST(Message, CarriesEveryKindOfValueAndTextThatIsNotUtf8) {
  const Message message = read(written(of_every_kind()));
  EXPECT_EQ(message.fields.at("file").get<std::string>(), "caf\xE9.onnx");
  ASSERT_EQ(message.values.size(), 4U);
  EXPECT_EQ(message.values[0].tensor().data<std::int64_t>()[0], -7);
  EXPECT_THAT(message.values[1].tensor().shape(), ElementsAre(3, 0));
  EXPECT_EQ(message.values[2].kind(), ValueKind::none);
  const auto& map = message.values[3].items().at(0).items();
  EXPECT_EQ(map.at(0).tensor().data<std::string>()[1], std::string("a\0b", 3));
  EXPECT_EQ(map.at(1).tensor().data<float>()[1], 2);
}

TEST(Message, IsRefusedWhenCutShortForeignOrNestedWithoutEnd) {
  auto wire = written(of_every_kind());
  for (std::size_t size = 0; size < wire.size(); ++size) {
    EXPECT_THROW(read(std::span(wire).first(size)), std::exception) << size;
  }
  wire[0] = std::byte{0};
  EXPECT_THROW(read(wire), std::exception);

  Value nested;
  for (int depth = 0; depth < 40; ++depth) nested = Value::sequence({nested});
  EXPECT_THROW(read(written({.values = {nested}})), std::exception);
}

std::string numbers(std::initializer_list<std::uint64_t> list) {
  return {reinterpret_cast<const char*>(list.begin()), list.size() * sizeof(std::uint64_t)};
}

// Why the message is refused. No more than a mebibyte may be set aside for bytes that never come.
std::string refusal(const std::string& cbor, const std::string& values) {
  const std::string text = "ortwise1" + numbers({cbor.size()}) + cbor + values;
  auto wire = std::as_bytes(std::span(text));
  try {
    std::ignore = read_message([&](std::span<std::byte> bytes) {
      EXPECT_LE(bytes.size(), 1U << 20U);
      if (bytes.size() > wire.size()) throw std::runtime_error("it ends early");
      std::ranges::copy(wire.first(bytes.size()), bytes.begin());
      wire = wire.subspan(bytes.size());
    });
  } catch (const std::runtime_error& error) {
    return error.what();
  }
  return {};
}

TEST(Message, TakesNoMemoryForWhatItOnlyClaims) {
  constexpr std::uint64_t tera = std::uint64_t{1} << 40U;
  EXPECT_EQ(refusal("\xA0", numbers({1, 1, 1, 1, tera})), "it ends early");
  EXPECT_EQ(refusal("\xA0", numbers({1, 1, 8, 1, tera, 1U << 30U})), "it ends early");
}

TEST(Message, RefusesFieldsThatNestWithoutEnd) {
  EXPECT_THAT(refusal(std::string(1'000'000, '\x81'), ""), HasSubstr("deeper than 64"));
  EXPECT_THAT(refusal(std::string(1'000'000, '\x7F'), ""), HasSubstr("no length"));
}

TEST(Message, RefusesAMapWithFewerValuesThanKeys) {
  const Value map = Value::map(Tensor::zeros(DType::int64, {3}), Tensor::zeros(DType::int64, {1}));
  EXPECT_THROW(read(written({.values = {map}})), std::runtime_error);
}

TEST(Message, CarriesATensorThatArrivesInSteps) {
  std::vector<std::int32_t> counting(1'000'003);
  std::iota(counting.begin(), counting.end(), 0);
  const Message message = read(written({.values = {Tensor::view(counting, {1'000'003})}}));
  EXPECT_TRUE(std::ranges::equal(message.values.at(0).tensor().data<std::int32_t>(), counting));
}

}  // namespace
}  // namespace ortwise::worker
