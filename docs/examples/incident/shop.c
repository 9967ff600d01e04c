/* The program of the tutorial. It takes 200 orders a second, and after the given number of seconds it goes wrong. */
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { PRODUCTS = 1 << 20, ORDERS_A_SECOND = 200, MINUTES_TO_LIVE = 10, NOTE_BYTES = 32 << 10 };

static int catalogue[PRODUCTS];
static volatile long takings;

__attribute__((noinline)) static int cached_price(int product)
{
    return catalogue[product];
}

/* What it falls back on when the cache has expired. Each time it takes some memory, and never gives that back. */
__attribute__((noinline)) static int search_catalogue(int product)
{
    static void **notes;
    void **note = memset(malloc(NOTE_BYTES), 1, NOTE_BYTES);
    int price = 0;

    *note = notes;
    notes = note;
    for (int pass = 0; pass < 40; pass++)
        for (volatile int i = 0; i < PRODUCTS; i++)
            price = i == product ? catalogue[i] : price;
    return price;
}

int main(int argc, char **argv)
{
    time_t began = time(NULL), expiry = began + (argc > 1 ? strtol(argv[1], NULL, 10) : 120);

    for (int product = 0; time(NULL) < began + 60L * MINUTES_TO_LIVE; product = (product + 1) % PRODUCTS) {
        takings += time(NULL) < expiry ? cached_price(product) : search_catalogue(product);
        usleep(1000000 / ORDERS_A_SECOND);
    }
    return 0;
}
