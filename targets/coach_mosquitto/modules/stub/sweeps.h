/* Calls that change nothing in the broker. Each sweep tries every kind of argument at once. */

/* The caller owns a client's certificate, and the broker has loaded the library that frees it. */
extern void X509_free(void *certificate) __attribute__((weak));

static void inspect(const struct mosquitto *client)
{
    void *certificate = mosquitto_client_certificate(client);
    if (certificate) X509_free(certificate);
    const char *id = mosquitto_client_id(client);
    const char *user = mosquitto_client_username(client);
    const char *address = mosquitto_client_address(client);
    mosquitto_log_printf(
        MOSQ_LOG_INFO, "stub: %s as %s from %s, protocol %d/%d, clean %d, keepalive %d, %d filters",
        id ? id : "-", user ? user : "-", address ? address : "-",
        mosquitto_client_protocol(client), mosquitto_client_protocol_version(client),
        mosquitto_client_clean_session(client), mosquitto_client_keepalive(client),
        mosquitto_client_sub_count(client));
}

static void add_every_type(mosquitto_property **list, int identifier)
{
    const char *texts[] = {"text", "", "\xff", NULL};
    mosquitto_property_add_byte(list, identifier, 1);
    mosquitto_property_add_int16(list, identifier, 1);
    mosquitto_property_add_int32(list, identifier, 1);
    mosquitto_property_add_varint(list, identifier, 1);
    mosquitto_property_add_varint(list, identifier, UINT32_MAX);
    mosquitto_property_add_binary(list, identifier, "data", 4);
    mosquitto_property_add_binary(list, identifier, NULL, 0);
    for (size_t i = 0; i < COUNT(texts); i++) {
        mosquitto_property_add_string(list, identifier, texts[i]);
        for (size_t j = 0; j < COUNT(texts); j++)
            mosquitto_property_add_string_pair(list, identifier, texts[i], texts[j]);
    }
}

static void sweep_properties(void)
{
    mosquitto_property *list = NULL;
    for (int identifier = 0; identifier <= MQTT_PROP_SHARED_SUB_AVAILABLE + 1; identifier++)
        add_every_type(&list, identifier);
    add_every_type(NULL, MQTT_PROP_USER_PROPERTY);
    mosquitto_property_free_all(&list);
    mosquitto_property_free_all(NULL);
}

static void sweep_topics(void)
{
    /* Every string of up to three of these symbols: the zero ends the shorter ones. */
    static const char symbols[] = {'a', '/', '+', '#', '$', '\0'};
    enum { BASE = sizeof symbols, SHORT = BASE * BASE * BASE };
    char spelt[SHORT][4] = {{0}};
    char deep[512] = {0};
    memset(deep, '/', sizeof deep - 1);
    const char *longer[] = {NULL, "a/a/a", "a/+/#", "+/+/+", "a/a/#", "a/a+", "a/#/a", deep};
    const char *topics[SHORT + COUNT(longer)];
    size_t count = COUNT(longer);
    memcpy(topics, longer, sizeof longer);
    for (int i = 0; i < SHORT; i++) {
        for (int at = 0, rest = i; at < 3; at++, rest /= BASE) spelt[i][at] = symbols[rest % BASE];
        if ((spelt[i][0] || !spelt[i][1]) && (spelt[i][1] || !spelt[i][2]))
            topics[count++] = spelt[i];
    }
    bool matches;
    for (size_t i = 0; i < count; i++) {
        mosquitto_pub_topic_check(topics[i]);
        mosquitto_sub_topic_check(topics[i]);
        for (size_t j = 0; j < count; j++)
            mosquitto_topic_matches_sub(topics[i], topics[j], &matches);
    }
    mosquitto_pub_topic_check(filler(OVERLONG));
    mosquitto_sub_topic_check(filler(OVERLONG));
    mosquitto_topic_matches_sub("a", "a", NULL);
}

static void sweep_text(void)
{
    /* The bytes at which UTF-8's rules change, first as leaders and then as followers. */
    static const char leaders[] = "\x00\x1f\x41\x7f\x80\xc0\xc1\xc2\xe0\xed\xef\xf0\xf4\xf5\xf8";
    static const char followers[] = "\x41\x80\x90\xa0\xb7\xbf";
    for (size_t i = 0; i < sizeof leaders - 1; i++)
        for (const char *second = followers; *second; second++)
            for (const char *third = followers; *third; third++) {
                char text[] = {leaders[i], *second, *third, *third, 0};
                for (int size = 1; size <= 4; size++) mosquitto_validate_utf8(text, size);
            }
    mosquitto_validate_utf8(NULL, 0);
    mosquitto_validate_utf8("a", -1);
    mosquitto_validate_utf8(filler(OVERLONG), OVERLONG + 1);
}

static void sweep_memory(void)
{
    mosquitto_free(NULL);
    mosquitto_free(mosquitto_malloc(8));
    mosquitto_free(mosquitto_calloc(2, 8));
    mosquitto_free(mosquitto_strdup("text"));
    void *block = mosquitto_realloc(NULL, 8);
    void *grown = mosquitto_realloc(block, 1 << 20);
    mosquitto_free(grown ? grown : block);
}
