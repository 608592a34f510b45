#include <cmath>
#include <future>

#include <gmock/gmock.h>
#include <rapidcheck.h>
#include <zip.h>

#include "support/base/tensors.hpp"
#include "support/formats/numpy.hpp"
#include "support/formats/wav.hpp"
#include "support/support.hpp"

namespace ortwise::test {
namespace {

using namespace std::string_literals;
using formats::NamedTensors;
using formats::read_numpy;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

std::string framed(const std::string& dictionary, char version = 1) {
  std::string length(version == 1 ? 2 : 4, '\0');
  length[0] = static_cast<char>(dictionary.size());
  length[1] = static_cast<char>(dictionary.size() >> 8U);
  return "\x93NUMPY"s + version + '\0' + length + dictionary;
}

std::string npy(const std::string& type, const std::string& shape, const std::string& data,
                const std::string& fortran = "False") {
  return framed("{'descr': " + type + ", 'fortran_order': " + fortran + ", 'shape': " + shape +
                ", }\n") +
         data;
}

// A compressed archive of one member.
std::string zipped(const char* name, const std::string& bytes) {
  const Path file = scratch() / "made.zip";
  zip_t* archive = zip_open(file.string().c_str(), ZIP_CREATE | ZIP_TRUNCATE, nullptr);
  zip_file_add(archive, name, zip_source_buffer(archive, bytes.data(), bytes.size(), 0), 0);
  EXPECT_EQ(zip_close(archive), 0);
  return os::read_file(file);
}

Tensor read(const std::string& bytes) { return read_numpy(write_file("in", bytes)).at(0).second; }

Error refusal(const std::string& bytes) {
  Error error = error_of([&] { read(bytes); });
  EXPECT_EQ(error.code(), ErrorCode::bad_input);
  return error;
}

Tensor through_npy(const Tensor& tensor) {
  formats::write_npy(scratch() / "out.npy", tensor);
  return read_numpy(scratch() / "out.npy").at(0).second;
}

NamedTensors through_npz(const NamedTensors& tensors) {
  formats::write_npz(scratch() / "out.npz", tensors);
  return read_numpy(scratch() / "out.npz");
}

bool same(const Tensor& a, const Tensor& b) {
  if (a.dtype() != b.dtype() || a.shape() != b.shape()) return false;
  if (a.dtype() != DType::string) return std::ranges::equal(a.bytes(), b.bytes());
  return std::ranges::equal(a.data<std::string>(), b.data<std::string>());
}

TEST(Npy, WritesWhatNumpyWould) {
  formats::write_npy(scratch() / "a.npy", Tensor::from<std::int16_t>({1, -2}, {2}));
  std::string header = "{'descr': '<i2', 'fortran_order': False, 'shape': (2,), }";
  header.resize(117, ' ');
  EXPECT_EQ(os::read_file(scratch() / "a.npy"), framed(header + '\n') + "\1\0\xFE\xFF"s);
}

TEST(Npy, ReadsEveryVersionAndSpelling) {
  for (const char version : {'\1', '\2', '\3'}) {
    const std::string header = R"({"shape":(1L, 2L),"fortran_order":False,"descr":"u1"})";
    EXPECT_TRUE(
        same(read(framed(header, version) + "\7\x8"), Tensor::from<std::uint8_t>({7, 8}, {1, 2})));
  }
  EXPECT_THAT(read(npy("'|b1'", "(3,)", "\0\1\xFF"s)).data<bool>(), ElementsAre(false, true, true));
  EXPECT_THAT(read(npy("'<f2'", "()", "\0\x3C"s)).shape(), IsEmpty());
  EXPECT_THAT(read(npy("'>f8'", "(3, 0)", "", "True")).shape(), ElementsAre(3, 0));
}

TEST(Npy, ConvertsByteOrderAndFortranOrder) {
  EXPECT_THAT(read(npy("'>i2'", "(2,)", "\1\0\xFF\xFE"s)).data<std::int16_t>(),
              ElementsAre(256, -2));
  // Each half of a complex number is swapped on its own.
  const Tensor complex = read(npy("'>c8'", "()", "\x3F\x80\0\0\x40\0\0\0"s));
  EXPECT_THAT(Tensor::view(DType::float32, complex.bytes(), {2}).data<float>(), ElementsAre(1, 2));
  EXPECT_THAT(read(npy("'|u1'", "(2, 3, 2)", "agciekbhdjfl", "True")).data<std::uint8_t>(),
              testing::ElementsAreArray("abcdefghijkl"s));
}

TEST(Npy, StringsBecomeUtf8) {
  EXPECT_THAT(
      read(npy("'>U2'", "(2,)", "\0\0\0\xE9\0\0\0\0\0\1\xF6\0\0\0\0a"s)).data<std::string>(),
      ElementsAre("é", "😀a"));
  EXPECT_THAT(read(npy("'|S3'", "(2, 2)", "a\0\0c\0cb\0\0\0\0\0"s, "True")).data<std::string>(),
              ElementsAre("a", "b", "c\0c"s, ""));
  const Tensor strings = Tensor::from<std::string>({"日本語", "", "\xFF\xC0\x80\xED\xA0\x80"}, {3});
  EXPECT_TRUE(same(through_npy(strings), strings));
  through_npy(Tensor::from<std::string>({"日本語"}, {}));
  EXPECT_THAT(os::read_file(scratch() / "out.npy"), HasSubstr("'<U3'"));
}

TEST(Npy, TypesThatNumpyLacksAreWidenedOrWrittenAsBits) {
  Tensor brain = Tensor::zeros(DType::bfloat16, {2});
  set_element(brain, 1, -1.5);
  EXPECT_THAT(through_npy(brain).data<float>(), ElementsAre(0, -1.5));
  Tensor float8 = Tensor::zeros(static_cast<DType>(17), {1});
  float8.mutable_bytes()[0] = std::byte{0x38};
  EXPECT_THAT(through_npy(float8).data<std::uint8_t>(), ElementsAre(0x38));
}

TEST(Npy, RefusesWithACause) {
  std::string deep = "(";
  for (int i = 0; i < 65; ++i) deep += "1,";
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "empty"},
      {"1,2,3\n4,5,6\n", "neither"},
      {framed("{}", 4), "version 4"},
      {framed("{'descr': '<f4'}"), "no 'fortran_order'"},
      {framed("{'shape': (), 'shape': ()}"), "repeated"},
      {"\x93NUMPY\2\0\xFF\xFF\xFF\xFF"s, "needs 4294967295 bytes"},
      {npy("'|O'", "(1,)", "pickle"), "pickled"},
      {npy("[('x', '<f4')]", "(1,)", "1234"), "structured"},
      {npy("'<M8[s]'", "()", "12345678"), "'<M8[s]'"},
      {npy("'<U0'", "(1000000000000,)", ""), "'<U0'"},
      {npy("'<U1'", "()", "\0\0\x11\0"s), "U+110000"},
      {npy("'<f4'", "(-1,)", ""), "size of a dimension"},
      {npy("'<f4'", deep + ")", "1234"), "at most 64"},
      {npy("'<f4'", "(1000000, 1000000)", "1234"), "needs 4000000000000 bytes, and 4 are left"},
      {npy("'<f4'", "(4294967296, 4294967296)", ""), "larger than any file"},
      {zipped("a.npy", npy("'<f4'", "(1000000, 1000000)", "1234")), "and 4 are left"},
      {zipped("a.npy", npy("'|u1'", "()", "12")), "longer than its header"},
      {zipped("model/data.pkl", "not an array"), "in 'model/data.pkl', it is not a numpy array"},
  };
  for (const auto& [bytes, cause] : cases) EXPECT_THAT(refusal(bytes).cause(), HasSubstr(cause));
}

