/* Regular expressions. PCRE2 takes POSIX's extended ones, and unlike libc it can be told to give up. */
#include "script.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

enum { MAX_MATCH_WORK = 1000000 };

struct script_regex {
    pcre2_code *code;
    pcre2_match_data *data;
    pcre2_match_context *context;
    uint32_t groups;
};

struct script_regex *pattern_compile(struct probe_script *script, const struct node *literal)
{
    struct program *program = &script->program;
    struct script_regex *pattern = NEW(program, struct script_regex);
    PCRE2_SIZE offset;
    PCRE2_UCHAR reason[128];
    int code;

    pattern->code = pcre2_compile((PCRE2_SPTR)literal->text->bytes, literal->text->length,
                                  PCRE2_DOTALL | PCRE2_DOLLAR_ENDONLY, &code, &offset, NULL);
    if (!pattern->code) {
        pcre2_get_error_message(code, reason, sizeof reason);
        fail_at(program, literal->where, "bad regular expression, at offset %zu: %s", offset, (const char *)reason);
    }
    APPEND(program, script->patterns, pattern);
    pcre2_pattern_info(pattern->code, PCRE2_INFO_CAPTURECOUNT, &pattern->groups);
    pattern->groups++; /* the whole match is group 0 */
    if (pattern->groups > MAX_GROUPS)
        fail_at(program, literal->where, "a regular expression can have at most %d groups", MAX_GROUPS - 1);
    pattern->data = pcre2_match_data_create_from_pattern(pattern->code, NULL);
    pattern->context = pcre2_match_context_create(NULL);
    pcre2_set_match_limit(pattern->context, MAX_MATCH_WORK);
    return pattern;
}

bool pattern_matches(struct machine *machine, const struct node *node)
{
    const struct script_regex *pattern = node->pattern;
    struct text *subject = evaluate(machine, node->a).text;
    int rc = pcre2_match(pattern->code, (PCRE2_SPTR)text_chars(subject), text_span(subject).length, 0, 0, pattern->data,
                         pattern->context);

    text_drop(machine->subject);
    machine->subject = subject;
    machine->groups = rc > 0 ? pattern->groups : 0;
    memcpy(machine->group_bounds, pcre2_get_ovector_pointer(pattern->data), 2 * machine->groups * sizeof(size_t));
    if (rc < PCRE2_ERROR_NOMATCH)
        machine_fail(machine, node, "the regular expression takes more than %d steps on this text", MAX_MATCH_WORK);
    return rc > 0;
}

void patterns_free(struct probe_script *script)
{
    for (size_t i = 0; i < script->patterns.count; i++) {
        pcre2_match_context_free(script->patterns.items[i]->context);
        pcre2_match_data_free(script->patterns.items[i]->data);
        pcre2_code_free(script->patterns.items[i]->code);
    }
}
