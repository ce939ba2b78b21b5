"""The files that llama.cpp's profiling branches write."""
