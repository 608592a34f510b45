// Usage: with_dlopen LIBRARY MODEL. Gives MiniLM's first vector for the token ids of each line.

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include <onnxruntime_c_api.h>

enum { most_tokens = 512, width = 384 };

static const OrtApi* api;

static void check(OrtStatus* status) {
  if (status == NULL) return;
  fprintf(stderr, "%s\n", api->GetErrorMessage(status));
  exit(1);
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static void answer(OrtSession* session, const OrtMemoryInfo* memory, char* line) {
  static const char* const names[] = {"input_ids", "attention_mask", "token_type_ids",
                                      "last_hidden_state"};
  static int64_t rows[3][most_tokens];
  int64_t shape[2] = {1, 0};
  for (; *line != '\n' && *line != 0 && shape[1] < most_tokens; ++shape[1]) {
    rows[0][shape[1]] = strtol(line, &line, 10);
    rows[1][shape[1]] = 1;
  }
  const double start = now();
  OrtValue* values[4] = {NULL};
  for (int i = 0; i < 3; ++i) {
    check(api->CreateTensorWithDataAsOrtValue(memory, rows[i], sizeof rows[i], shape, 2,
                                              ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64, &values[i]));
  }
  check(
      api->Run(session, NULL, names, (const OrtValue* const*)values, 3, names + 3, 1, values + 3));
  float* vector = NULL;
  check(api->GetTensorMutableData(values[3], (void**)&vector));
  printf("{\"seconds\": %g, \"exact\": %d, \"close\": [[", now() - start, (int)shape[1]);
  for (int i = 0; i < width; ++i) printf(i > 0 ? ",%g" : "%g", vector[i]);
  puts("]]}");
  fflush(stdout);
  for (int i = 0; i < 4; ++i) api->ReleaseValue(values[i]);
}

int main(int argc, char** argv) {
  void* library = argc == 3 ? dlopen(argv[1], RTLD_NOW) : NULL;
  if (library == NULL) return 2;
  const OrtApiBase* (*entry)(void) = NULL;
  *(void**)&entry = dlsym(library, "OrtGetApiBase");
  api = entry()->GetApi(19);
  if (api == NULL) return 3;

  OrtEnv* env = NULL;
  OrtSession* session = NULL;
  OrtMemoryInfo* memory = NULL;
  check(api->CreateEnv(ORT_LOGGING_LEVEL_WARNING, "with_dlopen", &env));
  check(api->CreateSession(env, argv[2], NULL, &session));
  check(api->CreateCpuMemoryInfo(OrtArenaAllocator, OrtMemTypeDefault, &memory));
  for (char line[8 * most_tokens]; fgets(line, sizeof line, stdin) != NULL;) {
    answer(session, memory, line);
  }
  api->ReleaseMemoryInfo(memory);
  api->ReleaseSession(session);
  api->ReleaseEnv(env);
  return dlclose(library);
}
