/* "Did you mean", by edit distance. */
#include <metric/text.h>

#include <ctype.h>

enum { LONGEST = 255 };

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

static bool alike(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* Insertions, deletions, changes and swaps of neighbours each cost one. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
    size_t rows[3][LONGEST + 1] = {{0}};

    for (size_t j = 0; j <= b_length; j++)
        rows[0][j] = j;
    for (size_t i = 1; i <= a_length; i++) {
        size_t *row = rows[i % 3];
        const size_t *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];

        row[0] = i;
        for (size_t j = 1; j <= b_length; j++) {
            row[j] = least(least(above[j], row[j - 1]) + 1, above[j - 1] + !alike(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && alike(a[i - 1], b[j - 2]) && alike(a[i - 2], b[j - 1]))
                row[j] = least(row[j], two_above[j - 2] + 1);
        }
    }
    return rows[a_length % 3][b_length];
}

void metric_suggestion_offer(struct metric_suggestion *suggestion, const char *candidate)
{
    size_t wanted_length = strlen(suggestion->wanted), length = strlen(candidate);
    size_t allowed = least(1 + wanted_length / 5, 4);

    if (wanted_length > LONGEST || length > LONGEST || length > wanted_length + allowed ||
        wanted_length > length + allowed)
        return;
    size_t distance = edit_distance(suggestion->wanted, wanted_length, candidate, length);
    bool is_close = distance <= allowed && distance < wanted_length;
    bool is_closest = !suggestion->best || distance < suggestion->distance;
    if (is_close && is_closest) {
        suggestion->best = candidate;
        suggestion->distance = distance;
    }
}
