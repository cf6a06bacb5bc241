struct client { int fd, published; };

extern int patience;
void reply(struct client *client, const char *bytes, int size);
void publish(struct client *client, const char *topic, const char *payload, int size);
