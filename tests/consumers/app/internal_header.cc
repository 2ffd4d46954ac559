// This must not compile: no public target gives the header.
#include "isotrace/ir/base/limits.h"
