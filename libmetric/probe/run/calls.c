/* Pairing returns with their entries. A return probe that needs values from the entry has a second site there, its
 * opener, which pushes them on a list for its thread. The return takes the innermost call with the same opener and
 * the same stack pointer. Stacks grow downwards, so a call with a lower stack pointer than the present one is over,
 * and its return was missed. */
#include "script.h"

#include <assert.h>
#include <stdlib.h>

enum { MAX_THREADS = 32768, MAX_OPEN_CALLS = 16384, KEPT_THREADS = 256 };

struct open_call {
    const struct site *opener;
    uint64_t frame; /* 0 if it is unknown */
    struct saved_value *saved;
};

struct thread_calls {
    UT_hash_handle hh;
    pid_t tid;
    METRIC_VECTOR(struct open_call) calls;
};

static void saved_free(const struct site *opener, struct saved_value *saved)
{
    for (size_t i = 0; saved && i < opener->saves.count; i++)
        value_drop(&saved[i].value, opener->saves.items[i]->type);
    free(saved);
}

static struct open_call take_call(struct thread_calls *thread, size_t position)
{
    assert(position < thread->calls.count);

    struct open_call *calls = thread->calls.items;
    struct open_call call = calls[position];

    thread->calls.count--;
    memmove(calls + position, calls + position + 1, (thread->calls.count - position) * sizeof call);
    return call;
}

static void drop_call(struct thread_calls *thread, size_t position)
{
    struct open_call call = take_call(thread, position);

    saved_free(call.opener, call.saved);
}

static void thread_free(struct thread_calls *thread)
{
    while (thread->calls.count)
        drop_call(thread, thread->calls.count - 1);
    free(thread->calls.items);
    free(thread);
}

static void drop_thread(struct probe_script *script, struct thread_calls *thread)
{
    HASH_DEL(script->calls, thread);
    thread_free(thread);
}

static struct thread_calls *find_thread(const struct probe_script *script, pid_t tid)
{
    struct thread_calls *thread;

    HASH_FIND(hh, script->calls, &tid, sizeof tid, thread);
    return thread;
}

static struct thread_calls *add_thread(struct probe_script *script, pid_t tid)
{
    struct thread_calls *thread = metric_alloc(1, sizeof *thread);

    thread->tid = tid;
    HASH_ADD(hh, script->calls, tid, sizeof tid, thread);
    /* Threads that end within a call leave theirs behind. */
    if (HASH_COUNT(script->calls) > MAX_THREADS && script->calls != thread)
        drop_thread(script, script->calls);
    return thread;
}

/* Finds the innermost call of an opener in a frame. Calls in deeper frames are over, and their returns were missed. */
static ssize_t find_call(struct probe_script *script, struct thread_calls *thread, const struct site *opener,
                         uint64_t frame)
{
    for (size_t i = thread->calls.count; i-- > 0;) {
        const struct open_call *call = &thread->calls.items[i];

        if (call->opener == opener && call->frame == frame)
            return (ssize_t)i;
        if (frame && call->frame > frame)
            break;
        if (call->frame && call->frame < frame) {
            script->missed_returns++;
            drop_call(thread, i);
        }
    }
    return -1;
}

static void find_frame(struct machine *machine, void *frame)
{
    *(int64_t *)frame = evaluate_number(machine, machine->event->site->frame);
}

static uint64_t frame_of(struct probe_script *script, struct probe_event *event)
{
    int64_t frame = 0;

    if (event->site->frame)
        machine_run(&script->machine, event, find_frame, &frame);
    return (uint64_t)frame;
}

static void save_values(struct machine *machine, void *state)
{
    const struct nodes *saves = &machine->event->site->saves;
    struct saved_value *saved = state;

    for (size_t i = 0; i < saves->count; i++) {
        saved[i].value = evaluate(machine, saves->items[i]);
        saved[i].failed = machine->flow == FLOW_ERROR;
        machine->flow = FLOW_ON;
    }
}

void calls_enter(struct probe_script *script, struct probe_event *event)
{
    const struct site *opener = event->site;
    struct thread_calls *thread = find_thread(script, event->tid);
    struct open_call call = {opener, frame_of(script, event)};

    if (!thread)
        thread = add_thread(script, event->tid);

    /* Neither a frame nor a thread's syscall is in use twice at once. */
    ssize_t stale = call.frame || opener->kind == SITE_SYSCALL ? find_call(script, thread, opener, call.frame) : -1;
    if (stale >= 0) {
        if (call.frame)
            script->missed_returns++;
        drop_call(thread, (size_t)stale);
    }
    if (thread->calls.count == MAX_OPEN_CALLS) {
        script->missed_returns++;
        drop_call(thread, 0);
    }
    if (opener->saves.count) {
        call.saved = metric_alloc(opener->saves.count, sizeof *call.saved);
        machine_run(&script->machine, event, save_values, call.saved);
    }
    METRIC_PUSH(thread->calls, call);
}

bool calls_return(struct probe_script *script, struct probe_event *event)
{
    struct thread_calls *thread = find_thread(script, event->tid);
    ssize_t found = thread ? find_call(script, thread, event->site->opener, frame_of(script, event)) : -1;

    if (found < 0)
        return false;
    event->saved = take_call(thread, (size_t)found).saved;
    if (thread->calls.count == 0 && HASH_COUNT(script->calls) > KEPT_THREADS)
        drop_thread(script, thread);
    return true;
}

void calls_release(struct probe_event *event)
{
    saved_free(event->site->opener, event->saved);
    event->saved = NULL;
}

void calls_free(struct probe_script *script)
{
    struct thread_calls *thread = script->calls;

    HASH_CLEAR(hh, script->calls);
    for (struct thread_calls *next; thread; thread = next) {
        next = thread->hh.next;
        thread_free(thread);
    }
}
