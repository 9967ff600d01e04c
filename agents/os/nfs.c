/* NFS and its remote procedure calls: /proc/net/rpc and /proc/fs/nfsd. */
#include "repeats.h"

#include <fcntl.h>
#include <stdlib.h>

enum { MAX_NUMBERS = 128 };

struct nfs_operations {
    struct metric_indom indom;
    const char *names; /* in the kernel's order, and PCP's spelling */
};

static const struct nfs_operations version2 = {
    {"nfs2_op", "Procedures of NFS version 2"},
    "null getattr setattr root lookup readlink read wrcache write create remove rename link symlink mkdir rmdir "
    "readdir statfs"};
static const struct nfs_operations version3 = {
    {"nfs3_op", "Procedures of NFS version 3"},
    "null getattr setattr lookup access readlink read write create mkdir symlink mknod remove rmdir rename link "
    "readdir readdir+ statfs fsinfo pathconf commit"};
static const struct nfs_operations client4 = {
    {"nfs4_client_op", "Requests that a client of NFS version 4 makes"},
    "null read write commit open open_conf open_noat open_dgrd close setattr fsinfo renew setclntid confirm lock lockt "
    "locku access getattr lookup lookup_root remove rename link symlink create pathconf statfs readlink readdir "
    "server_caps delegreturn getacl setacl fs_locations rel_lkowner secinfo fsid_present exchange_id create_ses "
    "destroy_ses sequence get_lease_t reclaim_comp layoutget getdevinfo layoutcommit layoutreturn secinfononam "
    "test_stateid free_stateid getdevlist bind_conn destroy_clid seek allocate deallocate layoutstats clone copy "
    "offload_cancel lookupp layouterror copy_notify getxattr setxattr listxattrs removexattr read_plus"};
static const struct nfs_operations server4 = {
    {"nfs4_server_op", "Operations that a server of NFS version 4 carries out"},
    "op0-unused op1-unused op2-future access close commit create delegpurge delegreturn getattr getfh link lock lockt "
    "locku lookup lookup_root nverify open openattr open_conf open_dgrd putfh putpubfh putrootfh read readdir readlink "
    "remove rename renew restorefh savefh secinfo setattr setcltid setcltidconf verify write rellockowner bc_ctl "
    "bind_conn exchange_id create_ses destroy_ses free_stateid getdirdeleg getdevinfo getdevlist layoutcommit "
    "layoutget layoutreturn secinfononam sequence set_ssv test_stateid want_deleg destroy_clid reclaim_comp allocate "
    "copy copy_notify deallocate io_advise layouterror layoutstats offload_cancel offload_status read_plus seek "
    "write_same clone getxattr setxattr listxattrs removexattr"};

/* A row's from.data. */
struct nfs_origin {
    const char *line;
    const struct nfs_operations *operations; /* if the line is their number, and then a count for each */
};

/* from.field, besides the index of a number on the line. */
enum { LAST = -1, ALL_BETWEEN = -2 };

static void put_operations(struct metric_batch *batch, struct metric_slot *slot, const uint64_t *counts, size_t count)
{
    const struct nfs_operations *operations = ((const struct nfs_origin *)slot->def->from.data)->operations;
    struct metric_span names = metric_span_of(operations->names);

    for (size_t i = 0; i < count; i++) {
        struct metric_span name = metric_span_word(&names, " ");
        struct metric_member *member;

        if (name.length)
            member = metric_batch_member(batch, &operations->indom, name);
        else /* it is newer than our list */
            member = os_member(batch, &operations->indom, "op%zu", i);
        metric_slot_u64(slot, member, counts[i]);
    }
}

static uint64_t sum(const uint64_t *numbers, size_t count)
{
    uint64_t total = 0;

    for (size_t i = 0; i < count; i++)
        total += numbers[i];
    return total;
}

