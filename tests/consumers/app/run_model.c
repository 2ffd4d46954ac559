/* Runs the model at argv[1], which takes one f32[2, 2], and prints its first result. */
#include <stdio.h>
#include <stdlib.h>

#include "isotrace/bindings/c/isotrace.h"

static void check(isotrace_error* error) {
  if (error == NULL) return;
  fprintf(stderr, "%s\n", isotrace_error_message(error));
  isotrace_error_free(error);
  exit(1);
}

int main(int argc, char** argv) {
  isotrace_model* model;
  isotrace_executable* executable;
  isotrace_session* session;
  isotrace_compile_options options = {.size = sizeof options, .threads = 2};
  float x[4] = {1, 2, 3, 4}, y[4];
  const int64_t sizes[2] = {2, 2};
  const isotrace_tensor input = {ISOTRACE_F32, 2, sizes, x, sizeof x};
  isotrace_tensor output = {.data = y, .bytes = sizeof y};

  if (argc != 2 || isotrace_abi_version() < ISOTRACE_ABI_VERSION) return 2;
  check(isotrace_model_load(argv[1], NULL, &model));
  check(isotrace_compile(model, &options, &executable));
  check(isotrace_session_create(executable, &session));
  check(isotrace_session_set_limits(session, 1 << 30, 60));
  check(isotrace_run(session, &input, 1, &output, 1));
  printf("%s: %g %g %g %g\n", isotrace_model_output(model, 0)->name, y[0], y[1], y[2], y[3]);

  /* An error is a value, here for the missing input. */
  isotrace_error* error = isotrace_run(session, NULL, 0, &output, 1);
  const int refused = isotrace_error_code(error) == ISOTRACE_INVALID_ARGUMENT;
  isotrace_error_free(error);
  isotrace_session_free(session);
  isotrace_executable_free(executable);
  isotrace_model_free(model);
  return refused ? 0 : 1;
}
