# Leaves out the helpers of llama.cpp's programs, which nothing here uses and which compile slowly.
set(LLAMA_BUILD_COMMON OFF)
