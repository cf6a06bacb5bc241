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
enum { SET_MAX_PROTO_VERSION = 124, TLS_1_2 = 0x303, TLS_1_3 = 0x304 };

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

/* Through PEM, since setting up the decoders is much of what loading a first key costs. */
static void *context_with_identity(void)
{
    void *key = CALL(EVP_PKEY_Q_keygen, NULL, NULL, "EC", "P-256");
    if (!key) return NULL; /* OpenSSL 1.1, which has little to set up */
    void *certificate = CALL(X509_new), *pem = CALL(BIO_new, CALL(BIO_s_mem));
    CALL(X509_gmtime_adj, CALL(X509_getm_notBefore, certificate), 0L);
    CALL(X509_gmtime_adj, CALL(X509_getm_notAfter, certificate), 1L);
    CALL(X509_set_pubkey, certificate, key);
    CALL(X509_sign, certificate, key, CALL(EVP_sha256));
    CALL(PEM_write_bio_X509, pem, certificate);
    CALL(PEM_write_bio_PrivateKey, pem, key, NULL, NULL, 0, NULL, NULL);
    void *context = CALL(SSL_CTX_new, CALL(TLS_method));
    CALL(SSL_CTX_use_certificate, context, CALL(PEM_read_bio_X509, pem, NULL, NULL, NULL));
    CALL(SSL_CTX_use_PrivateKey, context, CALL(PEM_read_bio_PrivateKey, pem, NULL, NULL, NULL));
    return context;
}

static void shake_hands(void *context, long version)
{
    void *client = CALL(SSL_new, context), *server = CALL(SSL_new, context), *near, *far;
    CALL(BIO_new_bio_pair, &near, 0L, &far, 0L);
    CALL(SSL_set_bio, client, near, near);
    CALL(SSL_set_bio, server, far, far);
    CALL(SSL_ctrl, client, SET_MAX_PROTO_VERSION, version, NULL);
    for (int flight = 0; flight < 3; flight++) {
        CALL(SSL_connect, client);
        CALL(SSL_accept, server);
    }
    CALL(SSL_free, client);
    CALL(SSL_free, server);
}

static void warm_openssl(void)
{
    CALL(OPENSSL_init_crypto, (uint64_t)(ADD_ALL_CIPHERS | ADD_ALL_DIGESTS | LOAD_CONFIG), NULL);
    CALL(ENGINE_load_builtin_engines);
    void *context = board->traits & TRAIT_WARM_TLS ? context_with_identity() : NULL;
    if (context) {
        shake_hands(context, TLS_1_2);
        shake_hands(context, TLS_1_3);
        CALL(SSL_CTX_free, context);
    }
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
