/* The terminal, by ncurses. */
#ifndef PMCHART_SCREEN_H
#define PMCHART_SCREEN_H

#include "canvas.h"

/* Besides characters. */
enum key { NO_KEY = -1, QUIT = 0x200000, RESIZED, LEFT, RIGHT, UP, DOWN, PAGE_UP, PAGE_DOWN, HOME, END };

/* While they are claimed, the signals that end the program or resize it wait for screen_key, or for sigwait. */
void screen_claim_signals(bool claim);
int screen_open(struct metric_error *err);
void screen_close(void);
/* A blank canvas of the screen's size. */
struct canvas screen_canvas(void);
void screen_show(const struct canvas *canvas);
/* Waits for a key until the monotonic `deadline`. */
int screen_key(int64_t deadline);

#endif
