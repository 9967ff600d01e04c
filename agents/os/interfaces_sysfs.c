/* Telling what interfaces are without a kernel to ask. A captured tree may have all of /sys/class/net, a few of its
 * files or none, so each kind of evidence is tried in turn, from the surest down to the interface's name. */
#include "interfaces.h"

#include <net/if_arp.h>
#include <stdlib.h>

#define NET "/sys/class/net/"

/* What an interface's folder shows. */
struct evidence {
    bool has_folder, has_device, is_virtual, is_master, has_lower, is_tun;
    uint64_t type; /* ARPHRD_..., or METRIC_UNKNOWN */
    enum interface_kind declared;
};

/* The names that the kernel and the usual tools give. The first match decides. */
static const struct {
    enum interface_kind kind;
    const char *patterns;
} usual_names[] = {
    {INTERFACE_INTERNAL, "lo dummy* ifb* nlmon* kube-ipvs* nodelocaldns"},
    {INTERFACE_STACKED, "*.[0-9]* *:* bond* team* br[0-9-]* bridge* virbr* vmbr* xenbr* lx[cd]br* incusbr* docker* "
                        "podman* cni* ovs-* vlan* macvlan* macvtap* ipvl* mv-* macsec* vrf*"},
    {INTERFACE_TUNNEL, "tun* wg* vxlan* geneve* genev_sys* gre* erspan* sit[0-9]* ipip* ip6tnl* ip6gre* ip_vti* "
                       "ip6_vti* vti* xfrm* ppp* tailscale* zt* cilium_*"},
    {INTERFACE_TAP, "tap* vnet[0-9]*"},
};

static uint64_t number_or_zero(struct metric_batch *batch, const char *name, const char *file)
{
    uint64_t number = os_read_number(batch, NET "%s/%s", name, file);

    return number == METRIC_UNKNOWN ? 0 : number;
}

static enum interface_kind declared_kind(struct metric_batch *batch, const char *name)
{
    struct metric_span text, line;

    if (!os_read_text(batch, &text, NET "%s/uevent", name))
        return INTERFACE_UNKNOWN;
    while (metric_span_line(&text, &line))
        if (metric_span_skip(&line, "DEVTYPE="))
            return os_interface_kind(line);
    return INTERFACE_UNKNOWN;
}

/* /sys/class/net/NAME is a link into the tree of devices, under "virtual" unless there is hardware. */
static void read_place(struct evidence *evidence, struct metric_batch *batch, const char *name)
{
    char *place = os_read_link(batch, NET "%s", name);

    evidence->is_virtual = os_exists(batch, "/sys/devices/virtual/net/%s", name);
    if (place && strstr(place, "/virtual/net/"))
        evidence->is_virtual = true;
    else if (place && strstr(place, "/devices/"))
        evidence->has_device = true;
    free(place);
}

static struct evidence read_evidence(struct interface *interface, struct metric_batch *batch)
{
    const char *name = interface->name;
    struct os_listing files = os_list(batch, NET "%s", name);
    struct evidence evidence = {.has_folder = files.count > 0};

    for (int i = 0; i < files.count; i++) {
        const char *file = files.entries[i]->d_name;

        if (strcmp(file, "device") == 0)
            evidence.has_device = true;
        else if (strcmp(file, "bonding") == 0 || strcmp(file, "bridge") == 0 || strcmp(file, "brif") == 0)
            evidence.is_master = true;
        else if (strncmp(file, "lower_", strlen("lower_")) == 0)
            evidence.has_lower = true;
        else if (strcmp(file, "tun_flags") == 0)
            evidence.is_tun = true;
    }
    os_listing_free(&files);
    read_place(&evidence, batch, name);
    if (os_exists(batch, "/proc/net/bonding/%s", name))
        evidence.is_master = true;
    if (os_exists(batch, "/proc/net/vlan/%s", name))
        evidence.has_lower = true;
    evidence.type = os_read_number(batch, NET "%s/type", name);
    evidence.declared = declared_kind(batch, name);
    interface->index = number_or_zero(batch, name, "ifindex");
    interface->link = number_or_zero(batch, name, "iflink");
    return evidence;
}

static struct interface *master_of(struct interfaces *interfaces, const char *name, struct metric_batch *batch)
{
    char *path = os_read_link(batch, NET "%s/master", name);
    struct interface *master = NULL;

    for (size_t i = 0; path && i < interfaces->list.count; i++)
        if (strcmp(interfaces->list.items[i].name, basename(path)) == 0)
            master = &interfaces->list.items[i];
    free(path);
    return master;
}

