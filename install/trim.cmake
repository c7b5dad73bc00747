# Python never loads llama.cpp's `common` library, which would take half of the compile time.
set(LLAMA_BUILD_COMMON OFF)
