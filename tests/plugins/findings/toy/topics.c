/* What each topic does. Most of them have a bug. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "toy.h"

static volatile int sink;
static struct client *owner;

static void overflow(const char *payload, int size)
{
    char *copy = malloc(16);
    memcpy(copy, payload, size);
    copy[size] = 0;
    free(copy);
}

static void use_after_free(struct client *client)
{
    if (owner && owner != client)
        owner->published++;
    owner = client;
}

static int measure(const char *text)
{
    int length = 0;
    for (int round = 0; round < 1000; round++)
        length += strlen(text);
    return length;
}

static void endless_loop(const char *topic)
{
    while (patience > 0) {
        sink = measure(topic);
        sink = measure("another");
    }
}

static void unchecked(const char *topic)
{
    char *copy = strdup(topic);
    if (topic[1] == '1')
        sink = copy[0];
    else
        sink = strlen(copy);
    free(copy);
}

static void recurse(int depth)
{
    sink = depth;
    recurse(depth + 1);
}

static void leak(const char *topic)
{
    sink = strdup(topic) != NULL;
}

static void wrap_around(int size)
{
    sink = INT_MAX - 1 + size;
}

static void greet(struct client *client, int size)
{
    if (size == 5) {
        reply(client, "\xd0", 2);
        sink = 5;
    }
}

void publish(struct client *client, const char *topic, const char *payload, int size)
{
    if (!strcmp(topic, "overflow")) overflow(payload, size);
    if (!strcmp(topic, "own")) use_after_free(client);
    if (!strcmp(topic, "spin")) endless_loop(topic);
    if (!strcmp(topic, "spin/too")) endless_loop("a longer topic");
    if (!strncmp(topic, "u", 1)) unchecked(topic);
    if (!strcmp(topic, "recurse")) recurse(0);
    if (!strcmp(topic, "leak")) leak(topic);
    if (!strcmp(topic, "wrap")) wrap_around(size);
    if (!strcmp(topic, "greet")) greet(client, size);
}
