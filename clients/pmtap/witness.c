/* The process that tells signals for the group from those for us. */
#include "witness.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define TITLE "metricd-witness"

/* Or a signal for every process called pmtap would seem to be for the group. */
static void take_other_name(char **last_words)
{
    while (last_words[1])
        last_words++;

    size_t room = (size_t)(strchr(*last_words, '\0') - program_invocation_name);
    memset(program_invocation_name, 0, room);
    snprintf(program_invocation_name, room, "%s", TITLE);
    prctl(PR_SET_NAME, TITLE);
}

/* Answers each signal's number with the sender of one that is pending, or -1. */
static _Noreturn void serve(int socket)
{
    sigset_t signals;
    siginfo_t info;
    int number;

    sigfillset(&signals);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    dup2(socket, STDIN_FILENO);
    closefrom(STDIN_FILENO + 1);
    while (recv(STDIN_FILENO, &number, sizeof number, 0) == sizeof number) {
        sigemptyset(&signals);
        sigaddset(&signals, number);

        pid_t sender = sigtimedwait(&signals, &info, &(struct timespec){0}) == number ? info.si_pid : -1;
        send(STDIN_FILENO, &sender, sizeof sender, MSG_NOSIGNAL);
    }
    _exit(0);
}

void witness_start(struct witness *witness, char **last_words)
{
    struct timeval patience = {.tv_sec = 1};
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return;
    setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);

    pid_t pid = fork();
    if (pid == 0) {
        close(ends[0]);
        take_other_name(last_words);
        serve(ends[1]);
    }
    close(ends[1]);
    *witness = (struct witness){pid > 0 ? pid : 0, ends[0], true};
}

bool witness_saw(struct witness *witness, int number, pid_t sender)
{
    ssize_t length = -1;
    pid_t seen = -1;

    if (witness->pid && send(witness->socket, &number, sizeof number, MSG_NOSIGNAL) == sizeof number)
        while ((length = recv(witness->socket, &seen, sizeof seen, 0)) < 0 && errno == EINTR)
            continue;
    /* A late answer would be taken for that to the next question. */
    if (witness->pid && length != sizeof seen)
        shutdown(witness->socket, SHUT_RDWR);
    return seen == sender;
}

void witness_stop(struct witness *witness)
{
    if (witness->started)
        close(witness->socket);
    if (witness->pid && kill(witness->pid, SIGKILL) == 0)
        waitpid(witness->pid, NULL, 0);
    *witness = (struct witness){0};
}
