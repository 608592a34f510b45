#include "graph/one_node.hpp"

#include "graph/graph.hpp"

namespace ortwise::graph {
namespace {

Model giving(Document& document, Value* y) {
  document.main().rename(y, "y");
  document.main().add_output(y);
  return document.to_model();
}

}  // namespace

Model one_node_model(const std::string& op, DType dtype, const std::optional<Shape>& shape) {
  Document document;
  Value* x = document.main().add_input("x", dtype);
  if (shape) x->shape = dimensions(*shape);
  Value* y = document.main().add(op, {x});
  y->dtype = dtype;
  y->shape = x->shape;
  return giving(document, y);
}

Model sum_model() {
  Document document;
  Value* a = document.main().add_input("a", DType::float32);
  Value* b = document.main().add_input("b", DType::float32);
  Value* y = document.main().add("Add", {a, b});
  y->dtype = DType::float32;
  a->shape = b->shape = y->shape = dimensions({-1});
  return giving(document, y);
}

Model empty_sequence_model(DType dtype) {
  Document document;
  return giving(document, document.main().add("SequenceEmpty", {},
                                              {{"dtype", static_cast<std::int64_t>(dtype)}}));
}

}  // namespace ortwise::graph
