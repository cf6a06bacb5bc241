#include "relay.h"

#include <sys/socket.h>

bool Packet::receive(int socket)
{
    unsigned char byte;
    if (recv(socket, &byte, 1, 0) != 1) return false;
    type = byte >> 4, flags = byte & 15;
    size_t size = 0;
    for (int shift = 0;; shift += 7) {
        if (shift > 14) throw Malformed("too long");
        if (recv(socket, &byte, 1, 0) != 1) return false;
        size |= (byte & 127) << shift;
        if (byte < 128) break;
    }
    body.resize(size);
    return !size || recv(socket, body.data(), size, MSG_WAITALL) == (ssize_t)size;
}

std::string Packet::text()
{
    size_t size = number<unsigned short>();
    if (body.size() - at < size) throw Malformed("text cut short");
    at += size;
    return body.substr(at - size, size);
}

std::string Packet::rest() { return body.substr(at); }

std::string two_bytes(int number) { return {char(number >> 8), char(number)}; }

void send_packet(int socket, int first_byte, const std::string &body)
{
    std::string bytes(1, first_byte);
    size_t size = body.size();
    for (; size > 127; size >>= 7) bytes += char(size | 128);
    bytes += char(size) + body;
    send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL);
}

bool matches(const char *filter, const char *topic)
{
    if (*filter == '#') return true;
    if (*filter == '+') {
        while (*topic && *topic != '/') topic++;
        return matches(filter + 1, topic);
    }
    return *filter == *topic && (!*filter || matches(filter + 1, topic + 1));
}
