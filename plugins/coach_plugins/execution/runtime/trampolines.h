/* A C server imports a few hundred functions. */
#define TRAMPOLINES 2048
#define TRAMPOLINE_SIZE 16
