/* What every fuzz target has. libFuzzer or replay.c calls it; docs/development.md says how to add one. */
#ifndef FUZZ_H
#define FUZZ_H

#include <metric/context.h>
#include <stdlib.h>

/* Each target defines this. The input has no NUL after it, and a read past its end is caught. */
void fuzz_one(struct metric_span input);

/* A promise of the code under test, beyond those that the sanitizers check. */
#define EXPECT(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition))
_Noreturn void fuzz_fail(const char *file, int line, const char *condition);

/* Memory that lasts until the input is done. */
extern struct metric_arena fuzz_arena;

/* The input up to its first NUL, as a string. */
const char *fuzz_text(struct metric_span input);
/* Takes the first byte; 0 if there is none. */
uint8_t fuzz_byte(struct metric_span *input);
/* Takes all before the next "\n--8<--\n", by which one input holds several files. */
struct metric_span fuzz_part(struct metric_span *input);

/* The path of `name` in a folder that is removed at exit. */
const char *fuzz_path(const char *name);
/* Writes that file, with any folders that it needs, and returns its path. */
const char *fuzz_file(const char *name, struct metric_span bytes);
/* Removes that folder, with all in it. */
void fuzz_clear(const char *name);

/* Whether `rc` is a success. A failure must have filled `err` with the same code and a message. */
bool fuzz_ok(int rc, const struct metric_error *err);
/* Reads all of a string, unless it is NULL. */
void fuzz_read(const char *text);
/* These check all that <metric/model.h> promises to clients. */
void fuzz_check_catalog(const struct metric_catalog *catalog);
void fuzz_check_sample(const struct metric_sample *sample);

/* One of two short archives, whose metrics have every type and awkward values. It stays open. */
struct metric_context *fuzz_host(size_t index);

#endif
