/* metric top: the machine and its busiest processes, live or at any moment of a recording.
 *
 * A page shows the rates of one step, and has the time at which that step ends. Pages always come from a sampler, so
 * those of a recording also have the processes that began or ended within the step. In batch mode and for samples that
 * come as time passes, one sampler gives all the pages. To browse a recording, each page has a sampler of its own. */
#include "cli.h"
#include "page.h"
#include "terminal.h"

#include <errno.h>
#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

enum { STEPS_IN_A_JUMP = 10 };

static struct page_choices choices;
static bool batch;
static long lines = 30;

static int take_order(struct cli *cli, const char *text, struct metric_error *err)
{
    static const char *const names[] = {[BY_CPU] = "cpu", [BY_MEMORY] = "memory", [BY_IO] = "io"};

    (void)cli;
    for (enum page_order order = 0; order < METRIC_COUNT(names); order++)
        if (strcmp(text, names[order]) == 0) {
            choices.order = order;
            return 0;
        }
    return metric_fail(err, -EINVAL, "\"%s\" is not one of cpu, memory and io", text);
}

// clang-format off
static const struct cli_option options[] = {
    {'o', "sort",    "BY", "cpu, memory or io", CLI_CALL, .call = take_order},
    {'G', "cgroups", NULL, "show cgroups only", CLI_FLAG, &choices.only_cgroups},
    {'b', "batch",   NULL, "print page after page, as it does when not on a terminal", CLI_FLAG, &batch},
    {'n', "lines",   "N",  "the lines of such a page (default 30)", CLI_NUMBER, &lines, 1, METRIC_MAX_INSTANCES},
    {0},
};
// clang-format on

static const struct cli_program program = {
    "metric-top",
    NULL,
    "Shows the machine and its busiest processes and cgroups. The bottom line names the keys.",
    "metric top                       this machine, now\n"
    "metric top -a FOLDER -O @03:00   three last night; the arrow keys step through time\n"
    "metric top -b -s 1 -o memory     one page, for a report\n",
    options,
    CLI_SOURCE | CLI_WINDOW | CLI_NO_ZONE_NOTE,
    2 * METRIC_SECOND,
    60 * METRIC_SECOND, /* how often processes are recorded by default */
};

enum prompt { NO_PROMPT, FOR_TIME, FOR_FILTER };

struct top {
    struct cli *cli;
    struct metric_context *context;
    const struct metric_about *about;
    struct metric_sample *sample;   /* the one shown, or NULL before the first */
    struct metric_sampler *sampler; /* unless a recording is being browsed */
    bool paused;

    /* For browsing. */
    int64_t time; /* of the page to show */
    int64_t shown_time, shown_step;

    enum prompt prompt;
    char answer[sizeof choices.filter];
    struct metric_error complaint; /* about the last answer, if its code is set */
};

static struct page make_page(const struct top *top, const struct metric_sample *sample, size_t height)
{
    char mode[128];

    snprintf(mode, sizeof mode, "%s %s%s", cli_has_history(top->cli) ? "recorded; step" : "every",
             metric_interval_format(top->cli->window.interval).text, top->paused ? "  paused" : "");
    return page_make(sample, top->about->hostname, mode, &choices, height);
}

/* Moves the start of a recording's window back by a step, so that its first page has the time that was asked for. A
 * page needs a whole step, so the earliest ends one step after the first values, which may come a moment after the
 * recording's own start. */
static void begin_a_step_earlier(struct metric_window *window, const struct metric_about *recording)
{
    if (window->start - window->interval > recording->first || window->start < recording->first) {
        window->start -= window->interval;
        return;
    }
    window->start = recording->first;
    window->flags |= METRIC_FROM_FIRST_VALUE;
}

/* Batch mode */

static int print_round(void *top, const struct metric_round *round, struct metric_error *err)
{
    struct page page = make_page(top, round->readings->sample, (size_t)lines);

    (void)err;
    if (round->number > 0)
        putchar('\n');
    for (size_t i = 0; i < page.lines.count; i++)
        puts(page.lines.items[i].text);
    page_free(&page);
    return 0;
}

/* Drawing */

