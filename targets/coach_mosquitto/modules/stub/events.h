/* Version 5: the module registers a callback for each event. */

/* The broker ticks on every turn of its loop. The hook runs only when time has passed, so that a
 * scenario decides when. */
static int tick(struct stub *stub)
{
    time_t now = time(NULL);
    if (now == stub->last_tick) return MOSQ_ERR_SUCCESS;
    stub->last_tick = now;
    return run_for(stub, "tick", NULL);
}

static int control(struct stub *stub, struct mosquitto_evt_control *event)
{
    int answer = run_for(stub, "control", event->client);
    if (answer) event->reason_string = strdup("refused by the stub");
    return answer;
}

static int on_event(int event, void *data, void *stub)
{
    struct mosquitto_evt_acl_check *access = data;
    struct mosquitto_evt_extended_auth *auth = data;
    struct mosquitto_evt_message *message = data;
    struct mosquitto_evt_psk_key *psk = data;
    switch (event) {
    case MOSQ_EVT_RELOAD:
        /* Any other answer would keep the reload from the modules after this one. */
        if (find(stub, "reload")) return run_for(stub, "reload", NULL);
        run_for(stub, "reload", NULL);
        return MOSQ_ERR_PLUGIN_DEFER;
    case MOSQ_EVT_ACL_CHECK:
        return check_access(stub, access->client, access->access);
    case MOSQ_EVT_BASIC_AUTH:
        return run_for(stub, "login", ((struct mosquitto_evt_basic_auth *)data)->client);
    case MOSQ_EVT_EXT_AUTH_START:
        return exchange(stub, "auth_start", auth->client, &auth->data_out, &auth->data_out_len);
    case MOSQ_EVT_EXT_AUTH_CONTINUE:
        return exchange(stub, "auth_continue", auth->client, &auth->data_out, &auth->data_out_len);
    case MOSQ_EVT_CONTROL:
        return control(stub, data);
    case MOSQ_EVT_MESSAGE:
        return run_hook(
            stub, "message", (struct occasion){message->client, message}, MOSQ_ERR_ACL_DENIED);
    case MOSQ_EVT_PSK_KEY:
        return give_key(stub, psk->client, psk->key, psk->max_key_len);
    case MOSQ_EVT_TICK:
        return tick(stub);
    case MOSQ_EVT_DISCONNECT:
        return run_for(stub, "disconnect", ((struct mosquitto_evt_disconnect *)data)->client);
#if NEWER
    case MOSQ_EVT_PERSIST_RESTORE:
        return run_for(stub, "restore", NULL);
#endif
    default:
        return MOSQ_ERR_SUCCESS;
    }
}

int mosquitto_plugin_version(int count, const int *supported)
{
    return INTERFACE;
}

int mosquitto_plugin_init(
    mosquitto_plugin_id_t *id, void **state, struct mosquitto_opt *options, int count)
{
    struct stub *stub = *state = read_script(options, count);
    struct line *chosen = find(stub, "events");
    stub->id = id;
    for (int i = 0; i < (chosen ? chosen->count : (int)COUNT(EVENTS)); i++) {
        char *words[] = {chosen ? chosen->words[i] : (char *)EVENTS[i].name, "$CONTROL/stub/v1"};
        set_callback(stub, words, true);
    }
    return run_for(stub, "init", NULL);
}

int mosquitto_plugin_cleanup(void *stub, struct mosquitto_opt *options, int count)
{
    return finish(stub);
}