static void parse(struct metric_span text, struct metric_batch *batch)
{
    uint64_t numbers[MAX_NUMBERS];
    struct metric_span line;

    METRICD_EACH_SLOT (slot, batch) {
        const struct nfs_origin *origin = slot->def->from.data;
        bool found = os_find(batch, NULL, text, origin->line, &line);
        size_t count = found ? metric_span_numbers(&line, numbers, MAX_NUMBERS) : 0;
        int field = slot->def->from.field;

        if (count == 0)
            continue;
        if (slot->def->indom)
            put_operations(batch, slot, numbers + 1, count - 1);
        else if (origin->operations)
            metric_slot_u64(slot, NULL, sum(numbers + 1, count - 1));
        else if (field == ALL_BETWEEN && count > 2)
            metric_slot_u64(slot, NULL, sum(numbers + 1, count - 2));
        else if (field == LAST)
            metric_slot_u64(slot, NULL, numbers[count - 1]);
        else if (field >= 0 && field < (int)count)
            metric_slot_u64(slot, NULL, numbers[field]);
    }
}

enum { POOLS, ARRIVED, ENQUEUED, WOKEN, TIMED_OUT, POOL_FIELDS };

static void parse_pools(struct metric_span text, struct metric_batch *batch)
{
    uint64_t fields[POOL_FIELDS], totals[POOL_FIELDS];
    struct os_seen seen = {batch, "/proc/fs/nfsd/pool_stats"};
    struct metric_span line;

    os_set_unknown(totals, POOL_FIELDS);
    while (metric_span_line(&text, &line)) {
        struct metric_span figures = line;
        struct metric_span pool = metric_span_word(&figures, " ");

        if (!os_is_first(&seen, pool, figures))
            continue;
        size_t count = metric_span_numbers(&line, fields, POOL_FIELDS);

        fields[POOLS] = 1;
        os_add_fields(totals, fields, count);
    }
    os_seen_clear(&seen);
    metric_batch_fields(batch, NULL, totals, POOL_FIELDS);
}

static const struct metric_source client = {"/proc/net/rpc/nfs", parse};
static const struct metric_source server = {"/proc/net/rpc/nfsd", parse};

/* Opened each time: an open file of this file system can hold the server's lock, and keeps it mounted. */
static void read_pools(struct metric_batch *batch)
{
    char *path = metric_format("%s/proc/fs/nfsd/pool_stats", os_of(batch)->root);
    struct metric_buffer file = {0};
    int rc = metricd_procfs_read(AT_FDCWD, path, false, 1 << 20, &file);

    if (rc < 0)
        os_fail(batch, rc, "/proc/fs/nfsd/pool_stats");
    else
        parse_pools((struct metric_span){file.bytes, file.length}, batch);
    metric_buffer_free(&file);
    free(path);
}

static const struct metric_source pools = {.read = read_pools};

// clang-format off
#define CALLS(name, source, line, operations, help) \
    {name ".calls", METRIC_U64, METRIC_COUNTER, "count", help, {&source, .data = &(const struct nfs_origin){line, &operations}}}, \
    {name ".reqs", METRIC_U64, METRIC_COUNTER, "count", help ", by kind", {&source, .data = &(const struct nfs_origin){line, &operations}}, &operations.indom}
