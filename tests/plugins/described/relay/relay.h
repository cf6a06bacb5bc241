// A small MQTT 3.1.1 broker with a thread for each client, one that delivers, and one that keeps time.
#pragma once

#include <stdexcept>
#include <string>

struct Malformed : std::runtime_error {
    using std::runtime_error::runtime_error;
};

struct Settings {
    int port = 0;
    int max_clients = 100;
    bool anonymous = true;
    std::string forbidden_topic;

    void read(const char *path);
};

class Packet {
public:
    int type = 0, flags = 0;

    bool receive(int socket);
    std::string text();
    std::string rest();
    bool finished() const { return at == body.size(); }

    template <typename Number> Number number()
    {
        if (body.size() - at < sizeof(Number)) throw Malformed("cut short");
        Number value = 0;
        for (size_t i = 0; i < sizeof(Number); i++) value = value << 8 | (unsigned char)body[at++];
        return value;
    }

private:
    std::string body;
    size_t at = 0;
};

std::string two_bytes(int number);
void send_packet(int socket, int first_byte, const std::string &body);
bool matches(const char *filter, const char *topic);
