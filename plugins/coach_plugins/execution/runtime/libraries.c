/* The server's libraries: OpenSSL's randomness, and work that need not be redone in each play. */
#include "runtime.h"

#include <dirent.h>
#include <dlfcn.h>
#include <grp.h>
#include <pwd.h>
#include <stdio.h>
#include <time.h>

/* OpenSSL is reached by name: the server may use any version of it, or none. */
#define CALL(function, ...) ({ \
    void *(*found)() = (void *(*)())dlsym(RTLD_DEFAULT, #function); \
    found ? found(__VA_ARGS__) : NULL; })

enum { ADD_ALL_CIPHERS = 0x4, ADD_ALL_DIGESTS = 0x8, LOAD_CONFIG = 0x40 };

static int seeded_bytes(unsigned char *buffer, int size)
{
    fill_randomly(buffer, size, 0);
    return 1;
}

static int succeed(void) { return 1; }

/* Its own generator mixes in addresses and the process's number, whatever entropy it is given. */
void seed_openssl(void)
{
    /* RAND_METHOD: seed, bytes, cleanup, add, pseudorand, status. */
    static void *const method[] = {succeed, seeded_bytes, NULL, succeed, seeded_bytes, succeed};
    CALL(RAND_set_rand_method, method);
    dlerror();
}

/* Once they are mapped, loading them changes nothing that a snapshot cannot put back. */
static void load_modules(void)
{
    DIR *folder = opendir(MODULES_FOLDER);
    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        char path[300];
        snprintf(path, sizeof path, MODULES_FOLDER "/%s", entry->d_name);
        if (strstr(path, ".so")) dlopen(path, RTLD_NOW | RTLD_LOCAL);
    }
    if (folder) closedir(folder);
}

static void warm_openssl(void)
{
    CALL(OPENSSL_init_crypto, (uint64_t)(ADD_ALL_CIPHERS | ADD_ALL_DIGESTS | LOAD_CONFIG), NULL);
    CALL(ENGINE_load_builtin_engines);
    if (board->traits & TRAIT_WARM_TLS) CALL(SSL_CTX_free, CALL(SSL_CTX_new, CALL(TLS_method)));
    CALL(ERR_clear_error);
}

void warm_libraries(void)
{
    tzset();
    /* A miss loads every name service. */
    getpwnam("-");
    getgrnam("-");
    load_modules();
    warm_openssl();
    dlerror();
}
