/* The settings and addresses of network interfaces: /sys/class/net, /proc/net/if_inet6 and SIOCGIFCONF. */
#include "os.h"

#include <arpa/inet.h>
#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { SPARE_ADDRESSES = 16 }; /* for those that are added between two questions */

static const struct metric_indom addresses = {"interface_address", "Network interfaces and their aliases",
                                              "{\"device_type\":\"interface\"}", "interface"};

static uint64_t is_running(struct metric_batch *batch, const char *folder)
{
    struct metric_span state;

    if (!os_read_text(batch, &state, "%s/operstate", folder))
        return METRIC_UNKNOWN;
    return metric_span_is(state, "up") || metric_span_is(state, "unknown"); /* as the kernel sets IFF_RUNNING */
}

static uint64_t duplex_of(struct metric_batch *batch, const char *folder)
{
    struct metric_span mode;

    if (!os_read_text(batch, &mode, "%s/duplex", folder))
        return METRIC_UNKNOWN;
    if (metric_span_is(mode, "full"))
        return 2;
    return metric_span_is(mode, "half") ? 1 : METRIC_UNKNOWN;
}

static void put_speed(struct metric_batch *batch, struct metric_member *member, const char *folder)
{
    struct metric_slot *slot = metricd_slot(batch, "speed");
    uint64_t megabits = slot ? os_read_number(batch, "%s/speed", folder) : 0;

    if (megabits > 0 && megabits < INT32_MAX)
        metric_slot_u64(slot, member, megabits * 125000);
}

static uint64_t is_up(struct metric_batch *batch, const char *folder)
{
    uint64_t flags = os_read_number(batch, "%s/flags", folder);

    return flags == METRIC_UNKNOWN ? METRIC_UNKNOWN : (flags & IFF_UP) != 0;
}

static bool is_wireless(struct metric_batch *batch, const char *folder)
{
    return os_exists(batch, "%s/wireless", folder) || os_exists(batch, "%s/phy80211", folder);
}

static void put_link(struct metric_batch *batch, const char *name, const char *folder)
{
    struct metric_member *member = metric_batch_member(batch, &os_interfaces, metric_span_of(name));
    struct metric_slot *up = metricd_slot(batch, "up");
    struct metric_slot *running = metricd_slot(batch, "running");
    struct metric_slot *duplex = metricd_slot(batch, "duplex");
    struct metric_slot *virtual = metricd_slot(batch, "virtual");
    struct metric_slot *wireless = metricd_slot(batch, "wireless");

    os_put_files(batch, &os_interfaces, member, folder);
    put_speed(batch, member, folder);
    if (up)
        os_put(up, member, is_up(batch, folder));
    if (running)
        os_put(running, member, is_running(batch, folder));
    if (duplex)
        os_put(duplex, member, duplex_of(batch, folder));
    if (virtual)
        metric_slot_u64(virtual, member, os_exists(batch, "/sys/devices/virtual/net/%s", name));
    if (wireless)
        metric_slot_u64(wireless, member, is_wireless(batch, folder));
}

static const char *scope_name(unsigned long scope)
{
    switch (scope) {
    case 0x00:
        return "Global";
    case 0x10:
        return "Host";
    case 0x20:
        return "Link";
    case 0x40:
        return "Site";
    default:
        return "Other";
    }
}

static bool parse_ipv6(struct metric_span hex, struct in6_addr *address)
{
    if (hex.length != 32 || strspn(hex.start, "0123456789abcdef") != 32)
        return false;
    for (size_t i = 0; i < 16; i++)
        address->s6_addr[i] = strtoul((char[]){hex.start[2 * i], hex.start[2 * i + 1], 0}, NULL, 16);
    return true;
}

/* A line has the address, interface index, prefix length, scope, flags and name. Of an interface's several addresses,
 * the last is served, as PCP does. */
static void put_ipv6(struct metric_batch *batch, struct metric_span text)
{
    enum { ADDRESS, INDEX, PREFIX_LENGTH, SCOPE, FLAGS, NAME, COLUMNS };
    struct metric_span line, words[COLUMNS];
    struct in6_addr address;
    char bare[INET6_ADDRSTRLEN], whole[INET6_ADDRSTRLEN + 24];

    while (metric_span_line(&text, &line)) {
        for (size_t i = 0; i < METRIC_COUNT(words); i++)
            words[i] = metric_span_word(&line, " ");
        if (words[NAME].length == 0 || !parse_ipv6(words[ADDRESS], &address))
            continue;
        unsigned long scope = strtoul(words[SCOPE].start, NULL, 16);
        struct metric_member *member = metric_batch_member(batch, &addresses, words[NAME]);
        snprintf(whole, sizeof(whole), "%s/%lu", inet_ntop(AF_INET6, &address, bare, sizeof(bare)),
                 strtoul(words[PREFIX_LENGTH].start, NULL, 16));
        metric_slot_string(metricd_slot(batch, "ipv6"), member, metric_span_of(whole));
        metric_slot_string(metricd_slot(batch, "scope"), member, metric_span_of(scope_name(scope)));
    }
}

