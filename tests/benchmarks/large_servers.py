"""Writes C servers of any size, each with a coach.toml. Size 1 has about mosquitto's lines.

`copies` has more functions as it grows, and `wide` has longer ones.
"""

import json
import re
import tomllib
from pathlib import Path
from random import Random
from string import Template

from coach_mosquitto.build import build_broker
from coach_mosquitto.roots import ROOTS
from coach_plugins.gcc import compiled_units, read_notes

EXAMPLE = Path(__file__).parents[2] / "docs/examples/mosquitto/coach.toml"
FILE_VARIABLE = re.compile(r"^static (?!const)(?=[^(\n]*;$)", re.M)

SWITCHBOARD = Template("""
#include <sys/stat.h>
#include "mosquitto_broker_internal.h"
$declarations
int handle__packet(struct mosquitto *context)
{
    switch (context->in_packet.remaining_length % $size) {
$handlers
    }
    return MOSQ_ERR_INVAL;
}

int main(int argc, char **argv)
{
    struct stat config = {0};
    if (argc > 2) stat(argv[2], &config);
    switch (config.st_size % $size) {
$mains
    }
    return 1;
}
""")


def describe(launch, roots, rest):
    """The text of a coach.toml. JSON's strings and lists are TOML's too."""
    tables = {"": {"protocol": "mqtt", "build": "make", "launch": launch}, "[roots]": roots} | rest
    return "".join(
        f"{heading}\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in table.items())
        for heading, table in tables.items()
    )


def copies(folder, size):
    """Renamed copies of mosquitto's functions, which share its structs and its variables.

    The config's length chooses the copy that starts up and a packet's length the one that handles
    it, so the search gets into them all, and each field has `size` times the readers and writers.
    """
    build = build_broker(None, ())
    root, units = build.source_root, [read_notes(unit.notes) for unit in compiled_units(build)]
    files = {(unit.directory / each.file).resolve() for unit in units for each in unit.functions}
    sources = sorted(file for file in files if file.suffix == ".c")
    texts = {path: path.read_text("latin-1") for path in (*sources, *root.rglob("*.h"))}
    private = re.findall(r"^static [^(=;]*?(\w+)\(", "".join(texts.values()), re.M)
    public = {f.name for unit in units for f in unit.functions if f.file.endswith(".c")}
    public -= set(private)
    for copy in range(size):
        for path, text in texts.items():
            renamed = public if path.name == "read_handle.c" else public - {"handle__packet"}
            names = {name: f"{name}_{copy}" for name in renamed}
            text = re.sub(r"\w+", lambda word, names=names: names.get(word[0], word[0]), text)
            text = text.replace("last_check", f"{path.stem}_last_check")
            made = folder / f"copy{copy}" / path.relative_to(root)
            made.parent.mkdir(parents=True, exist_ok=True)
            made.write_text(FILE_VARIABLE.sub("", text) if path in sources else text, "latin-1")

    def for_each(form):
        return "\n".join(form.format(copy) for copy in range(size))

    (folder / "copy0/src/switchboard.c").write_text(
        SWITCHBOARD.substitute(
            size=size,
            declarations=for_each(
                "int handle__packet_{0}(struct mosquitto *), main_{0}(int, char **);"
            ),
            handlers=for_each("    case {0}: return handle__packet_{0}(context);"),
            mains=for_each("    case {0}: return main_{0}(argc, argv);"),
        )
    )
    exported = re.findall(r"\w+", (root / "src/linker.syms").read_text())
    (folder / "exported").write_text("{" + "".join(f"{name}_*;" for name in exported) + "};")
    compiled = next(row for row in (build.folder / "plain.log").open() if " -c " in row)
    includes = " ".join(f"-I$(@D)/../{each}" for each in (".", "src", "lib", "include", "deps"))
    (folder / "Makefile").write_text(
        "server: $(patsubst %.c,%.o,$(sort $(wildcard copy*/*/*.c)))\n"
        "\t$(CC) -Wl,--allow-multiple-definition,--dynamic-list=exported $^ -o $@"
        " -ldl -lm -lssl -lcrypto\n"
        f"%.o: %.c\n\t$(CC) {includes} {' '.join(re.findall(r'-D[^ ]+', compiled))} -c $< -o $@\n"
    )
    roots = {
        role: [
            each
            for name in names
            for each in ([f"{name}_{copy}" for copy in range(size)] if name in public else [name])
        ]
        for role, names in ROOTS.items()
    }
    example = tomllib.loads(EXAMPLE.read_text())
    rest = {"[config]": example["config"]} | {
        f"[facilities.{name}]": {"config": example["facilities"][name]["config"]}
        for name in ("persistence", "tls", "peer")
    }
    description = describe("server -c {config}", roots | {"dispatch": ["handle__packet"]}, rest)
    (folder / "coach.toml").write_text(description)


#: For each unit of size.
OPTIONS, HANDLERS, FIELDS, STAGES = 150, 350, 150, 150
HANDLERS_IN_A_FILE, TESTS_IN_A_HANDLER = 25, 12

