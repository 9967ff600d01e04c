/* System V message queues, semaphores and shared memory: /proc/sysvipc, and their limits in /proc/sys/kernel. */
#include "accounts.h"
#include "repeats.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/shm.h>

enum { MAX_COLUMNS = 24, ID_COLUMN = 1 };

static const struct metric_indom queues = {"message_queue", "System V message queues, by id"};
static const struct metric_indom sets = {"semaphore_set", "System V semaphore sets, by id"};
static const struct metric_indom segments = {"shm_segment", "System V shared memory segments, by id"};

/* from.field: how a row shows its column, which from.data names. */
enum { AS_IS, AS_KEY, AS_PERMISSIONS, AS_USER, AS_STATUS, SUM, COUNT };

static size_t split(struct metric_span line, struct metric_span *words)
{
    size_t count = 0;

    while (count < MAX_COLUMNS && os_next_word(&line, " ", &words[count]))
        count++;
    return count;
}

static void put_cell(struct metric_batch *batch, struct metric_slot *slot, struct metric_member *member,
                     struct metric_span word)
{
    unsigned long mode = strtoul(word.start, NULL, 8);
    int64_t number;
    char text[32];

    if (!metric_span_i64(word, &number))
        return;
    switch (slot->def->from.field) {
    case AS_KEY:
        snprintf(text, sizeof(text), "0x%08x", (uint32_t)number);
        break;
    case AS_USER:
        metric_slot_string(slot, member,
                           metric_span_of(os_account_name(metric_batch_state(batch), batch, number, false)));
        return;
    case AS_STATUS:
        snprintf(text, sizeof(text), "%s%s", mode & SHM_DEST ? "dest " : "", mode & SHM_LOCKED ? "locked" : "");
        break;
    default: /* permissions are octal digits that read as decimal ones */
        metric_slot_i64(slot, member, slot->def->from.field == AS_PERMISSIONS ? number % 1000 : number);
        return;
    }
    metric_slot_string(slot, member, metric_span_trim(metric_span_of(text)));
}

static void put_column(struct metric_batch *batch, struct metric_slot *slot, struct metric_span lines, size_t column)
{
    struct metric_span line, words[MAX_COLUMNS];
    struct os_seen seen = {batch};
    uint64_t total = 0;
    uint64_t number;

    while (metric_span_line(&lines, &line)) {
        size_t count = split(line, words);

        if (count <= column || count <= ID_COLUMN || !os_is_first(&seen, words[ID_COLUMN], line))
            continue;
        if (slot->def->indom)
            put_cell(batch, slot, metric_batch_member(batch, slot->def->indom, words[ID_COLUMN]), words[column]);
        else if (slot->def->from.field == COUNT)
            total++;
        else if (metric_span_u64(words[column], &number))
            total += number;
    }
    os_seen_clear(&seen);
    if (!slot->def->indom)
        metric_slot_u64(slot, NULL, total);
}

static void parse(struct metric_span text, struct metric_batch *batch)
{
    struct metric_span heading, names[MAX_COLUMNS];
    size_t count = metric_span_line(&text, &heading) ? split(heading, names) : 0;

    METRICD_EACH_SLOT (slot, batch)
        for (size_t column = 0; column < count; column++)
            if (metric_span_is(names[column], slot->def->from.data))
                put_column(batch, slot, text, column);
}

static const struct metric_source msg = {"/proc/sysvipc/msg", parse, .state_size = sizeof(struct os_accounts)};
static const struct metric_source sem = {"/proc/sysvipc/sem", parse, .state_size = sizeof(struct os_accounts)};
static const struct metric_source shm = {"/proc/sysvipc/shm", parse, .state_size = sizeof(struct os_accounts)};

/* The limits that are built into the kernel, which no file shows. */
static void read_constants(struct metric_batch *batch)
{
    struct msginfo m;
    struct seminfo s;
    struct shminfo h;

    if (!os_of(batch)->live || msgctl(0, IPC_INFO, (struct msqid_ds *)&m) < 0 || semctl(0, 0, IPC_INFO, &s) < 0 ||
        shmctl(0, IPC_INFO, (struct shmid_ds *)&h) < 0)
        return;
    const struct {
        const char *key;
        uint64_t value;
    } all[] = {{"msgpool", m.msgpool}, {"msgmap", m.msgmap}, {"msgssz", m.msgssz}, {"msgtql", m.msgtql},
               {"msgseg", m.msgseg},   {"semmap", s.semmap}, {"semmnu", s.semmnu}, {"semume", s.semume},
               {"semusz", s.semusz},   {"semvmx", s.semvmx}, {"semaem", s.semaem}, {"shmmin", h.shmmin},
               {"shmseg", h.shmseg}};
    for (size_t i = 0; i < METRIC_COUNT(all); i++)
        metric_slot_u64(metricd_slot(batch, all[i].key), NULL, all[i].value);
}

static const struct metric_source constants = {.read = read_constants};