static void draw_page(const struct top *top)
{
    static const enum terminal_emphasis emphasis[] = {
        [PLAIN] = TERMINAL_NORMAL,
        [TITLE] = TERMINAL_STRONG,
        [HEADING] = TERMINAL_INVERSE,
    };
    int above_footer = MAX(terminal_height() - 1, 1);
    struct page page = make_page(top, top->sample, (size_t)above_footer);

    for (size_t i = 0; i < page.lines.count; i++)
        terminal_draw_line((int)i, page.lines.items[i].text, emphasis[page.lines.items[i].style]);
    page_free(&page);
}

static void draw_footer(const struct top *top)
{
    static const char *const questions[] = {
        [FOR_TIME] = "Go to (03:15, Mar 4 13:00, +10m, -1h): ",
        [FOR_FILTER] = "Only those with: ",
    };
    const char *time_keys = top->sampler ? "Space pause" : "Left/Right PgUp/PgDn  g go  +/- step";
    struct metric_buffer footer = {0};

    if (top->prompt) {
        metric_buffer_add_text(&footer, questions[top->prompt]);
        metric_buffer_add_visible(&footer, top->answer);
    } else if (top->complaint.code) {
        metric_buffer_add_visible(&footer, top->complaint.text);
    } else {
        metric_buffer_printf(&footer, "q quit  c/m/i sort  Tab cgroups  / filter  %s", time_keys);
    }
    terminal_draw_line(terminal_height() - 1, footer.bytes, TERMINAL_INVERSE);
    metric_buffer_free(&footer);
}

static int draw(void *state, struct metric_error *err)
{
    const struct top *top = state;

    (void)err;
    if (top->sample)
        draw_page(top);
    draw_footer(top);
    return 0;
}

/* Keys */

static void go_to(struct top *top, const char *text)
{
    int64_t offset;

    if (text[0] == '+' || text[0] == '-') {
        if (metric_interval_parse(text + 1, &offset, &top->complaint) == 0)
            top->time += text[0] == '+' ? offset : -offset;
        return;
    }
    if (text[0] == '@')
        text++;
    metric_time_parse(text, top->time, &top->time, &top->complaint);
}

static void end_prompt(struct top *top)
{
    top->prompt = NO_PROMPT;
    memset(top->answer, 0, sizeof top->answer);
}

static void take_answer_key(struct top *top, int key)
{
    size_t length = strlen(top->answer);
    bool is_character = key >= ' ' && key <= UINT8_MAX;

    if (key == '\n') {
        if (top->prompt == FOR_FILTER)
            memcpy(choices.filter, top->answer, sizeof choices.filter);
        else if (length > 0)
            go_to(top, top->answer);
        end_prompt(top);
    } else if (key == '\033') {
        end_prompt(top);
    } else if (key == TERMINAL_ERASE && length > 0) {
        top->answer[length - 1] = '\0';
    } else if (is_character && length + 1 < sizeof top->answer) {
        top->answer[length] = (char)key;
    }
}

static void take_browsing_key(struct top *top, int key)
{
    int64_t *step = &top->cli->window.interval;

    if (key == TERMINAL_LEFT)
        top->time -= *step;
    else if (key == TERMINAL_RIGHT || key == ' ')
        top->time += *step;
    else if (key == TERMINAL_PAGE_UP)
        top->time -= STEPS_IN_A_JUMP * *step;
    else if (key == TERMINAL_PAGE_DOWN)
        top->time += STEPS_IN_A_JUMP * *step;
    else if (key == TERMINAL_HOME)
        top->time = top->about->first;
    else if (key == TERMINAL_END)
        top->time = top->about->last;
    else if (key == '+' && *step < top->about->last - top->about->first)
        *step *= 2;
    else if (key == '-' && *step >= 2 * METRIC_MILLISECOND)
        *step /= 2;
    else if (key == 'g')
        top->prompt = FOR_TIME;
}

static bool take_key(void *state, int key)
{
    struct top *top = state;

    top->complaint.code = 0;
    if (top->prompt)
        take_answer_key(top, key);
    else if (key == 'q')
        return false;
    else if (key == 'c')
        choices.order = BY_CPU;
    else if (key == 'm')
        choices.order = BY_MEMORY;
    else if (key == 'i')
        choices.order = BY_IO;
    else if (key == '\t')
        choices.only_cgroups = !choices.only_cgroups;
    else if (key == '/')
        top->prompt = FOR_FILTER;
    else if (!top->sampler)
        take_browsing_key(top, key);
    else if (key == ' ')
        top->paused = !top->paused;
    return true;
}

