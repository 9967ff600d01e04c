/* Telling a service manager that the daemon has started. */
#ifndef DAEMON_NOTIFY_H
#define DAEMON_NOTIFY_H

/* Does nothing unless NOTIFY_SOCKET is set; see sd_notify(3). */
void notify_ready(void);

#endif
