/* Charts in the terminal, until the user quits. */
#ifndef PMCHART_BROWSE_H
#define PMCHART_BROWSE_H

#include "subject.h"

/* It begins with the times and the step of the subject's request. */
int browse(struct subject *subject, struct metric_error *err);

#endif
