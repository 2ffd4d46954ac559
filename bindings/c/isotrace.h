/* The C interface of isotrace, in C99. docs/c.md is the guide.
 *
 * A function that can fail returns an error, or NULL for success, and writes nothing through its
 * result pointers after a failure unless it says so. No exception escapes. Objects may be freed in
 * any order, and freeing NULL does nothing. */
#ifndef ISOTRACE_BINDINGS_C_ISOTRACE_H_
#define ISOTRACE_BINDINGS_C_ISOTRACE_H_

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Grows with each release that adds to this header. Nothing in it is ever changed or removed. */
#define ISOTRACE_ABI_VERSION 1

/* The library's. It serves a program whose ISOTRACE_ABI_VERSION is no greater. */
uint32_t isotrace_abi_version(void);
/* The release, such as "0.1.0". */
const char* isotrace_version(void);

/* Errors */

typedef struct isotrace_error isotrace_error;

/* The numbers are gRPC's, and its other codes may appear too. */
enum {
  ISOTRACE_OK = 0,
  ISOTRACE_CANCELLED = 1,
  ISOTRACE_INVALID_ARGUMENT = 3,
  ISOTRACE_DEADLINE_EXCEEDED = 4,
  ISOTRACE_NOT_FOUND = 5,
  ISOTRACE_RESOURCE_EXHAUSTED = 8,
  ISOTRACE_FAILED_PRECONDITION = 9, /* The sizes fail one of the model's guards. */
  ISOTRACE_UNIMPLEMENTED = 12,
  ISOTRACE_INTERNAL = 13,
  ISOTRACE_DATA_LOSS = 15
};

/* For NULL they give ISOTRACE_OK and "". The message lives as long as the error. */
int32_t isotrace_error_code(const isotrace_error* error);
const char* isotrace_error_message(const isotrace_error* error);
void isotrace_error_free(isotrace_error* error);

/* Tensors */

enum {
  ISOTRACE_BOOL = 0,
  ISOTRACE_U8 = 1,
  ISOTRACE_I8 = 2,
  ISOTRACE_I16 = 3,
  ISOTRACE_I32 = 4,
  ISOTRACE_I64 = 5,
  ISOTRACE_F16 = 6,
  ISOTRACE_BF16 = 7,
  ISOTRACE_F32 = 8,
  ISOTRACE_F64 = 9,
  ISOTRACE_F8E4M3FN = 10,
  ISOTRACE_F8E5M2 = 11,
  ISOTRACE_F8E4M3FNUZ = 12,
  ISOTRACE_F8E5M2FNUZ = 13,
  ISOTRACE_F8E8M0FNU = 14,
  ISOTRACE_C32 = 15,
  ISOTRACE_C64 = 16,
  ISOTRACE_C128 = 17,
  ISOTRACE_U16 = 18,
  ISOTRACE_U32 = 19,
  ISOTRACE_U64 = 20
};

/* Dense and row-major, and aligned for its dtype. A plain integer is an i64 of rank 0. */
typedef struct isotrace_tensor {
  int32_t dtype;
  int32_t rank;
  const int64_t* sizes;
  void* data;
  size_t bytes; /* How much memory there is at `data`. */
} isotrace_tensor;

/* An input or an output of a model. */
typedef struct isotrace_value_info {
  const char* name;
  int32_t dtype;
  int32_t rank;
  const int64_t* sizes;          /* -1 where a size varies. */
  const char* const* size_names; /* Each size as text: "384", "batch" or "2*s0 + 1". */
} isotrace_value_info;

/* Models. Any number of threads may share one. */

typedef struct isotrace_model isotrace_model;

/* Reads any model that the isotrace command does. `program` chooses among those of a .pt2 archive,
 * and may be NULL. A file is mapped, so it must not be changed in place. Bytes are copied. */
