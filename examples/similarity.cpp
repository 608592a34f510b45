// Says how alike sentences are, with the MiniLM model.
// Usage: similarity FOLDER SENTENCE OTHER...   where FOLDER holds model.onnx and vocab.txt.

#include <cctype>
#include <cmath>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <numeric>
#include <sstream>
#include <unordered_map>

#include <ortwise/ortwise.hpp>

namespace {

using Ids = std::vector<std::int64_t>;

// BERT's WordPiece, as far as English text needs it.
class Tokenizer {
 public:
  explicit Tokenizer(const std::filesystem::path& vocabulary) {
    std::ifstream file(vocabulary);
    for (std::string piece; std::getline(file, piece);) ids_.emplace(piece, ids_.size());
    if (!ids_.contains("[CLS]")) throw std::runtime_error("cannot read " + vocabulary.string());
  }

  [[nodiscard]] Ids encode(const std::string& sentence) const {
    std::stringstream words;
    for (const char c : sentence) {
      const auto byte = static_cast<unsigned char>(c);
      const char* gap = std::ispunct(byte) != 0 ? " " : "";
      words << gap << static_cast<char>(std::tolower(byte)) << gap;
    }
    Ids ids{ids_.at("[CLS]")};
    for (std::string word; words >> word;) {
      const Ids pieces = split(word);
      ids.insert(ids.end(), pieces.begin(), pieces.end());
    }
    ids.push_back(ids_.at("[SEP]"));
    return ids;
  }

 private:
  // The longest known piece first, again and again.
  [[nodiscard]] Ids split(std::string rest) const {
    Ids pieces;
    for (std::string prefix; !rest.empty(); prefix = "##") {
      std::size_t length = rest.size();
      while (length > 0 && !ids_.contains(prefix + rest.substr(0, length))) --length;
      if (length == 0) return {ids_.at("[UNK]")};
      pieces.push_back(ids_.at(prefix + rest.substr(0, length)));
      rest.erase(0, length);
    }
    return pieces;
  }

  std::unordered_map<std::string, std::int64_t> ids_;
};

// The mean of the tokens' vectors, scaled to length 1.
std::vector<double> embed(const ortwise::Session& session, const Ids& ids) {
  const ortwise::Shape shape{1, std::ssize(ids)};
  const Ids ones(ids.size(), 1);
  const Ids zeros(ids.size(), 0);
  const auto outputs = session.run({{"input_ids", ortwise::Tensor::view(ids, shape)},
                                    {"attention_mask", ortwise::Tensor::view(ones, shape)},
                                    {"token_type_ids", ortwise::Tensor::view(zeros, shape)}});
  const auto values = outputs["last_hidden_state"].data<float>();
  std::vector<double> sum(values.size() / ids.size());
  for (std::size_t i = 0; i < values.size(); ++i) sum[i % sum.size()] += values[i];
  const double length = std::sqrt(std::inner_product(sum.begin(), sum.end(), sum.begin(), 0.0));
  for (double& value : sum) value /= length;
  return sum;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 4) throw std::runtime_error("usage: similarity FOLDER SENTENCE OTHER...");
  const std::filesystem::path folder = argv[1];
  const auto session = ortwise::Session::open(folder / "model.onnx");
  const Tokenizer tokenizer(folder / "vocab.txt");

  const auto first = embed(session, tokenizer.encode(argv[2]));
  std::cout << "Similarity to " << std::quoted(argv[2]) << '\n'
            << std::fixed << std::setprecision(4);
  for (int i = 3; i < argc; ++i) {
    const auto other = embed(session, tokenizer.encode(argv[i]));
    std::cout << std::setw(8) << std::inner_product(first.begin(), first.end(), other.begin(), 0.0)
              << "  " << std::quoted(argv[i]) << '\n';
  }
  std::cout << '\n' << session.report();
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
