// An exception crosses a function whose return is probed.
#include <cstdio>

static int half(int number)
{
    if (number % 2)
        throw number;
    return number / 2;
}

int main()
{
    int caught = 0;

    for (int number = 0; number < 6; number++) {
        try {
            half(number);
        } catch (int) {
            caught++;
        }
    }
    std::printf("caught %d\n", caught);
}
