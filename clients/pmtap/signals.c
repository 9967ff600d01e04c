/* Taking signals, and passing them on. */
#include "signals.h"

#include <metric/memory.h>
#include <sys/signalfd.h>
#include <unistd.h>

int signals_open(struct signals *signals, struct metric_error *err)
{
    static const int left_alone[] = {SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT, SIGSEGV, SIGBUS, SIGFPE, SIGILL};
    sigset_t taken;

    sigfillset(&taken);
    for (size_t i = 0; i < METRIC_COUNT(left_alone); i++)
        sigdelset(&taken, left_alone[i]);
    sigprocmask(SIG_BLOCK, &taken, &signals->first_mask);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &signals->first_on_child);
    signals->fd = signalfd(-1, &taken, SFD_NONBLOCK | SFD_CLOEXEC);
    return signals->fd < 0 ? metric_fail_errno(err, "cannot wait for signals") : 0;
}

static bool asks_to_stop(int number)
{
    struct sigaction action;

    return (number == SIGINT || number == SIGTERM || number == SIGQUIT ||
            (number == SIGHUP && sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_IGN));
}

/* The terminal signals the whole group, except that it tells only a session's leader of a hang-up. */
static bool is_for_us_alone(const struct signalfd_siginfo *info, pid_t command, struct witness *witness)
{
    if (info->ssi_signo == SIGCHLD && info->ssi_code > 0)
        return false;
    if (witness_saw(witness, (int)info->ssi_signo, (pid_t)info->ssi_pid) && getpgid(command) == getpgrp())
        return false;
    if (info->ssi_code > 0)
        return info->ssi_signo == SIGALRM || (info->ssi_signo == SIGHUP && getsid(0) == getpid());
    return (pid_t)info->ssi_pid != command && (pid_t)info->ssi_pid != getpid();
}

void signals_take(struct signals *signals, pid_t command, struct witness *witness)
{
    struct signalfd_siginfo info;

    while (read(signals->fd, &info, sizeof info) == sizeof info) {
        if (asks_to_stop((int)info.ssi_signo)) {
            signals->stop = (int)info.ssi_signo;
            signals->from_terminal = info.ssi_code > 0;
        }
        if (command && is_for_us_alone(&info, command, witness))
            kill(command, (int)info.ssi_signo);
    }
}

void signals_end_like(const struct signals *signals, int status)
{
    if (signals->stop != SIGINT || !signals->from_terminal || status != BY_SIGNAL + SIGINT)
        return;
    raise(SIGINT);
    sigprocmask(SIG_SETMASK, &signals->first_mask, NULL);
}
