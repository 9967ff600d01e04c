/* A program that fills the terminal: its loop, its keys and its drawing. Link the library `terminal`.
 *
 * terminal_run takes over the screen and repeats three steps: the program draws, waits for something to happen, and
 * is given the keys that were pressed. A change of the terminal's size leads to a new drawing. SIGINT, SIGTERM,
 * SIGHUP and the loss of the terminal end the loop. The screen is always put back as it was. */
#ifndef CLIENTS_TERMINAL_H
#define CLIENTS_TERMINAL_H

#include <metric/error.h>
#include <stdbool.h>
#include <stdint.h>
#include <wchar.h>

/* The keys that are not characters. Enter is '\n', and Escape is '\033'. */
enum terminal_key {
    TERMINAL_LEFT = -1,
    TERMINAL_RIGHT = -2,
    TERMINAL_UP = -3,
    TERMINAL_DOWN = -4,
    TERMINAL_PAGE_UP = -5,
    TERMINAL_PAGE_DOWN = -6,
    TERMINAL_HOME = -7,
    TERMINAL_END = -8,
    TERMINAL_ERASE = -9,
    TERMINAL_RESIZED = -10,
};

/* `draw` and `wait` return 0 to go on, METRIC_EEND to end the loop, or another negative code to fail. */
struct terminal_program {
    /* Draws on a blank screen, which is shown when it returns. */
    int (*draw)(void *state, struct metric_error *err);
    /* Returns when there is something new to draw, or when the descriptor `keys` is readable. If it is NULL, the loop
     * waits for keys alone. */
    int (*wait)(void *state, int keys, struct metric_error *err);
    /* Takes a byte that was typed or an `enum terminal_key`. Returns false to end the loop. */
    bool (*key)(void *state, int key);
    /* The option that does without a terminal, such as "--batch". The error for an unknown terminal names it. */
    const char *alternative;
};

/* Returns 0 or a negative code. It sets LC_CTYPE from the environment. */
int terminal_run(const struct terminal_program *program, void *state, struct metric_error *err);
/* For a program's `wait`: returns once a key or a signal has come, or at the monotonic `deadline`. */
void terminal_wait(int64_t deadline);
/* Blocks or unblocks the signals that the loop takes. terminal_run blocks them itself, but a program must do so
 * earlier if it starts threads first, or else one of those would get them. */
void terminal_block_signals(bool block);

/* The rest is for use while terminal_run runs. */

int terminal_width(void);
int terminal_height(void);
bool terminal_has_colors(void);

enum terminal_emphasis { TERMINAL_NORMAL, TERMINAL_FAINT, TERMINAL_STRONG, TERMINAL_INVERSE };

/* A colour is 0xRRGGBB, for which the terminal's nearest is taken, or this for the terminal's own. */
#define TERMINAL_DEFAULT_COLOR UINT32_MAX

/* Draws one character. The top left corner is 0, 0. */
void terminal_draw_character(int x, int y, wchar_t character, enum terminal_emphasis emphasis, uint32_t color,
                             uint32_t background);
/* Draws text from the left edge, and cuts it at the right. An inverse line is inverse across the whole screen. */
void terminal_draw_line(int y, const char *text, enum terminal_emphasis emphasis);

#endif