/* getifaddrs would have the kernel describe every interface in full first, at many times the cost. */
static void put_ipv4(struct metric_batch *batch, struct metric_slot *slot)
{
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    struct ifconf list = {0};
    char text[INET_ADDRSTRLEN];

    if (fd < 0)
        return;
    if (ioctl(fd, SIOCGIFCONF, &list) == 0) { /* with no buffer, it tells the size */
        list.ifc_len += SPARE_ADDRESSES * (int)sizeof(struct ifreq);
        list.ifc_buf = metric_alloc(list.ifc_len, 1);
    }
    size_t count = list.ifc_buf && ioctl(fd, SIOCGIFCONF, &list) == 0 ? list.ifc_len / sizeof(struct ifreq) : 0;
    /* Backwards, so that an interface's primary address, which comes first, is the one that stays. */
    while (count--) {
        const struct ifreq *item = &list.ifc_req[count];

        inet_ntop(AF_INET, &((const struct sockaddr_in *)&item->ifr_addr)->sin_addr, text, sizeof(text));
        metric_slot_string(slot, metric_batch_member(batch, &addresses, metric_span_of(item->ifr_name)),
                           metric_span_of(text));
    }
    free(list.ifc_buf);
    close(fd);
}

static void read_links(struct metric_batch *batch)
{
    struct os_listing listing = os_list(batch, "/sys/class/net");
    struct metric_slot *ipv4 = metricd_slot(batch, "ipv4");
    struct metric_span text;
    char folder[300];

    for (int i = 0; i < listing.count; i++) {
        const char *name = listing.entries[i]->d_name;

        if (listing.entries[i]->d_type == DT_REG) /* bonding_masters */
            continue;
        snprintf(folder, sizeof(folder), "/sys/class/net/%s", name);
        if (metric_batch_wants(batch, &os_interfaces))
            put_link(batch, name, folder);
        if (metric_batch_wants(batch, &addresses))
            os_put_files(batch, &addresses, metric_batch_member(batch, &addresses, metric_span_of(name)), folder);
    }
    os_listing_free(&listing);
    if ((metricd_slot(batch, "ipv6") || metricd_slot(batch, "scope")) &&
        os_read_text(batch, &text, "/proc/net/if_inet6"))
        put_ipv6(batch, text);
    if (ipv4 && os_of(batch)->live)
        put_ipv4(batch, ipv4);
}

/* Speeds and addresses wait for the lock that any change to the network holds. */
static const struct metric_source links = {.read = read_links, .flags = METRIC_OWN_THREAD};

// clang-format off
#define LINK(leaf, type, semantics, units, help, ...) \
    {"network.interface." leaf, METRIC_##type, METRIC_##semantics, units, help, {&links, __VA_ARGS__}, &os_interfaces}
#define ADDRESS(leaf, help, ...) {"network.interface." leaf, METRIC_STRING, METRIC_DISCRETE, "none", help, {&links, __VA_ARGS__}, &addresses}

static const struct metric_def rows[] = {
    LINK("mtu", U32, INSTANT, "byte", "Largest packet that can be sent", .data = "mtu"),
    LINK("speed", FLOAT, DISCRETE, "Mbyte / sec", "Speed of the link", "speed", .units = "byte / sec"),
    LINK("baudrate", U64, DISCRETE, "byte / sec", "Speed of the link", "speed"),
    LINK("duplex", U32, DISCRETE, "none", "1 for half duplex, 2 for full", "duplex"),
    LINK("up", U32, INSTANT, "none", "1 if the interface is switched on, else 0", "up"),
    LINK("running", U32, INSTANT, "none", "1 if the link works, else 0", "running"),
    LINK("type", U32, DISCRETE, "none", "ARP hardware type: 1 for Ethernet, 772 for loopback", .data = "type"),
    LINK("virtual", U32, DISCRETE, "none", "1 if no device is behind the interface, else 0", "virtual"),
    LINK("wireless", U32, DISCRETE, "none", "1 if the interface is wireless, else 0", "wireless"),
    ADDRESS("hw_addr", "Hardware address", .data = "address"),
    ADDRESS("inet_addr", "Primary IPv4 address", "ipv4"),
    ADDRESS("ipv6_addr", "IPv6 address and prefix length; the last that the kernel lists", "ipv6"),
    ADDRESS("ipv6_scope", "Scope of ipv6_addr: Global, Site, Link or Host", "scope"),
};
// clang-format on

OS_TABLE(link, rows);
