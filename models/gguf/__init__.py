"""A GGUF file in this process: llama.cpp, the decode loop and the caches."""