/* Samples that come as time passes */

static void show(struct top *top, const struct metric_round *round)
{
    metric_sample_unref(top->sample);
    top->sample = metric_sample_ref(round->readings->sample);
}

static int wait_for_sample(void *state, int keys, struct metric_error *err)
{
    struct top *top = state;
    const struct metric_round *round;
    int rc = metric_sampler_next(top->sampler, keys, &round, err);

    if (rc == 0 && !top->paused)
        show(top, round);
    return rc == METRIC_EAGAIN ? 0 : rc;
}

static int watch(struct top *top, struct metric_error *err)
{
    static const struct terminal_program watching = {draw, wait_for_sample, take_key, "--batch"};
    unsigned flags = METRIC_UTILISATION;

    /* A recording's first sample lies a step before the time asked for. The present is worth showing at once. */
    if (cli_has_history(top->cli))
        flags |= METRIC_PRIMED;
    terminal_block_signals(true); /* agents in this process may start threads */

    int rc = metric_sampler_open(&top->sampler, &top->context, 1, &page_query, &top->cli->window, flags, err);
    if (rc == 0)
        rc = terminal_run(&watching, top, err);
    metric_sampler_close(top->sampler);
    return rc;
}

/* Browsing a recording */

/* Reads the step that ends at the chosen time, or the nearest one that the recording has. */
static int seek(struct top *top, struct metric_error *err)
{
    int64_t length = top->about->last - top->about->first;
    struct metric_window window = {.interval = top->cli->window.interval, .samples = 2};
    struct metric_sampler *sampler = NULL;

    if (length > 0)
        window.interval = MIN(window.interval, length);
    window.start = MIN(MAX(top->time, top->about->first), top->about->last);
    begin_a_step_earlier(&window, top->about);

    int rc = metric_sampler_open(&sampler, &top->context, 1, &page_query, &window, METRIC_UTILISATION, err);
    while (rc == 0) {
        const struct metric_round *round;

        rc = metric_sampler_next(sampler, -1, &round, err);
        if (rc == 0)
            show(top, round);
    }
    metric_sampler_close(sampler);
    if (top->sample)
        top->time = top->sample->time;
    return rc == METRIC_EEND ? 0 : rc;
}

static int seek_and_draw(void *state, struct metric_error *err)
{
    struct top *top = state;
    bool has_moved = top->time != top->shown_time || top->cli->window.interval != top->shown_step;

    if (has_moved && seek(top, err) < 0)
        return err->code;
    top->shown_time = top->time;
    top->shown_step = top->cli->window.interval;
    return draw(top, err);
}

static int browse(struct top *top, struct metric_error *err)
{
    static const struct terminal_program browsing = {seek_and_draw, NULL, take_key, "--batch"};

    return terminal_run(&browsing, top, err);
}

static int run(struct cli *cli, struct metric_error *err)
{
    if (cli_open(cli, err) < 0)
        return err->code;

    struct metric_context *context = cli->contexts.items[0];
    struct top top = {
        .cli = cli, .context = context, .about = metric_context_about(context), .time = cli->window.start};
    bool has_chosen_start = cli->window_options.origin || cli->window_options.start;

    if (cli_has_history(cli) && has_chosen_start && cli->window.replay != METRIC_REPLAY_RECORDS)
        begin_a_step_earlier(&cli->window, top.about);
    if (batch || !isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
        return cli_watch(cli, &page_query, METRIC_UTILISATION | METRIC_PRIMED, print_round, &top, err);

    int rc = cli_waits_for_samples(cli) ? watch(&top, err) : browse(&top, err);
    metric_sample_unref(top.sample);
    return rc;
}

int main(int argc, char **argv)
{
    struct cli cli;
    struct metric_error err;

    cli_parse(&cli, &program, argc, argv);
    return cli_finish(&cli, run(&cli, &err), &err);
}
