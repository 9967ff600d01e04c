/* Writes version 2 of PCP's format, so that both sides of a benchmark read the same values. It exits on failure. */
#ifndef TESTS_PCP_WRITER_H
#define TESTS_PCP_WRITER_H

#include <metric/model.h>

/* The samples share one catalog, and between them have every instance. */
void pcp_writer_open(const char *base, struct metric_sample *const *samples, size_t count, int64_t start);
void pcp_writer_add(const struct metric_sample *sample);
void pcp_writer_close(void);

#endif
