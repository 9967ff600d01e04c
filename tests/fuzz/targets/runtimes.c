/* What runtimes tell runtime-vm. The first byte says which it is: J a JVM's hsperfdata, R the file of Ruby's probe,
 * M a line of a process's maps, or E an Erlang term. This process poses as the JVM and as Ruby. */
#include "agents.h"

#include "agents/runtime-vm/jvm/perfdata.h"

#include <fcntl.h>
#include <metric-private/procfs.h>
#include <sys/mman.h>
#include <term.h>
#include <unistd.h>

static void publish(const char *prefix, struct metric_span contents, const char *subtree)
{
    static struct metric_context *agent;

    if (!agent) {
        /* A JVM is known by having its file mapped. */
        int fd = open(fuzz_file("hsperfdata_mapped", metric_span_of("")), O_RDONLY | O_CLOEXEC);

        EXPECT(mmap(NULL, 1, PROT_READ, MAP_SHARED, fd, 0) != MAP_FAILED);
        close(fd);
        agent = start_agent("runtime-vm",
                            "jvm: {directory: ., containers: false}, ruby: {directory: ., containers: false}");
    }
    fuzz_file(metric_arena_format(&fuzz_arena, "%suser/%d", prefix, getpid()), contents);
    fetch_subtree(agent, subtree);
}

/* The agent's buffer has room to spare, so the parser is also given the input itself. */
static void try_perfdata(struct metric_span input)
{
    struct perfdata data = {0};
    struct metric_error err;

    fuzz_ok(perfdata_parse(&data, input, &err), &err);
    for (size_t i = 0; i < data.entries.count; i++) {
        const struct perfdata_entry *entry = &data.entries.items[i];

        EXPECT(entry->name.start + entry->name.length <= input.start + input.length);
        EXPECT(!entry->is_text || entry->text.start + entry->text.length <= input.start + input.length);
    }
    free(data.entries.items);
    publish("hsperfdata_", input, "jvm");
}

/* The file counts only if it has its process's start time. */
static void try_ruby(struct metric_span input)
{
    struct metric_buffer text = {0};
    struct procfs_stat stat;

    EXPECT(metricd_procfs_read(AT_FDCWD, "/proc/self/stat", true, 4096, &text) == 0);
    EXPECT(metricd_procfs_parse_stat((struct metric_span){text.bytes, text.length}, PROCFS_RSS, &stat));
    metric_buffer_clear(&text);
    metric_buffer_printf(&text, "start %llu\n", (unsigned long long)stat.fields[PROCFS_START_TIME]);
    metric_buffer_add(&text, input.start, input.length);
    publish("metricd-ruby-", (struct metric_span){text.bytes, text.length}, "ruby");
    metric_buffer_free(&text);
}

static void read_term(const struct erlang_term *term)
{
    fuzz_read(metric_arena_copy(&fuzz_arena, term_text(term).start, term_text(term).length));
    EXPECT(term_is_number(term) || term_natural(term) == 0);
    for (size_t i = 0; i < term_count(term); i++)
        read_term(term_item(term, i));
}

static void try_term(struct metric_span input)
{
    const struct erlang_term *term = term_decode(&input, &fuzz_arena);
    struct metric_buffer outline = {0};

    read_term(term);
    term_outline(term, &outline);
    metric_buffer_free(&outline);
}

static void try_mapping(struct metric_span input)
{
    const char *line = metric_arena_copy(&fuzz_arena, input.start, input.length);
    struct procfs_mapping mapping;

    if (metricd_procfs_parse_mapping(line, &mapping))
        EXPECT(mapping.path > line && mapping.path <= line + strlen(line));
}

void fuzz_one(struct metric_span input)
{
    uint8_t letter = fuzz_byte(&input);

    if (letter == 'J')
        try_perfdata(input);
    else if (letter == 'R')
        try_ruby(input);
    else if (letter == 'M')
        try_mapping(input);
    else
        try_term(input);
}
