/* Errors: a code for the program, and a sentence for the person.
 *
 * A call that can fail returns 0 or a negative code, and fills the caller's struct metric_error. The failing call
 * says what happened, callers prefix what only they know, and only the top prints. */
#ifndef METRIC_ERROR_H
#define METRIC_ERROR_H

#define METRIC_PRINTF(format_at, arguments_at) __attribute__((format(printf, format_at, arguments_at)))

/* Codes besides negative errno values. The numbers are PCP's, because scripts read them from pmprobe. */
#define METRIC_ERRORS(X)                                                                                               \
    X(METRIC_EABSENT, -12350, "Not supported by this kernel or application")                                           \
    X(METRIC_ETIMEOUT, -12353, "Timeout waiting for a response")                                                       \
    X(METRIC_ENAME, -12357, "Unknown metric name")                                                                     \
    X(METRIC_EINSTANCE, -12360, "Unknown instance")                                                                    \
    X(METRIC_EPROTOCOL, -12366, "Protocol error")                                                                      \
    X(METRIC_EEND, -12370, "End of the samples")                                                                       \
    X(METRIC_EAGENT, -12386, "The agent is not running")                                                               \
    X(METRIC_EDENIED, -12387, "No permission")                                                                         \
    X(METRIC_EAGAIN, -12389, "Not ready, try again")                                                                   \
    X(METRIC_ELEAF, -12394, "Not a leaf of the namespace")

enum metric_code {
#define METRIC_CODE(name, number, text) name = (number),
    METRIC_ERRORS(METRIC_CODE)
#undef METRIC_CODE
};

struct metric_error {
    int code;
    char text[508]; /* may hold bytes from outside: print it through metric_buffer_add_visible */
};

/* The general meaning of a code, as a static string. */
const char *metric_strerror(int code);

/* Each of these fills `err` and returns its negative code. With -EINVAL, metric_fail also gives the code point of the
 * first character beyond ASCII between the message's double quotes. */
int metric_fail(struct metric_error *err, int code, const char *format, ...) METRIC_PRINTF(3, 4);
/* Takes the code from errno, and appends ": " and its meaning. */
int metric_fail_errno(struct metric_error *err, const char *format, ...) METRIC_PRINTF(2, 3);
/* Puts the text and ": " before the message that `err` already holds. */
int metric_wrap(struct metric_error *err, const char *format, ...) METRIC_PRINTF(2, 3);

#endif
