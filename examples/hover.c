/* A simulator in C that attaches to Greenroom: keep a drone at the height 0.
 *
 *     cc -O2 -o hover examples/hover.c
 *     greenroom simulator --listen 127.0.0.1:7100 --launch ./hover
 *     greenroom train sim://127.0.0.1:7100 --target-return 80
 *
 * It connects to its argument, host:port, or else to $GREENROOM_ATTACH, which --launch sets. It picks the
 * host's few keys out with strstr, to stay short. Use a JSON library if you take `options`.
 */
#define _POSIX_C_SOURCE 200809L
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static int dial(char *address) {
    char *colon = strrchr(address, ':');
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM}, *found;
    if (!colon) return -1;
    *colon = '\0';
    if (getaddrinfo(address, colon + 1, &hints, &found)) return -1;
    int connection = -1;
    for (struct addrinfo *each = found; each && connection < 0; each = each->ai_next) {
        connection = socket(each->ai_family, each->ai_socktype, each->ai_protocol);
        if (connection >= 0 && connect(connection, each->ai_addr, each->ai_addrlen)) {
            close(connection);
            connection = -1;
        }
    }
    freeaddrinfo(found);
    return connection;
}

/* Reads the whole number after "key": in a line. Returns 0 if there is none, as for null. */
static int number(const char *line, const char *key, long *value) {
    const char *place = strstr(line, key);
    return place && sscanf(place + strlen(key), " : %ld", value) == 1;
}

int main(int argc, char **argv) {
    const char *address = argc > 1 ? argv[1] : getenv("GREENROOM_ATTACH");
    const char *token = getenv("GREENROOM_SIM_TOKEN");
    int connection = address ? dial(strdup(address)) : -1;
    if (connection < 0) {
        fprintf(stderr, "Cannot connect. Usage: %s HOST:PORT\n", argv[0]);
        return 1;
    }
    FILE *in = fdopen(connection, "r"), *out = fdopen(dup(connection), "w");
    fprintf(out,
            "{\"protocol\": 1, \"token\": \"%s\","
            " \"observation_space\": {\"type\": \"box\", \"shape\": [2]},"
            " \"action_space\": {\"type\": \"discrete\", \"n\": 2}}\n",
            token ? token : "");

    double height = 0, speed = 0;
    long steps = 0, value;
    char *line = NULL;
    size_t size = 0;
    /* One line out, flushed, and then one line in. */
    while (fflush(out) == 0 && getline(&line, &size, in) > 0) {
        if (strncmp(line, "{\"reset\"", 8) == 0) { /* It may come at any time. */
            if (number(line, "\"seed\"", &value)) srand((unsigned)value);
            height = (double)rand() / RAND_MAX - 0.5;
            speed = steps = 0;
            fprintf(out, "{\"obs\": [%g, %g]}\n", height, speed);
        } else if (strncmp(line, "{\"action\"", 9) == 0 && number(line, "\"action\"", &value)) {
            speed += value ? 0.02 : -0.02;
            height += speed;
            int crashed = height < -1 || height > 1;
            fprintf(out, "{\"obs\": [%g, %g], \"reward\": %g, \"terminated\": %s, \"truncated\": %s}\n", height,
                    speed, crashed ? 0 : 1 - height * height, crashed ? "true" : "false",
                    ++steps == 100 ? "true" : "false");
        } else if (strncmp(line, "{\"close\"", 8) == 0) {
            return 0;
        } else {
            fprintf(stderr, "The host says: %s", line);
            break;
        }
    }
    return 1;
}