#define NUMBER(name, semantics, units, source, line, index, help) \
    {name, METRIC_U64, METRIC_##semantics, units, help, {&source, .field = index, .data = &(const struct nfs_origin){line}}}
#define RPC(source, leaf, line, index, help) NUMBER("rpc." #source "." leaf, COUNTER, "count", source, line, index, help)
#define POOL(leaf, semantics, column, help) {"nfs.server.threads." leaf, METRIC_U64, METRIC_##semantics, "count", help, {&pools, .field = column}}

static const struct metric_def rows[] = {
    CALLS("nfs.client", client, "proc2", version2, "Requests made in NFS version 2"),
    CALLS("nfs3.client", client, "proc3", version3, "Requests made in NFS version 3"),
    CALLS("nfs4.client", client, "proc4", client4, "Requests made in NFS version 4"),
    CALLS("nfs.server", server, "proc2", version2, "Requests served in NFS version 2"),
    CALLS("nfs3.server", server, "proc3", version3, "Requests served in NFS version 3"),
    CALLS("nfs4.server", server, "proc4ops", server4, "Operations served in NFS version 4"),
    RPC(client, "netcnt", "net", 0, "Packets"),
    RPC(client, "netudpcnt", "net", 1, "Packets over UDP"),
    RPC(client, "nettcpcnt", "net", 2, "Packets over TCP"),
    RPC(client, "nettcpconn", "net", 3, "TCP connections"),
    RPC(client, "rpccnt", "rpc", 0, "Calls made"),
    RPC(client, "rpcretrans", "rpc", 1, "Calls sent again"),
    RPC(client, "rpcauthrefresh", "rpc", 2, "Refreshes of credentials"),
    RPC(server, "netcnt", "net", 0, "Packets"),
    RPC(server, "netudpcnt", "net", 1, "Packets over UDP"),
    RPC(server, "nettcpcnt", "net", 2, "Packets over TCP"),
    RPC(server, "nettcpconn", "net", 3, "TCP connections accepted"),
    RPC(server, "rpccnt", "rpc", 0, "Calls received"),
    RPC(server, "rpcerr", "rpc", 1, "Bad calls"),
    RPC(server, "rpcbadfmt", "rpc", 2, "Calls that were malformed"),
    RPC(server, "rpcbadauth", "rpc", 3, "Calls with bad credentials"),
    RPC(server, "rpcbadclnt", "rpc", 4, "Calls from unknown clients"),
    RPC(server, "rchits", "rc", 0, "Repeated calls answered from the reply cache"),
    RPC(server, "rcmisses", "rc", 1, "Calls not found in the reply cache"),
    RPC(server, "rcnocache", "rc", 2, "Calls that need no reply cache"),
    RPC(server, "fh_stale", "fh", 0, "Stale file handles"),
    RPC(server, "fh_lookup", "fh", 1, "Lookups of file handles; 0 on current kernels"),
    RPC(server, "fh_anon", "fh", 2, "Anonymous file handles; 0 on current kernels"),
    RPC(server, "fh_nocache_dir", "fh", 3, "Handles of uncached directories; 0 on current kernels"),
    RPC(server, "fh_nocache_nondir", "fh", 4, "Handles of other uncached files; 0 on current kernels"),
    RPC(server, "th_fullcnt", "th", 1, "Times that all threads were busy; 0 on current kernels"),
    RPC(server, "ra_size", "ra", 0, "Size of the read-ahead cache; 0 on current kernels"),
    RPC(server, "ra_hits", "ra", ALL_BETWEEN, "Hits in the read-ahead cache; 0 on current kernels"),
    RPC(server, "ra_misses", "ra", LAST, "Misses in the read-ahead cache; 0 on current kernels"),
    NUMBER("rpc.server.io_read", COUNTER, "byte", server, "io", 0, "Data that clients read"),
    NUMBER("rpc.server.io_write", COUNTER, "byte", server, "io", 1, "Data that clients wrote"),
    NUMBER("rpc.server.th_cnt", INSTANT, "count", server, "th", 0, "Threads of the server"),
    NUMBER("nfs.server.threads.total", INSTANT, "count", server, "th", 0, "Threads of the server"),
    POOL("pools", INSTANT, POOLS, "Pools of threads"),
    POOL("requests", COUNTER, ARRIVED, "Times that data arrived"),
    POOL("enqueued", COUNTER, ENQUEUED, "Times that work was queued for a thread"),
    POOL("processed", COUNTER, WOKEN, "Times that an idle thread was woken for work"),
    POOL("timedout", COUNTER, TIMED_OUT, "Times that a thread waited for work in vain"),
};
// clang-format on

OS_TABLE(nfs, rows);
