"""`local`: llama.cpp, embedded. It needs no key and no server of the user's."""
