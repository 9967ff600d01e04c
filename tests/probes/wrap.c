/* Keeps in a short what it takes for an int, so its state turns negative after 32767 turns. */
#include <stdio.h>
#include <stdlib.h>

short next_number(void);

short next_number(void)
{
    static short counter = 0;
    return counter++;
}

int main(int argc, char **argv)
{
    int turns = argc > 1 ? (int)strtol(argv[1], NULL, 10) : 0, state = 0, invalid = 0;

    for (int i = 0; i < turns; i++) {
        state = next_number(); /* the state changes */
        if (state < 0)
            invalid++;
    }
    printf("%d invalid states, ended at %d\n", invalid, state);
    return 0;
}