TEST(Npz, ReadsCompressedMembersLargerThanAChunk) {
  const std::string data = std::string(3'000'000, 'a') + 'z';
  const std::string archive = zipped("in/x.npy", npy("'|u1'", "(3000001,)", data));
  ASSERT_LT(archive.size(), data.size() / 100);
  const NamedTensors tensors = read_numpy(write_file("misnamed.npy", archive));
  EXPECT_EQ(tensors.at(0).first, "in/x");
  EXPECT_EQ(tensors.at(0).second.data<std::uint8_t>().back(), 'z');
}

TEST(Npz, KeepsNamesAndOrder) {
  const std::vector names{"z"s, "/layer/0/out:0"s, "日本/😀"s, "x.npy"s, "folder/"s, "\1"s, ""s};
  NamedTensors tensors;
  for (const std::string& name : names) tensors.emplace_back(name, Tensor::zeros(DType::int8, {0}));
  std::vector<std::string> back;
  for (const auto& [name, tensor] : through_npz(tensors)) back.push_back(name);
  EXPECT_EQ(back, names);
  EXPECT_THAT(through_npz({}), IsEmpty());
}

TEST(Npz, AFailedWriteLeavesNothing) {
  const Tensor one = Tensor::zeros(DType::int8, {});
  const auto cause = [&](const std::string& name, const Tensor& tensor) {
    return error_of([&] { through_npz({{"a", one}, {name, tensor}}); }).cause();
  };
  EXPECT_THAT(cause("a", one), HasSubstr("twice"));
  EXPECT_THAT(cause("b\0c"s, one), HasSubstr("zero byte"));
  EXPECT_THAT(cause("\xFF", one), HasSubstr("cannot be added"));
  EXPECT_THAT(cause("b", Tensor()), HasSubstr("undefined"));
  EXPECT_TRUE(std::filesystem::is_empty(scratch()));
}

