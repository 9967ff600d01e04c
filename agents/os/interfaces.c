/* Choosing the interfaces whose traffic adds up to the machine's.
 *
 * A packet is counted by every interface that it passes: a container's veth, a bridge, a VLAN, a bond and a card.
 * It passes just one of them on its way into or out of the machine, so the total is taken there, at the edge. On a
 * host the edge is its cards. A container has no cards, and the kernel does not say which of its interfaces leads
 * out, so each interface is given a role, and only those of the most likely role that is present are counted. */
#include "interfaces.h"

#include "mounts.h"

#include <fnmatch.h>
#include <stdio.h>

/* From the most likely to be the edge, to the least. */
enum role {
    EDGE,       /* a card, a container's eth0, or a macvlan on a card in another namespace */
    PEER,       /* any other link to another namespace */
    GUEST_PEER, /* such a link with a name like veth1f3a, which mostly leads to a guest */
    TAP,
    PORT,       /* a link that is a port of one of our bridges, as those to guests mostly are */
    GUEST_PORT, /* and that is named like one as well */
    TUNNEL,
    LOCAL_PAIR, /* both ends are here, so it never counts, and nor does what is stacked on it */
    STACKED,
    NEVER,
};

static const struct {
    enum interface_kind kind;
    const char *drivers;
} kinds[] = {
    {INTERFACE_HARDWARE, "can,ipoib,wlan,wwan"},
    {INTERFACE_PAIR, "netkit,veth,vxcan"},
    {INTERFACE_TUNNEL, "amt,bareudp,erspan,geneve,gre,gretap,gtp,ip6erspan,ip6gre,ip6gretap,ip6tnl,ipip,l2tpeth,ovpn,"
                       "ovpn-dco,ppp,sit,vti,vti6,vxlan,wireguard,xfrm"},
    {INTERFACE_STACKED, "batadv,bond,bridge,dsa,hsr,ipvlan,ipvtap,macsec,macvlan,macvtap,openvswitch,rmnet,team,"
                        "virt_wifi,vlan,vrf"},
    {INTERFACE_INTERNAL, "dummy,ifb,nlmon,vcan,vsockmon"},
};

enum interface_kind os_interface_kind(struct metric_span driver)
{
    char word[32];

    snprintf(word, sizeof(word), "%.*s", METRIC_SPAN_ARGS(driver));
    for (size_t i = 0; i < METRIC_COUNT(kinds); i++)
        if (os_has_option(kinds[i].drivers, word))
            return kinds[i].kind;
    return INTERFACE_UNKNOWN;
}

bool os_name_matches(const char *name, const char *patterns)
{
    struct metric_span rest = metric_span_of(patterns);
    char pattern[32];

    while (rest.length) {
        struct metric_span word = metric_span_word(&rest, " ");

        snprintf(pattern, sizeof(pattern), "%.*s", METRIC_SPAN_ARGS(word));
        if (fnmatch(pattern, name, 0) == 0)
            return true;
    }
    return false;
}

bool os_is_named_like_card(const char *name)
{
    return !strpbrk(name, ".:") && os_name_matches(name, "eth[0-9]* en[opsxX][0-9a-f]* net[0-9]* host0");
}

bool os_is_named_for_guest(const char *name)
{
    return os_name_matches(name, "veth* ve-* vb-* cali* lxc* eni* azv* gke* vif[0-9]*");
}

struct interface *os_interface_numbered(struct interfaces *interfaces, uint64_t index)
{
    for (size_t i = 0; index && i < interfaces->list.count; i++)
        if (interfaces->list.items[i].index == index)
            return &interfaces->list.items[i];
    return NULL;
}

static enum role role_of_hardware(const struct interface *interface)
{
    /* On Hyper-V and Azure, the synthetic card's counters include those of the accelerated one that it masters. */
    if (interface->master && interface->master->kind == INTERFACE_HARDWARE)
        return NEVER;
    /* Xen's links to its guests, and the channels of a modem, look like devices of their own. */
    if (os_name_matches(interface->name, "vif[0-9]*.[0-9]* qmimux[0-9]*"))
        return GUEST_PORT;
    return EDGE;
}

static enum role role_of_pair(const struct interface *interface)
{
    if (!interface->leads_outside)
        return LOCAL_PAIR;
    if (os_is_named_like_card(interface->name))
        return EDGE;
    if (os_is_named_for_guest(interface->name))
        return interface->master ? GUEST_PORT : GUEST_PEER;
    return interface->master ? PORT : PEER;
}

static enum role role_of(const struct interface *interface)
{
    switch (interface->kind) {
    case INTERFACE_HARDWARE:
        return role_of_hardware(interface);
    case INTERFACE_PAIR:
        return role_of_pair(interface);
    case INTERFACE_TAP:
        return interface->master && !os_is_named_like_card(interface->name) ? GUEST_PORT : TAP;
    case INTERFACE_TUNNEL:
        return interface->leads_outside ? EDGE : TUNNEL;
    case INTERFACE_STACKED:
        return interface->leads_outside ? EDGE : STACKED;
    default:
        return NEVER;
    }
}

bool os_interfaces_choose(struct interfaces *interfaces, struct metric_batch *batch)
{
    struct interface *list = interfaces->list.items;
    bool has_hardware = false;
    enum role best = NEVER;

    /* /proc/net shows the reader's own namespace, while /sys shows that of whoever mounted it. */
    if (os_of(batch)->live)
        os_interfaces_ask_kernel(interfaces);
    os_interfaces_read_sysfs(interfaces, batch);

    for (size_t i = 0; i < interfaces->list.count; i++) {
        enum role role = role_of(&list[i]);

        if (role < best)
            best = role;
        if (list[i].kind == INTERFACE_HARDWARE)
            has_hardware = true;
    }
    if (best == LOCAL_PAIR || best == NEVER)
        return has_hardware;
    for (size_t i = 0; i < interfaces->list.count; i++) {
        list[i].counted = role_of(&list[i]) == best;
        if (list[i].counted && best == STACKED) /* the later ones were made later, and may stand on this one */
            break;
    }
    return has_hardware;
}
