/* The hooks, as all versions of the interface share them. */

static const struct named ANSWERS[] = {
    {"allow", MOSQ_ERR_SUCCESS},
    {"defer", MOSQ_ERR_PLUGIN_DEFER},
    {"continue", MOSQ_ERR_AUTH_CONTINUE},
    {"unsupported", MOSQ_ERR_NOT_SUPPORTED},
    {"error", MOSQ_ERR_UNKNOWN},
#if NEWER
    {"delay", MOSQ_ERR_AUTH_DELAYED},
#endif
};

/* Do the hook's actions, then give its next answer. `denial` is what "deny" means to this hook. */
static int run_hook(struct stub *stub, const char *hook, struct occasion occasion, int denial)
{
    act(stub, hook, occasion);
    struct line *line = find(stub, hook);
    if (!line) return MOSQ_ERR_SUCCESS;
    const char *word = line->words[line->uses++ % (unsigned)line->count];
    return is(word, "deny") ? denial : value_of(word, ANSWERS, COUNT(ANSWERS));
}

static int run_for(struct stub *stub, const char *hook, struct mosquitto *client)
{
    return run_hook(stub, hook, (struct occasion){client}, MOSQ_ERR_AUTH);
}

static int check_access(struct stub *stub, struct mosquitto *client, int access)
{
    const char *hook = access == MOSQ_ACL_READ        ? "read"
                       : access == MOSQ_ACL_WRITE     ? "write"
                       : access == MOSQ_ACL_SUBSCRIBE ? "subscribe"
                                                      : "unsubscribe";
    return run_hook(stub, hook, (struct occasion){client}, MOSQ_ERR_ACL_DENIED);
}

static int give_key(struct stub *stub, struct mosquitto *client, char *key, int room)
{
    struct line *line = find(stub, "key");
    if (!line) return MOSQ_ERR_PLUGIN_DEFER;
    snprintf(key, (size_t)room, "%s", line->words[0]);
    return run_for(stub, "psk", client);
}

/* One round of extended authentication. The broker frees the data. */
static int exchange(
    struct stub *stub, const char *hook, struct mosquitto *client, void **data, uint16_t *size)
{
    int answer = run_for(stub, hook, client);
    struct line *line = find(stub, "data");
    uint16_t wanted = line ? (uint16_t)number(line->words[0]) : 4;
    if (wanted && (answer == MOSQ_ERR_SUCCESS || answer == MOSQ_ERR_AUTH_CONTINUE)) {
        *data = strdup(filler(wanted));
        *size = *data ? wanted : 0;
    }
    return answer;
}

static int finish(struct stub *stub)
{
    int answer = run_for(stub, "cleanup", NULL);
    free_script(stub);
    return answer;
}
