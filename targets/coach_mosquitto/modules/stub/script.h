/* The script: a module's options, each split into words. */

#define COUNT(array) (sizeof(array) / sizeof *(array))

/* The longest line, a publish, has seven words. */
#define MOST_WORDS 12

/* One more byte than an MQTT string can hold. */
#define OVERLONG 65536

struct line {
    char *key;
    char *text;
    char *words[MOST_WORDS];
    int count;
    unsigned uses;
};

struct stub {
    mosquitto_plugin_id_t *id;
    /* Set while an action runs, so that the hooks which it sets off start no more. */
    bool acting;
    time_t last_tick;
    int count;
    struct line lines[];
};

struct named {
    const char *name;
    int value;
};

static struct stub *read_script(const struct mosquitto_opt *options, int count)
{
    struct stub *stub = calloc(1, sizeof *stub + (size_t)count * sizeof(struct line));
    if (!stub) abort();
    stub->count = count;
    stub->last_tick = time(NULL);
    for (int i = 0; i < count; i++) {
        struct line *line = &stub->lines[i];
        char *rest, *word;
        line->key = strdup(options[i].key);
        line->text = rest = strdup(options[i].value);
        if (!line->key || !line->text) abort();
        while (line->count < MOST_WORDS && (word = strtok_r(rest, " ", &rest)))
            line->words[line->count++] = word;
    }
    return stub;
}

static void free_script(struct stub *stub)
{
    for (int i = 0; i < stub->count; i++) {
        free(stub->lines[i].key);
        free(stub->lines[i].text);
    }
    free(stub);
}

static bool is(const char *word, const char *name)
{
    return word && !strcmp(word, name);
}

static struct line *find(struct stub *stub, const char *key)
{
    for (int i = stub->count - 1; i >= 0; i--)
        if (is(stub->lines[i].key, key) && stub->lines[i].count) return &stub->lines[i];
    return NULL;
}

static int number(const char *word)
{
    return word ? atoi(word) : 0;
}

/* A word's value in the table, or else the number that it spells. */
static int value_of(const char *word, const struct named *table, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (is(word, table[i].name)) return table[i].value;
    return number(word);
}

/* A string of that many letters, up to OVERLONG. */
static const char *filler(int size)
{
    static char letters[OVERLONG + 1];
    if (size < 0) size = 0;
    if (size > OVERLONG) size = OVERLONG;
    memset(letters + OVERLONG - size, 'x', (size_t)size);
    return letters + OVERLONG - size;
}

/* A word as a string argument. Four words stand for strings that a config cannot hold. */
static const char *string(const char *word)
{
    if (is(word, "-")) return NULL;
    if (is(word, "\"\"")) return "";
    if (is(word, "malformed")) return "\xff";
    return is(word, "long") ? filler(OVERLONG) : word;
}