TEST(Numpy, DamageIsNeverTakenForData) {
  const Tensor tensor = Tensor::from<float>({1, 2, 3}, {3});
  through_npy(tensor);
  through_npz({{"a", tensor}});
  const std::string archive = os::read_file(scratch() / "out.npz");
  for (const std::string& whole : {os::read_file(scratch() / "out.npy"), archive}) {
    for (std::size_t size = 0; size < whole.size(); ++size) refusal(whole.substr(0, size));
  }
  // Some of an archive's bytes, such as dates, do not matter.
  for (std::size_t at = 0; at < archive.size(); ++at) {
    std::string damaged = archive;
    damaged[at] = static_cast<char>(~damaged[at]);
    try {
      EXPECT_TRUE(same(read(damaged), tensor)) << at;
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), ErrorCode::bad_input) << at;
    }
  }
}

TEST(Numpy, ReadsFromAPipe) {
  const std::string array = npy("'|u1'", "(100000,)", std::string(100'000, 'a'));
  test::make_pipe(scratch() / "pipe");
  for (const std::string& bytes : {array, zipped("a.npy", array)}) {
    const auto writer = std::async(std::launch::async, [&] { write_file("pipe", bytes); });
    EXPECT_EQ(read_numpy(scratch() / "pipe").at(0).second.size(), 100'000U);
    writer.wait();
  }
}

TEST(Numpy, EveryTensorSurvivesBothFormats) {
  EXPECT_TRUE(rc::check([] {
    const auto dtype = static_cast<DType>(*rc::gen::resize(100, rc::gen::inRange(1, 16)));
    const auto rank = *rc::gen::inRange<std::size_t>(0, 5);
    const auto shape = *rc::gen::container<Shape>(rank, rc::gen::inRange<std::int64_t>(0, 5));
    Tensor tensor = Tensor::zeros(dtype, shape);
    if (dtype == DType::string) {
      // The last character is not zero, which numpy takes for padding.
      for (auto& text : tensor.mutable_data<std::string>()) {
        text = *rc::gen::arbitrary<std::string>() + '.';
      }
    } else {
      const int end = dtype == DType::boolean ? 2 : 256;
      for (auto& byte : tensor.mutable_bytes()) byte = std::byte(*rc::gen::inRange(0, end));
    }
    RC_ASSERT(same(through_npy(tensor), tensor));
    RC_ASSERT(same(through_npz({{"x", tensor}}).at(0).second, tensor));
  }));
}

TEST(Wav, StreamsClippedSamplesAndAppearsOnCommit) {
  const Path file = scratch() / "a.wav";
  formats::WavWriter writer(file, 24000);
  writer.write(std::vector{0.25F, -7.F});
  writer.write(std::vector{1.5F, 0.F});
  EXPECT_FALSE(exists(file));
  writer.commit();
  EXPECT_EQ(os::read_file(file),
            "RIFF\x2C\0\0\0WAVEfmt \x10\0\0\0\1\0\1\0\xC0\x5D\0\0\x80\xBB\0\0\2\0\x10\0"
            "data\x08\0\0\0\0\x20\x01\x80\xFF\x7F\0\0"s);
}

TEST(Wav, RefusesASampleThatIsNoNumber) {
  for (const float sample : {NAN, INFINITY, -INFINITY}) {
    formats::WavWriter writer(scratch() / "a.wav", 8000);
    writer.write(std::vector{0.F, 0.F});
    const Error error = error_of([&] { writer.write(std::vector{0.F, sample}); });
    EXPECT_THAT(error.cause(), HasSubstr("sample 3 is"));
    EXPECT_THAT(error.remedy(), HasSubstr(".npy"));
  }
  EXPECT_TRUE(std::filesystem::is_empty(scratch()));
}

TEST(Wav, AnAbandonedOrRefusedFileLeavesNothing) {
  formats::WavWriter(scratch() / "a.wav", 8000).write(std::vector{0.F});
  EXPECT_THAT(error_of([] { return formats::WavWriter(scratch() / "a.wav", 0); }).cause(),
              HasSubstr("sample rate"));
  EXPECT_TRUE(std::filesystem::is_empty(scratch()));
}

}  // namespace
}  // namespace ortwise::test
