/* The figures of one pmstat row, and the metrics behind them. */
#ifndef PMSTAT_FIGURES_H
#define PMSTAT_FIGURES_H

#include <metric/query.h>

/* They have the names of vmstat's columns: swap in use, free memory, buffers, cache, pages and blocks in and out,
 * interrupts, context switches, and the processor's user, system, idle, waiting and stolen time. */
enum pmstat_figure { LOAD, SWPD, FREE, BUFF, CACHE, PI, PO, BI, BO, IN, CS, US, SY, ID, WA, ST, FIGURES };

/* To be sampled with rates. */
extern const struct metric_query figures_query;

/* Memory is in KiB, rates are per second, and the processor's shares are percentages. NaN is unknown. Unless
 * `extended`, waiting is counted as idle and stolen time as system. */
void figures_take(const struct metric_sample *sample, bool extended, double figures[FIGURES]);

#endif