isotrace_error* isotrace_model_load(const char* path, const char* program, isotrace_model** model);
isotrace_error* isotrace_model_load_bytes(const void* data, size_t bytes, const char* program,
                                          isotrace_model** model);
/* Writes a saved program, atomically. */
isotrace_error* isotrace_model_save(const isotrace_model* model, const char* path);
void isotrace_model_free(isotrace_model* model);

/* Buffers that the model changes are not among these: a session keeps them. The new value of an
 * input that it changes is an output, after its own. A description lives as long as the model, and
 * is NULL past the end. */
size_t isotrace_model_input_count(const isotrace_model* model);
size_t isotrace_model_output_count(const isotrace_model* model);
const isotrace_value_info* isotrace_model_input(const isotrace_model* model, size_t index);
const isotrace_value_info* isotrace_model_output(const isotrace_model* model, size_t index);

/* Executables. Any number of threads may share one. */

typedef struct isotrace_executable isotrace_executable;

enum { ISOTRACE_COMPUTE_F32 = 0, ISOTRACE_COMPUTE_BF16 = 1, ISOTRACE_COMPUTE_INT8 = 2 };
enum { ISOTRACE_WEIGHTS_AS_STORED = 0, ISOTRACE_WEIGHTS_INT8 = 1, ISOTRACE_WEIGHTS_INT4 = 2 };

/* Zero is each field's default. Later releases add fields at the end. */
typedef struct isotrace_compile_options {
  size_t size;              /* sizeof(isotrace_compile_options) */
  int32_t threads;          /* By default as many as the CPUs that the process may use. */
  int32_t compute;          /* What products round their operands to. */
  int32_t weights;          /* What constant matrices and tables are quantised to. */
  int32_t cached_plans;     /* How many combinations of input sizes stay prepared. */
  const char* spill_folder; /* Where to map unpacked weights from, to let go of their memory. */
} isotrace_compile_options;

/* `options` may be NULL. */
isotrace_error* isotrace_compile(const isotrace_model* model,
                                 const isotrace_compile_options* options,
                                 isotrace_executable** executable);
void isotrace_executable_free(isotrace_executable* executable);

/* Sessions. One holds a model's state, limits and latest results, for one thread at a time. */

typedef struct isotrace_session isotrace_session;

isotrace_error* isotrace_session_create(const isotrace_executable* executable,
                                        isotrace_session** session);
void isotrace_session_free(isotrace_session* session);
/* Puts the state back as the model was saved. */
isotrace_error* isotrace_session_reset(isotrace_session* session);
/* Bounds each later run. Zero is no limit. */
isotrace_error* isotrace_session_set_limits(isotrace_session* session, size_t memory_bytes,
                                            double seconds);
/* Any thread may call this at any time. While it is set, runs end with ISOTRACE_CANCELLED. */
isotrace_error* isotrace_session_set_cancelled(isotrace_session* session, int cancelled);

/* Reads the inputs where they are, and fills in each output. One whose `bytes` is not 0 is written
 * at its `data`, which must overlap nothing else. Any other gets `data` of the session's, to read
 * only, and its `bytes` stays 0. That and every `sizes` are valid until the session's next run
 * returns, so they can be its inputs. A failure leaves the state as it was. */
isotrace_error* isotrace_run(isotrace_session* session, const isotrace_tensor* inputs,
                             size_t input_count, isotrace_tensor* outputs, size_t output_count);

/* The same with the structs of dlpack/dlpack.h. Inputs may have any strides, and stay the caller's.
 * The caller owns the outputs, which are read-only, and calls their deleters. */
struct DLManagedTensorVersioned;
isotrace_error* isotrace_run_dlpack(isotrace_session* session,
                                    struct DLManagedTensorVersioned* const* inputs,
                                    size_t input_count, struct DLManagedTensorVersioned** outputs,
                                    size_t output_count);

#ifdef __cplusplus
}
#endif

#endif /* ISOTRACE_BINDINGS_C_ISOTRACE_H_ */
