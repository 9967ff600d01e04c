/* fuzz-NAME FILE... without libFuzzer: runs the target once on each file. */
#include "fuzz.h"

#include <stdio.h>
#include <sys/stat.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        FILE *file = fopen(argv[i], "rbe");
        struct stat status;

        EXPECT(file && fstat(fileno(file), &status) == 0);
        size_t size = (size_t)status.st_size;
        uint8_t *data = metric_alloc(size, 1);
        EXPECT(fread(data, 1, size, file) == size);
        fclose(file);
        fprintf(stderr, "Running: %s\n", argv[i]);
        LLVMFuzzerTestOneInput(data, size);
        free(data);
    }
    fprintf(stderr, "Executed %d inputs\n", argc - 1);
    return 0;
}
