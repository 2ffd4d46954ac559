// Abseil's libraries are built without sanitizers, so its headers must not see one either: they
// would lay hash tables out differently, and poison memory that the libraries then hand out.
#include "absl/base/config.h"
#undef ABSL_HAVE_ADDRESS_SANITIZER
#undef ABSL_HAVE_THREAD_SANITIZER
