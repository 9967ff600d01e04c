/* The vocabulary of secrets: which names announce one, which values are none, and which programs take one after a
 * single letter. secret_search.c has the grammar. */
#ifndef MODEL_SECRET_WORDS_H
#define MODEL_SECRET_WORDS_H

#include <metric/span.h>

enum secrecy {
    SECRECY_NONE,
    SECRECY_LIKELY,  /* such as "key" or "token", which outside of commands and URLs often name harmless things */
    SECRECY_CERTAIN, /* such as "PGPASSWORD" or "api-key" */
};

/* Judges the name of an option, with its dashes, or of a variable, a header or a field. */
enum secrecy secrecy_of_name(struct metric_span name);
/* Whether an option such as --no-password stands alone, so that the next word is not its value. */
bool is_switch_name(struct metric_span name);
/* Whether the value of a secret-looking name is plainly something else, such as "true" or the path of a key's file. */
bool is_harmless_value(struct metric_span name, enum secrecy secrecy, struct metric_span value);
/* Whether a word has the shape of a well-known service's tokens, and so is a secret wherever it stands. */
bool is_known_token(struct metric_span word);
/* Whether it is a word such as "Bearer", which stands between "Authorization:" and the secret. */
bool is_authorization_scheme(struct metric_span word);

/* A program whose options say nothing of the secrets that they take. Lists have a space around each item. */
struct secretive_program {
    const char *names;    /* one that ends in * is a prefix */
    const char *options;  /* those that take a secret */
    char after;           /* if set, their value is a user's name, this character, and then the secret */
    bool attached_only;   /* -pSECRET; a word after a bare -p is something else */
    bool runs_another;    /* options after its secret are those of another program */
    bool slash_passwords; /* it takes USER/PASSWORD */
};

enum { SECRETIVE_PROGRAMS = 16 }; /* at most */

/* NULL if the word, which has no folder, names none. */
const struct secretive_program *find_secretive_program(struct metric_span word);
bool is_listed(const char *list, struct metric_span word);

#endif
