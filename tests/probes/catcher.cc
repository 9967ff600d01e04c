// Exceptions cross functions whose returns are probed: its own half(), and qsort() in the C library.
#include <cstdio>
#include <cstdlib>

static int half(int number)
{
    if (number % 2)
        throw number;
    return number / 2;
}

static int refuse(const void *, const void *)
{
    throw "no order";
}

int main()
{
    int caught = 0;
    int pair[] = {2, 1};

    try {
        std::qsort(pair, 2, sizeof *pair, refuse);
    } catch (const char *) {
    }
    for (int number = 0; number < 6; number++) {
        try {
            half(number);
        } catch (int) {
            caught++;
        }
    }
    std::printf("caught %d\n", caught);
}
