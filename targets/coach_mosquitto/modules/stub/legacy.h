/* Versions 2 to 4: the broker calls entry points by name. */

int mosquitto_auth_plugin_version(void)
{
    return INTERFACE;
}

int mosquitto_auth_plugin_init(void **state, struct mosquitto_opt *options, int count)
{
    *state = read_script(options, count);
    return run_for(*state, "init", NULL);
}

int mosquitto_auth_plugin_cleanup(void *stub, struct mosquitto_opt *options, int count)
{
    return finish(stub);
}

int mosquitto_auth_security_init(void *stub, struct mosquitto_opt *options, int count, bool reload)
{
    if (reload) act(stub, "reload", (struct occasion){0});
    return run_for(stub, "resume", NULL);
}

int mosquitto_auth_security_cleanup(
    void *stub, struct mosquitto_opt *options, int count, bool reload)
{
    return run_for(stub, "suspend", NULL);
}

#if INTERFACE == 2

int mosquitto_auth_acl_check(
    void *stub, const char *id, const char *user, const char *topic, int access)
{
    return check_access(stub, NULL, access);
}

int mosquitto_auth_unpwd_check(void *stub, const char *user, const char *password)
{
    return run_for(stub, "login", NULL);
}

int mosquitto_auth_psk_key_get(
    void *stub, const char *hint, const char *identity, char *key, int room)
{
    return give_key(stub, NULL, key, room);
}

#else

int mosquitto_auth_acl_check(
    void *stub, int access, struct mosquitto *client, const struct mosquitto_acl_msg *message)
{
    return check_access(stub, client, access);
}

int mosquitto_auth_unpwd_check(
    void *stub, struct mosquitto *client, const char *user, const char *password)
{
    return run_for(stub, "login", client);
}

int mosquitto_auth_psk_key_get(
    void *stub, struct mosquitto *client, const char *hint, const char *identity, char *key,
    int room)
{
    return give_key(stub, client, key, room);
}

#endif

#if INTERFACE == 4

int mosquitto_auth_start(
    void *stub, struct mosquitto *client, const char *method, bool again, const void *in,
    uint16_t in_size, void **out, uint16_t *out_size)
{
    return exchange(stub, "auth_start", client, out, out_size);
}

int mosquitto_auth_continue(
    void *stub, struct mosquitto *client, const char *method, const void *in, uint16_t in_size,
    void **out, uint16_t *out_size)
{
    return exchange(stub, "auth_continue", client, out, out_size);
}

#endif
