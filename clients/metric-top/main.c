/* metric top: the machine and its busiest processes, live or at any moment of a recording. */
#include "cli.h"
#include "screen.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

static struct choices choices;
static bool batch;
static long lines = 30;

static int take_order(struct cli *cli, const char *text, struct metric_error *err)
{
    static const char *const names[] = {[BY_CPU] = "cpu", [BY_MEMORY] = "memory", [BY_IO] = "io"};

    (void)cli;
    for (choices.order = 0; choices.order < METRIC_COUNT(names); choices.order++)
        if (strcmp(text, names[choices.order]) == 0)
            return 0;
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
};

struct top {
    struct cli *cli;
    struct metric_context *context;
    const struct metric_about *about;
    struct metric_sample *sample; /* the one shown */
    int64_t time;                 /* in an archive, that of the one to show */
    bool paused, quit;
    int prompt; /* the key that is being answered, or 0 */
    char answer[sizeof choices.filter];
    struct metric_error complaint;
};

static struct page make_page(const struct top *top, const struct metric_sample *sample, size_t height)
{
    char mode[128];

    snprintf(mode, sizeof mode, "%s %s%s", top->about->live ? "every" : "recorded; step",
             metric_interval_format(top->cli->window.interval).text, top->paused ? "  paused" : "");
    return page_make(sample, top->about->hostname, mode, &choices, height);
}

static int print_round(void *top, const struct metric_round *round, struct metric_error *err)
{
    struct page page = make_page(top, round->readings->sample, (size_t)lines);

    (void)err;
    for (size_t i = 0; i < page.lines.count; i++)
        printf("%s%s\n", i == 0 && round->number ? "\n" : "", page.lines.items[i].text);
    page_free(&page);
    return 0;
}

static void draw(const struct top *top)
{
    struct page page = top->sample ? make_page(top, top->sample, screen_height()) : (struct page){0};
    struct metric_buffer footer = {0};

    if (top->prompt)
        metric_buffer_add_text(&footer,
                               top->prompt == 'g' ? "Go to (03:15, Mar 4 13:00, +10m, -1h): " : "Only those with: ");
    if (top->prompt || top->complaint.code)
        metric_buffer_add_visible(&footer, top->prompt ? top->answer : top->complaint.text);
    else
        metric_buffer_printf(&footer, "q quit  c/m/i sort  Tab cgroups  / filter  %s",
                             top->about->live ? "Space pause" : "Left/Right PgUp/PgDn  g go  +/- step");
    screen_draw(&page, footer.bytes);
    metric_buffer_free(&footer);
    page_free(&page);
}

static void go_to(struct top *top, const char *text)
{
    int64_t offset;

    if (text[0] != '+' && text[0] != '-')
        metric_time_parse(text + (text[0] == '@'), top->time, &top->time, &top->complaint);
    else if (metric_interval_parse(text + 1, &offset, &top->complaint) == 0)
        top->time += text[0] == '+' ? offset : -offset;
}

static void take_answer_key(struct top *top, int key)
{
    size_t length = strlen(top->answer);

    if (key == '\n' && top->prompt == 'g' && length)
        go_to(top, top->answer);
    else if (key == '\n' && top->prompt == '/')
        memcpy(choices.filter, top->answer, sizeof choices.filter);
    else if (key == ERASE && length)
        top->answer[length - 1] = '\0';
    else if (key >= ' ' && key <= UINT8_MAX && length + 1 < sizeof top->answer)
        top->answer[length] = (char)key;
    if (key == '\n' || key == '\033') {
        top->prompt = 0;
        memset(top->answer, 0, sizeof top->answer);
    }
}

static void take_time_key(struct top *top, int key)
{
    int64_t *step = &top->cli->window.interval;

    if (key == LEFT || key == RIGHT || key == ' ')
        top->time += key == LEFT ? -*step : *step;
    else if (key == PAGE_UP || key == PAGE_DOWN)
        top->time += (key == PAGE_UP ? -10 : 10) * *step;
    else if (key == HOME || key == END)
        top->time = key == HOME ? top->about->first : top->about->last;
    else if (key == '+' && *step < top->about->last - top->about->first)
        *step *= 2;
    else if (key == '-' && *step >= 2 * METRIC_MILLISECOND)
        *step /= 2;
    else if (key == 'g')
        top->prompt = key;
}

