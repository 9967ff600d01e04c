/* The terminal. */
#ifndef TOP_SCREEN_H
#define TOP_SCREEN_H

#include "page.h"

/* Keys besides characters. */
enum {
    NO_KEY = -1,
    QUIT = -2,
    RESIZED = -3,
    LEFT = -4,
    RIGHT = -5,
    PAGE_UP = -6,
    PAGE_DOWN = -7,
    HOME = -8,
    END = -9,
    ERASE = -10
};

/* Returns a descriptor that is readable when there may be a key, or a negative code. */
int screen_open(struct metric_error *err);
void screen_close(void);
/* The lines there are for a page, above the footer. */
size_t screen_height(void);
void screen_draw(const struct page *page, const char *footer);
/* Never waits. */
int screen_key(void);

#endif
