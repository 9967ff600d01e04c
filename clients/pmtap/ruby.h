/* What the Ruby taps need outside pmtap: a folder for expressions and the probe's files, and an environment. */
#ifndef PMTAP_RUBY_H
#define PMTAP_RUBY_H

#include "pmtap.h"

struct scratch {
    char *path; /* NULL if the taps need none */
    int lock;
};

int scratch_open(struct scratch *scratch, const struct request *request, struct metric_error *err);
void scratch_close(struct scratch *scratch);

/* Has every Ruby that this process goes on to start load the probe. */
void ruby_set_environment(const struct request *request, const char *scratch);

#endif
