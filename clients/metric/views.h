/* The views that are part of `metric` itself. Each is a whole program. */
#ifndef METRIC_VIEWS_H
#define METRIC_VIEWS_H

int summary_main(int argc, char **argv);
int dmcache_main(int argc, char **argv);

#endif
