#include "relay.h"

#include <condition_variable>
#include <csignal>
#include <list>
#include <mutex>
#include <netinet/in.h>
#include <thread>
#include <unistd.h>

using Clock = std::chrono::steady_clock;

struct Client {
    int socket;
    int keepalive = 0;
    bool connected = false;
    Clock::time_point heard = Clock::now();
    std::list<std::string> filters = {};
};

class Broker {
public:
    Settings settings;

    void admit(int socket);
    void deliver();
    void keep_time();

private:
    std::mutex lock;
    std::condition_variable posted, never;
    std::list<Client> clients;
    std::list<std::pair<std::string, std::string>> mail;

    void serve(Client &client);
    bool handle(Client &client, Packet &packet);
    bool connect(Client &client, Packet &packet);
    void publish(Client &client, Packet &packet);
    void subscribe(Client &client, Packet &packet);
};

void Broker::admit(int socket)
{
    std::lock_guard guard(lock);
    if ((int)clients.size() >= settings.max_clients) {
        close(socket);
        return;
    }
    Client &client = clients.emplace_back(Client{socket});
    std::thread([this, &client] { serve(client); }).detach();
}

void Broker::serve(Client &client)
{
    try {
        for (;;) {
            Packet packet;
            if (!packet.receive(client.socket) || !handle(client, packet)) break;
        }
    } catch (const Malformed &error) {
        fprintf(stderr, "malformed packet: %s\n", error.what());
    }
    std::lock_guard guard(lock);
    close(client.socket);
    clients.remove_if([&](const Client &other) { return &other == &client; });
}

bool Broker::handle(Client &client, Packet &packet)
{
    std::lock_guard guard(lock);
    client.heard = Clock::now();
    if (client.connected == (packet.type == 1)) throw Malformed("out of order");
    switch (packet.type) {
    case 1:
        return connect(client, packet);
    case 3:
        publish(client, packet);
        return true;
    case 8:
        subscribe(client, packet);
        return true;
    case 12:
        send_packet(client.socket, 0xd0, "");
        return true;
    }
    return false;
}

bool Broker::connect(Client &client, Packet &packet)
{
    if (packet.text() != "MQTT") throw Malformed("another protocol");
    int level = packet.number<unsigned char>(), flags = packet.number<unsigned char>();
    client.keepalive = packet.number<unsigned short>();
    int refusal = 0;
    if (level != 4)
        refusal = 1;
    else if (packet.text() == "impostor")
        refusal = 2;
    else if (!settings.anonymous && !(flags & 0x80))
        refusal = 5;
    send_packet(client.socket, 0x20, two_bytes(refusal));
    return client.connected = !refusal;
}

void Broker::publish(Client &client, Packet &packet)
{
    std::string topic = packet.text();
    if (packet.flags & 6) send_packet(client.socket, 0x40, two_bytes(packet.number<unsigned short>()));
    if (topic == settings.forbidden_topic) return;
    mail.emplace_back(topic, packet.rest());
    posted.notify_one();
}

void Broker::subscribe(Client &client, Packet &packet)
{
    std::string answer = two_bytes(packet.number<unsigned short>());
    while (!packet.finished()) {
        client.filters.push_back(packet.text());
        answer += packet.number<unsigned char>() > 2 ? '\x80' : '\0';
    }
    send_packet(client.socket, 0x90, answer);
}

void Broker::deliver()
{
    for (std::unique_lock guard(lock);; mail.pop_front()) {
        posted.wait(guard, [this] { return !mail.empty(); });
        auto &[topic, payload] = mail.front();
        for (Client &client : clients)
            for (std::string &filter : client.filters)
                if (matches(filter.c_str(), topic.c_str()))
                    send_packet(client.socket, 0x30, two_bytes(topic.size()) + topic + payload);
    }
}

void Broker::keep_time()
{
    for (std::unique_lock guard(lock);;) {
        never.wait_for(guard, std::chrono::seconds(1));
        for (Client &client : clients)
            if (client.keepalive && Clock::now() - client.heard > std::chrono::seconds(client.keepalive * 3 / 2))
                shutdown(client.socket, SHUT_RDWR);
    }
}

int main(int count, char **arguments)
{
    Broker &broker = *new Broker;
    try {
        broker.settings.read(count > 1 ? arguments[1] : "relay.conf");
    } catch (const std::logic_error &error) {
        fprintf(stderr, "bad config: %s\n", error.what());
        return 1;
    }
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    sockaddr_in address = {AF_INET, htons(broker.settings.port), {htonl(INADDR_LOOPBACK)}, {}};
    if (bind(listener, (sockaddr *)&address, sizeof address) || listen(listener, 16)) return 1;
    std::thread(&Broker::deliver, &broker).detach();
    std::thread(&Broker::keep_time, &broker).detach();
    for (int socket; (socket = accept(listener, nullptr, nullptr)) >= 0;) broker.admit(socket);
    return 1;
}
