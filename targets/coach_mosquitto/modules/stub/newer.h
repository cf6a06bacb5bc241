/* The actions that release 2.1 added to the interface. */

static void read_every_way(const mosquitto_property *list, int identifier, bool skip_first)
{
    uint8_t byte;
    uint16_t size;
    uint32_t integer;
    void *data = NULL;
    char *text = NULL, *name = NULL, *value = NULL;
    mosquitto_property_read_byte(list, identifier, &byte, skip_first);
    mosquitto_property_read_int16(list, identifier, &size, skip_first);
    mosquitto_property_read_int32(list, identifier, &integer, skip_first);
    mosquitto_property_read_varint(list, identifier, &integer, skip_first);
    mosquitto_property_read_binary(list, identifier, &data, &size, skip_first);
    mosquitto_property_read_string(list, identifier, &text, skip_first);
    mosquitto_property_read_string_pair(list, identifier, &name, &value, skip_first);
    void *copies[] = {data, text, name, value};
    for (size_t i = 0; i < COUNT(copies); i++) mosquitto_free(copies[i]);
}

static void sweep_readers(void)
{
    for (int identifier = 0; identifier <= MQTT_PROP_SHARED_SUB_AVAILABLE + 1; identifier++) {
        mosquitto_property *list = NULL, *copy = NULL;
        int found, type;
        add_every_type(&list, identifier);
        read_every_way(list, identifier, false);
        read_every_way(list, identifier, true);
        mosquitto_property_identifier(mosquitto_property_next(list));
        mosquitto_string_to_property_info(mosquitto_property_identifier_to_string(identifier), &found, &type);
        for (int command = CMD_CONNECT; command <= CMD_AUTH; command += CMD_CONNECT)
            mosquitto_property_check_command(command, identifier);
        mosquitto_property_check_all(CMD_PUBLISH, list);
        mosquitto_property_copy_all(&copy, list);
        mosquitto_property_free_all(&copy);
        mosquitto_property_free_all(&list);
    }
}

static void sweep_patterns(void)
{
    static const char *const topics[] = {
        NULL, "", "a", "a/", "a/a", "a/a/a", "+", "+/a", "a/+", "a/+/#", "a+", "+a", "#", "a/#", "a#",
        "#/a", "$a", "$a/#", "%c", "%u", "a/%c", "%c/%u", "%u/+", "%c/#", "%ca", "%", "/", "b",
    };
    static const char *const names[] = {NULL, "a", "ab"};
    bool matches;
    for (size_t i = 0; i < COUNT(topics); i++) {
        const char *first = topics[i];
        size_t size = first ? strlen(first) : 0;
        mosquitto_pub_topic_check2(first, size);
        mosquitto_sub_topic_check2(first, size);
        for (size_t j = 0; j < COUNT(topics); j++) {
            const char *second = topics[j];
            mosquitto_topic_matches_sub2(first, size, second, second ? strlen(second) : 0, &matches);
            mosquitto_sub_matches_acl(first, second, &matches);
            for (size_t k = 0; k < COUNT(names); k++) {
                mosquitto_sub_matches_acl_with_pattern(first, second, names[k], names[k], &matches);
                mosquitto_topic_matches_sub_with_pattern(first, second, names[k], names[k], &matches);
            }
        }
    }
}

static char *owned(const char *text)
{
    return text ? mosquitto_strdup(text) : NULL;
}

/* CLIENT TOPIC QOS DIRECTION: a session with a subscription and a message that is also retained,
 * as a module that stores them gives them back. With `changed`, later records then undo them. */
static void restore(char **words, bool changed)
{
    const char *id = string(words[0]), *topic = string(words[1]);
    uint8_t qos = (uint8_t)number(words[2]), direction = (uint8_t)number(words[3]);
    uint64_t stored = 1000 + qos;
    struct mosquitto_client client = {
        .clientid = owned(id), .username = owned(id), .session_expiry_time = time(NULL) + 60,
        .session_expiry_interval = 60, .listener_port = 1883, .max_qos = 2, .retain_available = true,
    };
    struct mosquitto_subscription subscription = {(char *)id, (char *)topic, .options = qos};
    struct mosquitto_base_msg message = {
        .store_id = stored, .topic = owned(topic), .payload = owned("m"), .payloadlen = 1,
        .source_id = (char *)id, .source_mid = 1, .source_port = 1883, .qos = qos, .retain = true,
    };
    struct mosquitto_client_msg queued = {id, 1, stored, .mid = 1, .qos = qos, .direction = direction};
    mosquitto_persist_client_add(&client);
    mosquitto_subscription_add(&subscription);
    if (topic) mosquitto_persist_base_msg_add(&message);
    else mosquitto_free(message.payload);
    mosquitto_persist_retain_msg_set(topic, stored);
    mosquitto_persist_client_msg_add(&queued);
    if (!changed) return;
    client.clientid = (char *)id;
    mosquitto_persist_client_update(&client);
    mosquitto_persist_client_msg_update(&queued);
    mosquitto_persist_client_msg_delete(&queued);
    mosquitto_persist_client_msg_clear(&queued);
    mosquitto_persist_retain_msg_delete(topic);
    mosquitto_persist_base_msg_delete(stored);
    mosquitto_subscription_delete(id, topic);
    mosquitto_persist_client_delete(id);
}

static int look_up(const struct mosquitto *client, void *unused)
{
    mosquitto_log_printf(
        MOSQ_LOG_INFO, "stub: port %d, hash %u, found %d", mosquitto_client_port(client),
        mosquitto_client_id_hashv(client), mosquitto_client(mosquitto_client_id(client)) != NULL);
    return MOSQ_ERR_SUCCESS;
}

static void introduce(struct stub *stub, int node)
{
    mosquitto_plugin_set_info(stub->id, "stub", "1");
    mosquitto_broker_node_id_set((uint16_t)node);
    mosquitto_persistence_location();
    mosquitto_apply_on_all_clients(look_up, NULL);
}

static void perform_newer(struct stub *stub, const char *verb, char **words, struct mosquitto *client)
{
    const char *name = string(words[0]);
    if (is(verb, "readers")) sweep_readers();
    else if (is(verb, "patterns")) sweep_patterns();
    else if (is(verb, "restore")) restore(words, false);
    else if (is(verb, "restore_and_undo")) restore(words, true);
    else if (is(verb, "introduce")) introduce(stub, number(words[0]));
    else if (is(verb, "set_id")) mosquitto_set_clientid(client, name);
    else if (is(verb, "complete")) mosquitto_complete_basic_auth(name, number(words[1]));
    else if (is(verb, "will")) mosquitto_client_will_set(name, string(words[1]), 1, "w", number(words[2]), false, NULL);
}