// clang-format off
#define FIXED(name, units, key, help) {"ipc." name, METRIC_U32, METRIC_DISCRETE, units, help, {&constants, key}}
#define ROW(kind, indom, leaf, type, semantics, units, column, form, help) \
    {"ipc." #kind "." leaf, METRIC_##type, METRIC_##semantics, units, help, {&kind, .field = form, .data = column}, indom}
#define IDENTITY(kind, indom) \
    ROW(kind, indom, "key", STRING, DISCRETE, "none", "key", AS_KEY, "Key, in hexadecimal"), \
    ROW(kind, indom, "owner", STRING, DISCRETE, "none", "uid", AS_USER, "Owner"), \
    ROW(kind, indom, "perms", U32, INSTANT, "none", "perms", AS_PERMISSIONS, "Permissions, with the digits of chmod")
#define LIMIT(name, units, file, word, help) {"ipc." name, METRIC_U64, METRIC_DISCRETE, units, help, OS_FILE("/proc/sys/kernel/" file, word)}

static const struct metric_def rows[] = {
    IDENTITY(msg, &queues),
    ROW(msg, &queues, "msgsz", U64, DISCRETE, "byte", "cbytes", AS_IS, "Data in the queue"),
    ROW(msg, &queues, "messages", U64, INSTANT, "none", "qnum", AS_IS, "Messages in the queue"),
    ROW(msg, &queues, "last_send_pid", U32, INSTANT, "none", "lspid", AS_IS, "The process that last sent"),
    ROW(msg, &queues, "last_recv_pid", U32, INSTANT, "none", "lrpid", AS_IS, "The process that last received"),
    ROW(msg, NULL, "used_queues", U32, INSTANT, "none", "key", COUNT, "Message queues"),
    ROW(msg, NULL, "tot_msg", U64, INSTANT, "none", "qnum", SUM, "Messages in all queues"),
    ROW(msg, NULL, "tot_bytes", U64, INSTANT, "byte", "cbytes", SUM, "Data in all queues"),
    LIMIT("msg.max_msgsz", "none", "msgmax", 0, "The most bytes in a message"),
    LIMIT("msg.max_defmsgq", "none", "msgmnb", 0, "The most bytes in a new queue"),
    LIMIT("msg.max_msgqid", "none", "msgmni", 0, "The most queues"),

    IDENTITY(sem, &sets),
    ROW(sem, &sets, "nsems", U32, INSTANT, "none", "nsems", AS_IS, "Semaphores in the set"),
    ROW(sem, NULL, "used_sem", U32, INSTANT, "none", "key", COUNT, "Semaphore sets"),
    ROW(sem, NULL, "tot_sem", U64, INSTANT, "none", "nsems", SUM, "Semaphores in all sets"),
    LIMIT("sem.max_perid", "none", "sem", 0, "The most semaphores in a set"),
    LIMIT("sem.max_sem", "none", "sem", 1, "The most semaphores in all"),
    LIMIT("sem.max_ops", "none", "sem", 2, "The most operations in one call"),
    LIMIT("sem.max_semid", "none", "sem", 3, "The most semaphore sets"),

    IDENTITY(shm, &segments),
    ROW(shm, &segments, "segsz", U64, DISCRETE, "byte", "size", AS_IS, "Size of the segment"),
    ROW(shm, &segments, "nattch", U64, INSTANT, "none", "nattch", AS_IS, "Mappings of the segment"),
    ROW(shm, &segments, "creator_pid", U32, DISCRETE, "none", "cpid", AS_IS, "The process that made it"),
    ROW(shm, &segments, "last_access_pid", U32, INSTANT, "none", "lpid", AS_IS, "The process that last attached or detached"),
    ROW(shm, &segments, "status", STRING, INSTANT, "none", "perms", AS_STATUS, "dest if it goes with its last mapping; locked if it stays in RAM"),
    ROW(shm, NULL, "used_ids", U32, INSTANT, "none", "key", COUNT, "Shared memory segments"),
    ROW(shm, NULL, "tot", U64, INSTANT, "byte", "size", SUM, "Size of all segments"),
    ROW(shm, NULL, "rss", U64, INSTANT, "byte", "rss", SUM, "Shared memory in RAM"),
    ROW(shm, NULL, "swp", U64, INSTANT, "byte", "swap", SUM, "Shared memory in swap"),
    LIMIT("shm.max_segsz", "byte", "shmmax", 0, "The largest segment"),
    LIMIT("shm.max_seg", "none", "shmmni", 0, "The most segments"),
    LIMIT("shm.max_shmsys", "none", "shmall", 0, "The most pages in all segments"),

    FIXED("sem.max_semval", "none", "semvmx", "The highest value of a semaphore"),
    FIXED("sem.max_exit", "none", "semaem", "The largest adjustment that can be undone at exit"),
    FIXED("shm.min_segsz", "byte", "shmmin", "The smallest segment"),
    FIXED("msg.sz_pool", "Kbyte", "msgpool", "Size of the pool for messages; Linux ignores it"),
    FIXED("msg.mapent", "none", "msgmap", "The most entries in the message map; Linux ignores it"),
    FIXED("msg.max_msgseg", "none", "msgssz", "Size of a message segment; Linux ignores it"),
    FIXED("msg.num_smsghdr", "none", "msgtql", "The most messages in all queues; Linux ignores it"),
    FIXED("msg.max_seg", "none", "msgseg", "The most message segments; Linux ignores it"),
    FIXED("sem.max_semmap", "none", "semmap", "Entries in the semaphore map; Linux ignores it"),
    FIXED("sem.num_undo", "none", "semmnu", "The most undo structures; Linux ignores it"),
    FIXED("sem.max_undoent", "none", "semume", "The most undo entries of a process; Linux ignores it"),
    FIXED("sem.sz_semundo", "none", "semusz", "Size of an undo structure; Linux ignores it"),
    FIXED("shm.max_segproc", "none", "shmseg", "The most segments of a process; Linux ignores it"),
};
// clang-format on

OS_TABLE(ipc, rows);
