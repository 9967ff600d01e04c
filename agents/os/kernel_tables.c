/* Counting the entries of the kernel's tables: sockets by state in /proc/net, and file locks in /proc/locks. */
#include "os.h"
#include "tcp_diag.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum { TALLIES = 16, PAGE = 4096, LONGEST_SOCKET = 512 };

struct kernel_table {
    const char *path;
    void (*count)(struct metric_span line, uint64_t *tallies);
    bool has_sockets;
    bool (*ask)(uint64_t *ipv4, uint64_t *ipv6); /* a cheaper way, or NULL */
};

/* A table can be larger than any file that the host would read whole, so it goes by pieces. The kernel fills a page
 * with whole entries at each read, so a read with room for another is the last. Asking once more would make it walk
 * all the sockets' buckets again. */
static int count_lines(int fd, const struct kernel_table *table, bool live, uint64_t *tallies)
{
    char piece[4 * PAGE];
    size_t held = 0;

    for (;;) {
        size_t room = sizeof(piece) - held;
        ssize_t got = read(fd, piece + held, room);
        if (got < 0)
            return -errno;
        bool page_had_room = room >= PAGE && got < PAGE - LONGEST_SOCKET;
        bool last = got == 0 || (live && table->has_sockets && page_had_room);
        const char *end = piece + held + got;
        const char *newline = memrchr(piece, '\n', end - piece);
        struct metric_span line;
        const char *end_of_lines = last || !newline ? end : newline + 1;
        struct metric_span text = {piece, end_of_lines - piece};

        held = end - piece - text.length;
        while (metric_span_line(&text, &line))
            table->count(line, tallies);
        if (last)
            return 0;
        memmove(piece, end - held, held);
    }
}

/* Leaves the tallies unknown if it fails. */
static int count_file(const struct os *os, const struct kernel_table *table, const char *suffix, uint64_t *tallies)
{
    char *path = metric_format("%s%s%s", os->root, table->path, suffix);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    int rc = fd < 0 ? -errno : 0;

    memset(tallies, 0, TALLIES * sizeof(*tallies));
    if (fd >= 0) {
        rc = count_lines(fd, table, os->live, tallies);
        close(fd);
    }
    if (rc < 0)
        os_set_unknown(tallies, TALLIES);
    free(path);
    return rc;
}

/* Rows of IPv6 have their fields after TALLIES, and their file has a 6 after its name. */
static void read_table(struct metric_batch *batch)
{
    const struct kernel_table *table = metric_batch_source(batch)->data;
    const struct os *os = os_of(batch);
    uint64_t tallies[2 * TALLIES] = {0};
    bool wants_plain = false;
    bool wants_ipv6 = false;

    METRICD_EACH_SLOT (slot, batch) {
        if (slot->def->from.field < TALLIES)
            wants_plain = true;
        else
            wants_ipv6 = true;
    }
    bool answered = os->live && table->ask && table->ask(tallies, tallies + TALLIES);
    if (!answered) {
        int plain_rc = wants_plain ? count_file(os, table, "", tallies) : -ENOENT;
        int ipv6_rc = wants_ipv6 ? count_file(os, table, "6", tallies + TALLIES) : -ENOENT;

        if (plain_rc < 0 && ipv6_rc < 0) {
            os_fail(batch, wants_plain ? plain_rc : ipv6_rc, table->path);
            return;
        }
    }
    metric_batch_fields(batch, NULL, tallies, METRIC_COUNT(tallies));
}

static struct metric_span word_at(struct metric_span line, int index)
{
    while (index-- > 0)
        metric_span_word(&line, " \n");
    return metric_span_word(&line, " \n");
}

/* The kernel's numbers for the states of a socket. */
enum {
    ANY,
    ESTABLISHED,
    SYN_SENT,
    SYN_RECV,
    FIN_WAIT1,
    FIN_WAIT2,
    TIME_WAIT,
    CLOSE,
    CLOSE_WAIT,
    LAST_ACK,
    LISTEN,
    CLOSING
};

static void count_internet(struct metric_span line, uint64_t *tallies)
{
    struct metric_span word = word_at(line, 3);
    unsigned long state = word.length == 2 ? strtoul((char[]){word.start[0], word.start[1], 0}, NULL, 16) : 0;

    if (state > ANY && state < TALLIES) {
        tallies[state]++;
        tallies[ANY]++;
    }
}

enum { DATAGRAMS, STREAMS, CONNECTED_STREAMS, LISTENING_STREAMS };

static void count_unix(struct metric_span line, uint64_t *tallies)
{
    struct metric_span type = word_at(line, 4);

    if (metric_span_is(type, "0002")) /* SOCK_DGRAM */
        tallies[DATAGRAMS]++;
    if (!metric_span_is(type, "0001")) /* SOCK_STREAM */
        return;
    tallies[STREAMS]++;
    if (metric_span_is(word_at(line, 5), "03")) /* its state is SS_CONNECTED */
        tallies[CONNECTED_STREAMS]++;
    if (metric_span_is(word_at(line, 3), "00010000")) /* its flags are __SO_ACCEPTCON */
        tallies[LISTENING_STREAMS]++;
}

