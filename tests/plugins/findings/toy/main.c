/* Just enough of a broker to hang bugs on. It builds in a fraction of a second. */
#include <netinet/in.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "toy.h"

#define MOST_CLIENTS 8

int patience;
static volatile sig_atomic_t stopping;

static void stop(int number) { stopping = 1; }

void reply(struct client *client, const char *bytes, int size) { send(client->fd, bytes, size, MSG_NOSIGNAL); }

static void on_publish(struct client *client, unsigned char *body, int size)
{
    char topic[256] = "";
    if (size < 2 || body[0] || 2 + body[1] > size) return;
    memcpy(topic, body + 2, body[1]);
    publish(client, topic, (char *)body + 2 + body[1], size - 2 - body[1]);
}

static int serve(struct client *client)
{
    unsigned char packet[1024];
    int size = read(client->fd, packet, sizeof packet);
    if (size < 2) return 0;
    int header = size > 2 && packet[1] & 0x80 ? 3 : 2;
    if (packet[0] == 0x10) reply(client, "\x20\x02\0\0", 4);
    if (packet[0] == 0x30) on_publish(client, packet + header, size - header);
    return 1;
}

int main(int count, char **arguments)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    FILE *config = count > 1 ? fopen(arguments[1], "r") : NULL;
    if (!config) return 1;
    char name[64];
    for (int value; fscanf(config, "%63s %d", name, &value) == 2;) {
        if (!strcmp(name, "port")) address.sin_port = htons(value);
        if (!strcmp(name, "patience")) patience = value;
    }
    fclose(config);
    signal(SIGTERM, stop);
    struct pollfd fds[MOST_CLIENTS + 1] = {{socket(AF_INET, SOCK_STREAM, 0), POLLIN}};
    struct client *clients[MOST_CLIENTS + 1];
    if (bind(fds[0].fd, (void *)&address, sizeof address) || listen(fds[0].fd, 8)) return 1;
    int used = 1;
    while (!stopping) {
        if (poll(fds, used, -1) <= 0) continue;
        for (int i = used - 1; i > 0; i--) {
            if (!fds[i].revents || serve(clients[i])) continue;
            close(fds[i].fd);
            free(clients[i]);
            fds[i] = fds[--used], clients[i] = clients[used];
        }
        if (fds[0].revents && used <= MOST_CLIENTS && (clients[used] = calloc(1, sizeof **clients))) {
            fds[used] = (struct pollfd){accept(fds[0].fd, NULL, NULL), POLLIN};
            clients[used]->fd = fds[used].fd;
            used++;
        }
    }
    while (--used) free(clients[used]);
    return 0;
}
