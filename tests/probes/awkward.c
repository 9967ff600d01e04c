/* Does what makes a tracer's work hard. `awkward switch` has a coroutine, `awkward seal` an undumpable child, and
 * `awkward sandbox` lets itself do nothing but read and write. */
#include <linux/seccomp.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

static ucontext_t first, second;

static void yield(ucontext_t *from, const ucontext_t *to)
{
    swapcontext(from, to);
}

static void coroutine(void)
{
    for (;;)
        yield(&second, &first);
}

static void switch_stacks(void)
{
    static char stack[65536];

    getcontext(&second);
    second.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    makecontext(&second, coroutine, 0);
    for (int i = 0; i < 100; i++)
        yield(&first, &second);
}

static int tick(int number)
{
    return number + 1;
}

static void fork_sealed(void)
{
    int status = tick(0);

    prctl(PR_SET_DUMPABLE, 0);
    if (fork() == 0)
        _exit(tick(6));
    wait(&status);
    printf("%s %d\n", WIFEXITED(status) ? "exit" : "signal", WIFEXITED(status) ? WEXITSTATUS(status) : status);
}

static void echo_in_sandbox(void)
{
    char byte;

    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) < 0 || write(STDOUT_FILENO, "ready\n", 6) < 0)
        return;
    while (read(STDIN_FILENO, &byte, 1) == 1 && tick(byte) && write(STDOUT_FILENO, &byte, 1) == 1)
        continue;
    syscall(SYS_exit, 0);
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "seal") == 0)
        fork_sealed();
    else if (argc > 1 && strcmp(argv[1], "sandbox") == 0)
        echo_in_sandbox();
    else
        switch_stacks();
    return 0;
}