static void take_key(struct top *top, int key)
{
    top->complaint.code = 0;
    if (key == QUIT || (key == 'q' && !top->prompt))
        top->quit = true;
    else if (top->prompt)
        take_answer_key(top, key);
    else if (key == 'c' || key == 'm' || key == 'i')
        choices.order = key == 'c' ? BY_CPU : key == 'm' ? BY_MEMORY : BY_IO;
    else if (key == '\t')
        choices.only_cgroups = !choices.only_cgroups;
    else if (key == '/')
        top->prompt = key;
    else if (!top->about->live)
        take_time_key(top, key);
    else if (key == ' ')
        top->paused = !top->paused;
}

static void show(struct top *top, const struct metric_round *round)
{
    metric_sample_unref(top->sample);
    top->sample = metric_sample_ref(round->readings->sample);
}

static int watch_live(struct top *top, int keys, struct metric_error *err)
{
    struct metric_sampler *sampler = NULL;
    const struct metric_round *round;
    int rc = metric_sampler_open(&sampler, &top->context, 1, &page_query, &top->cli->window, METRIC_UTILISATION, err);

    while ((rc == 0 || rc == METRIC_EAGAIN) && !top->quit) {
        draw(top);
        rc = metric_sampler_next(sampler, keys, &round, err);
        if (rc == 0 && !top->paused)
            show(top, round);
        for (int key; !top->quit && (key = screen_key()) != NO_KEY;)
            take_key(top, key);
    }
    metric_sampler_close(sampler);
    return rc == METRIC_EAGAIN || rc == METRIC_EEND ? 0 : rc;
}

/* Rates are those of the step that ends at the chosen time. */
static int seek(struct top *top, struct metric_error *err)
{
    int64_t first = top->about->first, last = top->about->last, step = top->cli->window.interval;
    struct metric_sampler *sampler = NULL;
    const struct metric_round *round;

    step = last > first && last - first < step ? last - first : step;
    top->time = top->time < first + step ? first + step : top->time;
    top->time = top->time > last ? last : top->time;
    /* An archive may begin a moment before its first values, and the first step must not. */
    struct metric_window window = top->time - step <= first ? (struct metric_window){.interval = step, .samples = 2}
                                                            : (struct metric_window){top->time - step, top->time, step};
    int rc = metric_sampler_open(&sampler, &top->context, 1, &page_query, &window, METRIC_UTILISATION, err);
    while (rc == 0 && (rc = metric_sampler_next(sampler, -1, &round, err)) == 0)
        show(top, round);
    metric_sampler_close(sampler);
    top->time = top->sample ? top->sample->time : top->time;
    return rc == METRIC_EEND ? 0 : rc;
}

static int browse_archive(struct top *top, int keys, struct metric_error *err)
{
    int64_t shown_time = -1, shown_step = 0;

    for (top->time = top->cli->window.start; !top->quit;) {
        if ((top->time != shown_time || top->cli->window.interval != shown_step) && seek(top, err) < 0)
            return err->code;
        shown_time = top->time;
        shown_step = top->cli->window.interval;
        draw(top);
        poll(&(struct pollfd){keys, POLLIN}, 1, -1);
        for (int key; !top->quit && (key = screen_key()) != NO_KEY;)
            take_key(top, key);
    }
    return 0;
}

static int run(struct cli *cli, struct metric_error *err)
{
    if (cli_open(cli, err) < 0)
        return err->code;

    struct top top = {cli, cli->contexts.items[0], metric_context_about(cli->contexts.items[0])};
    if (!top.about->live && !cli->interval_given)
        cli->window.interval = 60 * METRIC_SECOND; /* how often processes are recorded by default */
    if (batch || !isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
        return cli_watch(cli, &page_query, METRIC_UTILISATION | METRIC_PRIMED, print_round, &top, err);

    int rc = screen_open(err);
    if (rc >= 0)
        rc = top.about->live || cli->follow || cli->paced ? watch_live(&top, rc, err) : browse_archive(&top, rc, err);
    screen_close();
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
