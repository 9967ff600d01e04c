/* pmchart's command line. */
#ifndef PMCHART_OPTIONS_H
#define PMCHART_OPTIONS_H

#include "output.h"

struct chart_options {
    struct cli_texts views;
    const char *title, *pivot, *baseline;
    bool list, check, interesting, compare, per_unit;
    enum style style;
    long top;
    struct chart_output output; /* AS_ANY is the terminal */
    enum ranking ranking;
    bool has_archives; /* and then no hosts */
};

/* Exits after --help, --version or misuse. */
const struct chart_options *options_parse(struct cli *cli, int argc, char **argv);

#endif
