# Holds the clang-tidy aspect.
