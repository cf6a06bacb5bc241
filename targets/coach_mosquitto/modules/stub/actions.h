/* What a script can tell the module to do inside a hook. */

/* A publish can set off the hook that made it, and ticks never end. */
#define MOST_REPEATS 8

/* What a hook knows about its occasion. Either part may be missing. */
struct occasion {
    struct mosquitto *client;
    struct mosquitto_evt_message *message;
};

static const struct named EVENTS[] = {
    {"reload", MOSQ_EVT_RELOAD},
    {"access", MOSQ_EVT_ACL_CHECK},
    {"login", MOSQ_EVT_BASIC_AUTH},
    {"auth_start", MOSQ_EVT_EXT_AUTH_START},
    {"auth_continue", MOSQ_EVT_EXT_AUTH_CONTINUE},
    {"control", MOSQ_EVT_CONTROL},
    {"message", MOSQ_EVT_MESSAGE},
    {"psk", MOSQ_EVT_PSK_KEY},
    {"tick", MOSQ_EVT_TICK},
    {"disconnect", MOSQ_EVT_DISCONNECT},
#if NEWER
    {"restore", MOSQ_EVT_PERSIST_RESTORE},
#endif
};

/* Bit 0 asks for a user property and a content type, bit 1 for an expiry interval. */
static mosquitto_property *properties(int which)
{
    mosquitto_property *list = NULL;
    if (which & 1) mosquitto_property_add_string_pair(&list, MQTT_PROP_USER_PROPERTY, "by", "stub");
    if (which & 2) mosquitto_property_add_int32(&list, MQTT_PROP_MESSAGE_EXPIRY_INTERVAL, 10);
    if (which & 1) mosquitto_property_add_string(&list, MQTT_PROP_CONTENT_TYPE, "text");
    return list;
}

/* TOPIC QOS SIZE CLIENT RETAIN PROPERTIES */
static void publish(char **words, bool copy)
{
    const char *topic = string(words[0]), *client = string(words[3]);
    int qos = number(words[1]), size = number(words[2]), refused;
    bool retain = number(words[4]);
    mosquitto_property *list = properties(number(words[5]));
    if (size > OVERLONG) size = OVERLONG;
    if (copy) {
        const char *payload = filler(size);
        refused = mosquitto_broker_publish_copy(client, topic, size, payload, qos, retain, list);
    } else {
        char *payload = mosquitto_strdup(filler(size));
        refused = mosquitto_broker_publish(client, topic, size, payload, qos, retain, list);
        if (refused) mosquitto_free(payload);
    }
    if (refused) mosquitto_property_free_all(&list);
}

/* The broker frees each part that it finds replaced, so a part is replaced once in a call. */
static void rewrite(struct mosquitto_evt_message *message, const char *part, const char *word)
{
    char *text;
    if (is(part, "topic") && word && (text = mosquitto_strdup(word))) {
        message->topic = text;
    } else if (is(part, "payload") && (text = mosquitto_strdup(filler(number(word))))) {
        message->payload = text;
        message->payloadlen = (uint32_t)strlen(text);
    } else if (is(part, "properties")) {
        message->properties = properties(number(word));
    } else if (is(part, "retain")) {
        message->retain = number(word);
    }
}

#if INTERFACE == 5
static int on_event(int event, void *data, void *stub);

/* EVENT TOPIC */
static void set_callback(struct stub *stub, char **words, bool wanted)
{
    int event = value_of(words[0], EVENTS, COUNT(EVENTS));
    const char *topic = event == MOSQ_EVT_CONTROL ? string(words[1]) : NULL;
    if (wanted) mosquitto_callback_register(stub->id, event, on_event, topic, stub);
    else mosquitto_callback_unregister(stub->id, event, on_event, topic);
}
#endif

/* The arguments that the interface promises to refuse and that no other action can spell. */
static void misuse(struct stub *stub)
{
    mosquitto_broker_publish(NULL, "a", 1, NULL, 0, false, NULL);
    mosquitto_broker_publish_copy(NULL, "a", 1, NULL, 0, false, NULL);
    mosquitto_broker_publish(NULL, "a", 0, NULL, -1, false, NULL);
    mosquitto_broker_publish_copy(NULL, "a", 0, NULL, -1, false, NULL);
    mosquitto_callback_register(stub->id, MOSQ_EVT_TICK, NULL, NULL, NULL);
    mosquitto_callback_unregister(stub->id, MOSQ_EVT_TICK, NULL, NULL);
}

static void perform(struct stub *stub, char **words, struct occasion occasion)
{
    const char *verb = *words++, *name = string(words[0]);
    int amount = number(words[1]);
    if (is(verb, "publish")) publish(words, false);
    else if (is(verb, "publish_copy")) publish(words, true);
    else if (is(verb, "kick_id")) mosquitto_kick_client_by_clientid(name, amount);
    else if (is(verb, "kick_user")) mosquitto_kick_client_by_username(name, amount);
    else if (is(verb, "rename")) mosquitto_set_username(occasion.client, name);
    else if (is(verb, "rewrite") && occasion.message) rewrite(occasion.message, words[0], words[1]);
    else if (is(verb, "log")) mosquitto_log_printf(number(words[0]), "%s", filler(amount));
    else if (is(verb, "inspect")) inspect(occasion.client);
    else if (is(verb, "properties")) sweep_properties();
    else if (is(verb, "topics")) sweep_topics();
    else if (is(verb, "text")) sweep_text();
    else if (is(verb, "memory")) sweep_memory();
    else if (is(verb, "misuse")) misuse(stub);
#if INTERFACE == 5
    else if (is(verb, "register")) set_callback(stub, words, true);
    else if (is(verb, "unregister")) set_callback(stub, words, false);
#endif
#if NEWER
    else perform_newer(stub, verb, words, occasion.client);
#endif
}

static void act(struct stub *stub, const char *hook, struct occasion occasion)
{
    if (stub->acting) return;
    stub->acting = true;
    for (struct line *line = stub->lines; line < stub->lines + stub->count; line++) {
        if (strncmp(line->key, "on_", 3) || !is(line->key + 3, hook)) continue;
        /* A line without arguments is a sweep, or as good as one: it has nothing new to do. */
        unsigned most = line->count == 1 && !is(line->words[0], "inspect") ? 1 : MOST_REPEATS;
        if (line->uses++ < most) perform(stub, line->words, occasion);
    }
    stub->acting = false;
}