static bool is_tunnel_type(uint64_t type)
{
    enum { IP6GRE = 823 }; /* which the C library's header lacks */

    return type == ARPHRD_TUNNEL || type == ARPHRD_TUNNEL6 || type == ARPHRD_SIT || type == ARPHRD_IPGRE ||
           type == IP6GRE || type == ARPHRD_PPP || type == ARPHRD_NONE;
}

static enum interface_kind kind_by_files(const struct evidence *evidence)
{
    if (evidence->type == ARPHRD_LOOPBACK || evidence->type == ARPHRD_IEEE80211_RADIOTAP)
        return INTERFACE_INTERNAL;
    if (evidence->declared != INTERFACE_UNKNOWN)
        return evidence->declared;
    if (evidence->has_device)
        return INTERFACE_HARDWARE;
    if (evidence->is_master || evidence->has_lower)
        return INTERFACE_STACKED;
    if (is_tunnel_type(evidence->type))
        return INTERFACE_TUNNEL;
    if (evidence->is_tun)
        return evidence->type == ARPHRD_ETHER ? INTERFACE_TAP : INTERFACE_TUNNEL;
    return INTERFACE_UNKNOWN;
}

static enum interface_kind kind_by_name(const char *name)
{
    for (size_t i = 0; i < METRIC_COUNT(usual_names); i++)
        if (os_name_matches(name, usual_names[i].patterns))
            return usual_names[i].kind;
    return os_is_named_for_guest(name) ? INTERFACE_PAIR : INTERFACE_UNKNOWN;
}

static bool has_link(const struct interface *interface)
{
    return interface->index && interface->link && interface->link != interface->index;
}

/* Each namespace numbers its own interfaces, so a link's number can match one of ours by chance. */
static bool is_local_pair(struct interfaces *interfaces, const struct interface *interface)
{
    const struct interface *peer = os_interface_numbered(interfaces, interface->link);

    return has_link(interface) && peer && peer->link == interface->index;
}

/* For an interface whose files and name tell nothing certain. `shows_devices` is whether any has a device. */
static enum interface_kind guess_kind(struct interfaces *interfaces, const struct interface *interface,
                                      const struct evidence *evidence, bool shows_devices)
{
    if (os_is_named_like_card(interface->name))
        return evidence->is_virtual || has_link(interface) ? INTERFACE_PAIR : INTERFACE_HARDWARE;
    if (has_link(interface) && !is_local_pair(interfaces, interface) &&
        os_interface_numbered(interfaces, interface->link))
        return INTERFACE_STACKED;
    if (has_link(interface))
        return INTERFACE_PAIR;
    if (evidence->is_virtual || (evidence->has_folder && shows_devices))
        return INTERFACE_TAP;
    return INTERFACE_HARDWARE;
}

static void describe(struct interfaces *interfaces, struct interface *interface, const struct evidence *evidence,
                     bool shows_devices)
{
    interface->kind = kind_by_files(evidence);
    if (interface->kind == INTERFACE_UNKNOWN)
        interface->kind = kind_by_name(interface->name);
    if (interface->kind == INTERFACE_UNKNOWN)
        interface->kind = guess_kind(interfaces, interface, evidence, shows_devices);

    if (interface->kind == INTERFACE_PAIR)
        interface->leads_outside = !is_local_pair(interfaces, interface);
    else if (interface->kind == INTERFACE_STACKED) /* such as a VLAN that was handed to a container as its eth0 */
        interface->leads_outside =
            has_link(interface) && !evidence->has_lower && os_is_named_like_card(interface->name);
}

void os_interfaces_read_sysfs(struct interfaces *interfaces, struct metric_batch *batch)
{
    struct interface *list = interfaces->list.items;
    struct evidence *evidence = metric_alloc(interfaces->list.count + 1, sizeof(*evidence));
    bool shows_devices = false;

    for (size_t i = 0; i < interfaces->list.count; i++) {
        if (list[i].kind != INTERFACE_UNKNOWN)
            continue;
        evidence[i] = read_evidence(&list[i], batch);
        if (evidence[i].has_device)
            shows_devices = true;
        list[i].master = master_of(interfaces, list[i].name, batch);
    }
    for (size_t i = 0; i < interfaces->list.count; i++)
        if (list[i].master)
            evidence[list[i].master - list].is_master = true;
    for (size_t i = 0; i < interfaces->list.count; i++)
        if (list[i].kind == INTERFACE_UNKNOWN)
            describe(interfaces, &list[i], &evidence[i], shows_devices);
    free(evidence);
}
