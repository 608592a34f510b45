/* Prints a BERT-style model's embedding of some tokens, and what ran it.
 * Usage: embed MODEL TOKEN_ID... */
#include <stdio.h>
#include <stdlib.h>

#include <ortwise/ortwise.h>

enum { most_tokens = 512 };

static void check(ortwise_status* status) {
  if (status == NULL) return;
  fprintf(stderr, "error: %s\n  cause:  %s\n  remedy: %s\n", ortwise_status_message(status),
          ortwise_status_cause(status), ortwise_status_remedy(status));
  ortwise_status_free(status);
  exit(EXIT_FAILURE);
}

int main(int argc, char** argv) {
  const int count = argc - 2;
  if (count < 1 || count > most_tokens) {
    fprintf(stderr, "usage: embed MODEL TOKEN_ID...\n");
    return EXIT_FAILURE;
  }
  int64_t ids[most_tokens], mask[most_tokens], types[most_tokens];
  for (int i = 0; i < count; ++i) {
    ids[i] = strtoll(argv[i + 2], NULL, 10);
    mask[i] = 1;
    types[i] = 0;
  }

  ortwise_model* model;
  ortwise_session* session;
  check(ortwise_model_open(argv[1], &model));
  check(ortwise_session_open(model, NULL, &session));

  const int64_t shape[] = {1, count};
  const size_t bytes = (size_t)count * sizeof(int64_t);
  const ortwise_tensor inputs[] = {
      {"input_ids", ORTWISE_INT64, shape, 2, ids, bytes},
      {"attention_mask", ORTWISE_INT64, shape, 2, mask, bytes},
      {"token_type_ids", ORTWISE_INT64, shape, 2, types, bytes},
  };
  ortwise_outputs* outputs;
  check(ortwise_session_run(session, inputs, 3, &outputs));

  /* The first output is float32[1, tokens, width], and the embedding is its mean over tokens. */
  const ortwise_tensor* states = ortwise_outputs_tensors(outputs);
  const float* values = states->data;
  const int64_t width = states->shape[2];
  for (int64_t column = 0; column < width; ++column) {
    double sum = 0;
    for (int token = 0; token < count; ++token) sum += values[token * width + column];
    printf("%.6f%c", sum / count, column + 1 < width ? ' ' : '\n');
  }

  char* report;
  check(ortwise_session_report(session, &report));
  puts(report);

  ortwise_text_free(report);
  ortwise_outputs_free(outputs);
  ortwise_session_free(session);
  ortwise_model_free(model);
  return EXIT_SUCCESS;
}