WIDE_HEADER = Template("""
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
struct settings { int $options; };
struct session { unsigned char data[256]; int size, opened, $fields; };
extern struct settings settings;
int take(struct session *s, int *value), stage0(struct session *s);
$prototypes
""")
WIDE_MAIN = Template("""
#include "server.h"
#include <arpa/inet.h>
#include <poll.h>
#include <unistd.h>
struct settings settings;
static int (*const commands[])(struct session *) = {$table};
static int at;

int take(struct session *s, int *value)
{
    *value = at < s->size ? s->data[at++] : 0;
    return at >= s->size;
}

static void read_config(const char *path)
{
    char name[80];
    int value;
    FILE *file = fopen(path, "r");
    while (file && fscanf(file, "%79s %d", name, &value) == 2) {
        $chain
            fprintf(stderr, "unknown option %s\\n", name);
    }
}

static int greet(struct session *s)
{
    take(s, &s->opened);
    return stage0(s);
}

static int dispatch(struct session *s)
{
    unsigned code = 0;
    at = 0;
    for (int i = 0; i < s->size; i++) code = code * 31 + s->data[i];
    if (!s->opened) return greet(s);
    switch (code % $handler_count) {
$cases
    }
    return commands[code % $handler_count / 2](s);
}

int main(int argc, char **argv)
{
    struct sockaddr_in address = {AF_INET, htons(atoi(argv[2])), {htonl(INADDR_LOOPBACK)}};
    struct pollfd waits[16] = {{socket(AF_INET, SOCK_STREAM, 0), POLLIN}};
    struct session *sessions[16];
    int count = 1;
    read_config(argv[1]);
    if (bind(waits[0].fd, (void *)&address, sizeof address) || listen(waits[0].fd, 16)) return 1;
    while (poll(waits, count, -1) >= 0) {
        for (int i = 1; i < count; i++) {
            struct session *s = sessions[i];
            if (!waits[i].revents) continue;
            if ((s->size = read(waits[i].fd, s->data, sizeof s->data)) > 0 && dispatch(s) >= 0) {
                send(waits[i].fd, "\\x20\\2\\0\\0", 4, MSG_NOSIGNAL);
            } else {
                close(waits[i].fd);
                waits[i].fd = -1;
            }
        }
        if (waits[0].revents) {
            if (count == 16) return 0;
            if (!(sessions[count] = calloc(1, sizeof **sessions))) return 1;
            waits[count++] = (struct pollfd){accept(waits[0].fd, NULL, NULL), POLLIN};
        }
    }
    return 0;
}
""")


def wide(folder, size):
    """One chain of options, one switch, one table of handlers and one chain of calls."""
    rng = Random(0)
    options, handlers, fields, stages = (
        range(size * each) for each in (OPTIONS, HANDLERS, FIELDS, STAGES)
    )

    def test():
        field, other, number = rng.choice(fields), rng.choice(fields), rng.randrange(2, 200)
        condition = rng.choice(
            (
                *(f"!take(s, &value) && value == {number}", f"value & {1 << number % 7}"),
                *(f"s->f{field} > {number % 4}", f"settings.o{rng.choice(options)} == {number}"),
                *(f'!strncmp((char *)s->data + 4, "w{field}", 4)', f"time(NULL) > s->f{field}"),
            )
        )
        action = rng.choice(
            (
                *(f"s->f{other} = value;", f"s->f{other}++;", f"s->f{other} = {number};"),
                *(f"s->f{other} = s->f{field};", f"return stage{rng.choice(stages)}(s);"),
            )
        )
        return f"    if ({condition})\n        {action}\n"

    def write(name, functions):
        (folder / name).write_text('#include "server.h"\n' + "".join(functions))

    def handler(number):
        tests = "".join(test() for _ in range(TESTS_IN_A_HANDLER))
        start = f"int handle{number}(struct session *s)\n{{\n    int value;\n    take(s, &value);\n"
        return f"{start}{tests}    return 0;\n}}\n"

    def stage(number):
        onward = f"stage{number + 1}(s)" if number + 1 in stages else "0"
        check = f"    if (s->f{rng.choice(fields)} == 77)\n        return -1;\n"
        return f"int stage{number}(struct session *s)\n{{\n{check}    return {onward};\n}}\n"

    for first in handlers[::HANDLERS_IN_A_FILE]:
        write(f"handlers{first}.c", map(handler, handlers[first : first + HANDLERS_IN_A_FILE]))
    write("stages.c", map(stage, stages))
    functions = [*(f"handle{n}" for n in handlers), *(f"stage{n}" for n in stages)]
    (folder / "server.h").write_text(
        WIDE_HEADER.substitute(
            options=", ".join(f"o{n}" for n in options),
            fields=", ".join(f"f{n}" for n in fields),
            prototypes="\n".join(f"int {name}(struct session *s);" for name in functions),
        )
    )
    option = 'if (!strcmp(name, "option{0}"))\n            settings.o{0} = value;\n        else'
    (folder / "main.c").write_text(
        WIDE_MAIN.substitute(
            chain=" ".join(map(option.format, options)),
            cases="\n".join(f"    case {n}: return handle{n}(s);" for n in handlers[::2]),
            table=", ".join(f"handle{n}" for n in handlers[1::2]),
            handler_count=len(handlers),
        )
    )
    (folder / "Makefile").write_text(
        "server: $(patsubst %.c,%.o,$(sort $(wildcard *.c)))\n\t$(CC) $^ -o $@\n"
    )
    roots = {"read": "take", "dispatch": "dispatch", "opening": "greet", "config": "read_config"}
    config = {"[config]": {"option": "{name} {value}", "template": "option0 1\n"}}
    (folder / "coach.toml").write_text(describe("server {config} {port}", roots, config))


SHAPES = {"copies": copies, "wide": wide}
