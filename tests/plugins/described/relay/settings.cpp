#include "relay.h"

#include <fstream>

void Settings::read(const char *path)
{
    std::ifstream file(path);
    for (std::string name, sign, value; file >> name >> sign >> value;) {
        if (name == "port")
            port = std::stoi(value);
        else if (name == "max_clients")
            max_clients = std::stoi(value);
        else if (name == "anonymous")
            anonymous = value != "never";
        else if (name == "forbidden_topic")
            forbidden_topic = value;
        else
            throw std::invalid_argument("unknown option " + name);
    }
    if (!port) throw std::invalid_argument("no port");
}
