/* pmchart's command line. */
#ifndef PMCHART_OPTIONS_H
#define PMCHART_OPTIONS_H

#include "output.h"

struct options {
    struct cli_texts views;
    const char *title, *pivot, *baseline;
    bool list, check, interesting, compare, per_unit;
    enum style style;
    long top;
    struct output output; /* AS_ANY is the terminal */
    enum ranking ranking;
};

/* Exits after --help, --version or misuse. */
const struct options *options_parse(struct cli *cli, int argc, char **argv);

#endif