enum { ALL_LOCKS, READ_LOCKS, WRITE_LOCKS, POSIX = 0, FLOCK = 3, LEASE = 6 };

/* A lock that is only waited for has "->" before its kind. */
static void count_lock(struct metric_span line, uint64_t *tallies)
{
    struct metric_span kind = word_at(line, 1);
    struct metric_span access = word_at(line, 3);

    if (metric_span_is(kind, "FLOCK"))
        tallies += FLOCK;
    else if (metric_span_is(kind, "LEASE") || metric_span_is(kind, "DELEG"))
        tallies += LEASE;
    else if (!metric_span_is(kind, "POSIX") && !metric_span_is(kind, "OFDLCK"))
        return;
    tallies[ALL_LOCKS]++;
    if (metric_span_is(access, "READ"))
        tallies[READ_LOCKS]++;
    else if (metric_span_is(access, "WRITE"))
        tallies[WRITE_LOCKS]++;
}

// clang-format off
#define TABLE(name, ...) \
    static const struct metric_source name = {.read = read_table, .flags = METRIC_OWN_THREAD, .data = &(const struct kernel_table){__VA_ARGS__}}

TABLE(tcp, "/proc/net/tcp", count_internet, true, os_tcp_diag);
TABLE(udp, "/proc/net/udp", count_internet, true);
TABLE(raw, "/proc/net/raw", count_internet, true);
TABLE(local, "/proc/net/unix", count_unix, true);
TABLE(locks, "/proc/locks", count_lock);

#define ROW(name, units, source, tally, help) {name, METRIC_U32, METRIC_INSTANT, units, help, {&source, .field = tally}, .flags = METRIC_COSTLY}
#define BOTH(protocol, leaf, tally, help) \
    ROW("network." #protocol "conn." leaf, "count", protocol, tally, "IPv4 " help), ROW("network." #protocol "conn6." leaf, "count", protocol, TALLIES + tally, "IPv6 " help)
#define LOCKS(leaf, kind, what) \
    ROW("vfs.locks." leaf ".count", "none", locks, kind + ALL_LOCKS, what " held"), \
    ROW("vfs.locks." leaf ".read", "none", locks, kind + READ_LOCKS, what " held for reading"), \
    ROW("vfs.locks." leaf ".write", "none", locks, kind + WRITE_LOCKS, what " held for writing")

static const struct metric_def rows[] = {
    BOTH(tcp, "established", ESTABLISHED, "TCP connections that are established"),
    BOTH(tcp, "syn_sent", SYN_SENT, "TCP connections that await an answer to our SYN"),
    BOTH(tcp, "syn_recv", SYN_RECV, "TCP connections that await the end of a peer's handshake"),
    BOTH(tcp, "fin_wait1", FIN_WAIT1, "TCP connections closed here, and not yet acknowledged"),
    BOTH(tcp, "fin_wait2", FIN_WAIT2, "TCP connections closed here, and not yet by the peer"),
    BOTH(tcp, "time_wait", TIME_WAIT, "TCP connections that are closed, and wait out stray segments"),
    BOTH(tcp, "close", CLOSE, "TCP sockets that are closed"),
    BOTH(tcp, "close_wait", CLOSE_WAIT, "TCP connections closed by the peer, and not yet by the program here"),
    BOTH(tcp, "last_ack", LAST_ACK, "TCP connections that await the last acknowledgement"),
    BOTH(tcp, "listen", LISTEN, "TCP sockets that listen"),
    BOTH(tcp, "closing", CLOSING, "TCP connections that both ends closed at once"),
    BOTH(udp, "established", ESTABLISHED, "UDP sockets connected to a peer"),
    BOTH(udp, "listen", CLOSE, "UDP sockets that take datagrams from anyone"),
    BOTH(raw, "count", ANY, "raw sockets"),
    ROW("network.unix.datagram.count", "count", local, DATAGRAMS, "Unix datagram sockets"),
    ROW("network.unix.stream.count", "count", local, STREAMS, "Unix stream sockets"),
    ROW("network.unix.stream.established", "count", local, CONNECTED_STREAMS, "Unix stream sockets that are connected"),
    ROW("network.unix.stream.listen", "count", local, LISTENING_STREAMS, "Unix stream sockets that listen"),
    LOCKS("posix", POSIX, "Locks of fcntl"),
    LOCKS("flock", FLOCK, "Locks of flock"),
    LOCKS("lease", LEASE, "Leases and delegations"),
};
// clang-format on

OS_TABLE(kernel_tables, rows);
