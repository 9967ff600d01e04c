/* metricd: the command line. */
#include "daemon.h"
#include "log.h"

#include <errno.h>
#include <getopt.h>
#include <metric/metric.h>
#include <unistd.h>

static const char help[] =
    "Usage: metricd [-c FILE] [--check]\n"
    "Serves this machine's metrics. It stays in the foreground, logs to stderr, and reloads on SIGHUP.\n"
    "\n"
    "Options:\n"
    "  -c, --config FILE   the configuration; by default " DEFAULT_CONFIG ", or if that\n"
    "                      is missing, the os agent on the local socket and on port 44421 of loopback\n"
    "      --check         check the configuration and its agents, and exit\n"
    "  -V, --version       print the version\n"
    "  -?, --help          print this\n"
    "\n"
    "Examples:\n"
    "  metricd &  pmstat -t 1\n"
    "  metricd --check -c /etc/metricd/metricd.yaml && kill -HUP PID\n";

static int check_only(const char *path, const struct metric_settings *settings, struct metric_error *err)
{
    struct config_verdict verdict = check_settings(settings, true);

    *err = verdict.error;
    if (err->code == 0)
        printf("%s is good\n", path ? path : "the default configuration");
    return err->code;
}

static int run(const char *path, bool check, struct metric_error *err)
{
    struct metric_settings *settings;

    if (!path && access(DEFAULT_CONFIG, F_OK) == 0)
        path = DEFAULT_CONFIG;
    if (metricd_settings_open(&settings, path, err) < 0)
        return err->code;
    int rc = check ? check_only(path, settings, err) : daemon_run(path, settings, err);
    metricd_settings_unref(settings);
    return rc;
}

int main(int argc, char **argv)
{
    static const struct option options[] = {{"config", required_argument, NULL, 'c'},
                                            {"check", no_argument, NULL, 'C'},
                                            {"version", no_argument, NULL, 'V'},
                                            {"help", no_argument, NULL, 'H'},
                                            {0}};
    struct metric_error err = {0};
    const char *path = NULL;
    bool check = false;

    while (!err.code) {
        int letter = getopt_long(argc, argv, ":c:V", options, NULL);

        if (letter == -1)
            break;
        if (letter == 'c')
            path = optarg;
        else if (letter == 'C')
            check = true;
        else if (letter == 'V')
            return printf("metricd version %s\n", metric_version()) < 0;
        else if (letter == 'H' || optopt == '?')
            return fputs(help, stdout) < 0;
        else
            metric_fail(&err, -EINVAL, letter == ':' ? "%s needs a file" : "unknown option %s; see --help",
                        argv[optind - 1]);
    }
    if (!err.code && optind < argc)
        metric_fail(&err, -EINVAL, "unexpected argument \"%s\"; the configuration goes after -c", argv[optind]);
    if (!err.code && run(path, check, &err) == 0)
        return 0;
    log_line(err.text);
    return 1;
}
