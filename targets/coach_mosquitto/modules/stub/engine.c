/* An OpenSSL engine that stands in for a hardware key store. Its keys are PEM files.
 *
 * The name under which it is loaded says which of the control commands it knows.
 */
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/engine.h>
#include <openssl/pem.h>
#include <string.h>

static const ENGINE_CMD_DEFN COMMANDS[] = {
    {ENGINE_CMD_BASE, "PIN", "the password", ENGINE_CMD_FLAG_STRING},
    {ENGINE_CMD_BASE + 1, "SECRET_MODE", "how the password is given", ENGINE_CMD_FLAG_NUMERIC},
    {0},
};

static int accept_command(ENGINE *engine, int command, long number, void *text, void (*call)(void))
{
    return 1;
}

static EVP_PKEY *load_key(ENGINE *engine, const char *name, UI_METHOD *prompts, void *data)
{
    BIO *file = BIO_new_file(name, "r");
    /* The empty password keeps OpenSSL from asking at the terminal. */
    EVP_PKEY *key = file ? PEM_read_bio_PrivateKey(file, NULL, NULL, "") : NULL;
    BIO_free(file);
    return key;
}

static int bind(ENGINE *engine, const char *name)
{
    int unknown = strstr(name, "without-commands") ? 2 : strstr(name, "without-pin") ? 1 : 0;
    return ENGINE_set_id(engine, "engine") && ENGINE_set_name(engine, "Keys in PEM files") &&
           ENGINE_set_cmd_defns(engine, COMMANDS + unknown) &&
           ENGINE_set_ctrl_function(engine, accept_command) &&
           ENGINE_set_load_privkey_function(engine, load_key);
}

IMPLEMENT_DYNAMIC_CHECK_FN()
IMPLEMENT_DYNAMIC_BIND_FN(bind)
