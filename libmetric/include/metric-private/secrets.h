/* Keeping secrets out of what is recorded, pushed, or served to strangers.
 *
 * To mask a text is to put METRIC_MASK in place of what looks like a secret: the value of an option, a variable or a
 * header whose name speaks of a password, a token or a key, the password in a URL, and the like.
 * docs/secrets.md lists the forms. */
#ifndef METRIC_PRIVATE_SECRETS_H
#define METRIC_PRIVATE_SECRETS_H

#include <metric/model.h>

#define METRIC_MASK "***"

enum metric_text_kind {
    /* A message or a name. There `key=red` and `token: no such file` are harmless. */
    METRIC_TEXT_PROSE,
    /* A shell's command, or the result of metricd_join_arguments: a secret with spaces is in quotes. */
    METRIC_TEXT_COMMAND,
    /* Arguments joined by spaces alone, as ps shows them. A secret is taken to last until the next option or path. */
    METRIC_TEXT_UNQUOTED_COMMAND,
};

/* Appends the text with its secrets masked, and returns whether that changed it. The time is linear in its length. */
bool metricd_mask(struct metric_buffer *out, const char *text, enum metric_text_kind kind);

/* These two take arguments or variables with a NUL between each and the next, as in /proc/PID/cmdline. */

/* Appends as many arguments, in the same form, with their secrets masked. */
void metricd_mask_arguments(struct metric_buffer *out, struct metric_span arguments);
/* Appends them with spaces between. Nothing is masked, but a secret that holds spaces or quotes is put in double
 * quotes, so that metricd_mask can later tell where it ends. */
void metricd_join_arguments(struct metric_buffer *out, struct metric_span arguments);

/* To redact a sample is to mask its strings, messages, and instances' names and labels, and perhaps to do more. */
enum metric_redaction {
    METRIC_MASK_SECRETS,   /* for what is recorded or pushed */
    METRIC_HIDE_ARGUMENTS, /* for strangers: a command line is also cut down to its program */
};

/* Whether it has the flag METRIC_ARGUMENTS, or is a metric of PCP or of an earlier release that ought to. */
bool metricd_desc_has_arguments(const struct metric_desc *desc);
/* Appends the name of an instance of the domain `indom`, redacted, and returns whether that changed it. */
bool metricd_redact_name(struct metric_buffer *out, const char *indom, const char *name,
                         enum metric_redaction redaction);
/* A reference to the redacted list, which is `list` itself if nothing in it had to change. It has the same ids in the
 * same order, and names that differed still do. */
struct metric_instances *metricd_redact_instances(const char *indom, const struct metric_instances *list,
                                                  enum metric_redaction redaction);
/* Redacts a result in place, without writing to what it points to. `instances` is its list after
 * metricd_redact_instances, or NULL if it has none; no reference is taken or dropped. New values go into `arena`. */
void metricd_redact_result(struct metric_result *result, const struct metric_instances *instances,
                           enum metric_redaction redaction, struct metric_arena *arena);

/* Redacts a run of samples, and looks again only at what has changed since the last. Set the first; zero the rest. */
struct metric_redactor {
    enum metric_redaction redaction;
    struct metric_sample *raw, *redacted; /* the last sample */
};

/* Takes over the reference to the sample, and returns a redacted one with the same catalog. */
struct metric_sample *metricd_redact(struct metric_redactor *redactor, struct metric_sample *sample) METRIC_NEVER_NULL;
/* Releases what it remembers. It can be used again. */
void metricd_redactor_clear(struct metric_redactor *redactor);

#endif
