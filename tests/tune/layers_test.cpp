#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "decide/tune/summary.hpp"

namespace ortwise::tuning {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

const std::vector<Layer> three{{"small", "Conv", "runtime", 1, 1, 0},
                               {"<b>large</b>", "MatMul", "int16/128", 8, 5, 2e-4},
                               {"middle", "Conv", "int16", 3, 2, 1e-5}};

TEST(Layers, TheHeaviestComeFirstAndTheRestAreSummed) {
  EXPECT_THAT(layer_rows(three, 1),
              ElementsAre(LayerRow{"<b>large</b>", "MatMul", "8", "5", "int16/128", "0.0002"},
                          LayerRow{"2 more", "", "4", "3", "", ""},
                          LayerRow{"total", "", "12", "8", "", ""}));
  EXPECT_EQ(layer_rows(three, 3).size(), 4U);
  EXPECT_TRUE(layer_rows({}, 3).empty());
}

TEST(Layers, AreInTheJsonAndOnThePageAsText) {
  const TuneResult result{.best = {.candidate = {.providers = {"cpu"}}}, .layers = three};
  const auto layer = nlohmann::json::parse(to_json(result))["layers"][1];
  EXPECT_EQ(layer, nlohmann::json::parse(R"({"name": "<b>large</b>", "op": "MatMul",
      "arithmetic": "int16/128", "before_ms": 8, "after_ms": 5, "error": 2e-4})"));
  EXPECT_THAT(to_html(result), HasSubstr("<td>&#60;b&#62;large&#60;/b&#62;</td>"));
  EXPECT_THAT(to_html({}), Not(HasSubstr("Layers")));
}

}  // namespace
}  // namespace ortwise::tuning
