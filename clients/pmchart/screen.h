/* The terminal, by ncurses. */
#ifndef PMCHART_SCREEN_H
#define PMCHART_SCREEN_H

#include "canvas.h"

/* Besides characters. */
enum key { NO_KEY = -1, QUIT = 0x200000, RESIZED, LEFT, RIGHT, UP, DOWN, PAGE_UP, PAGE_DOWN, HOME, END };

/* Before any thread is started: it keeps the signals that screen_key takes from being delivered. */
void screen_claim_signals(void);
int screen_open(struct metric_error *err);
void screen_close(void);
/* A blank canvas of the screen's size. */
struct canvas screen_canvas(void);
void screen_show(const struct canvas *canvas);
/* Waits for a key until the monotonic `deadline`. */
int screen_key(int64_t deadline);

#endif
