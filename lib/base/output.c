#include "base/output.h"

#include "base/text.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

/* False if the letter stands for nothing. */
static bool append_field(char path[PATH_MAX], char letter)
{
    struct utsname host;
    struct tm local;
    char text[32];
    const char *user;
    switch (letter) {
    case 'h':
        uname(&host);
        return wf_text_append(path, PATH_MAX, "%s", host.nodename);
    case 'p':
        return wf_text_append(path, PATH_MAX, "%d", getpid());
    case 'c':
        return wf_text_append(path, PATH_MAX, "%02d", sched_getcpu());
    case 't':
        strftime(text, sizeof text, "%Y-%m-%d-%H-%M-%S",
                 localtime_r(&(time_t){time(NULL)}, &local));
        return wf_text_append(path, PATH_MAX, "%s", text);
    case 'u':
        user = getenv("USER");
        return user ? wf_text_append(path, PATH_MAX, "%s", user)
                    : wf_text_append(path, PATH_MAX, "%u", geteuid());
    case 'e':
        return wf_text_append(path, PATH_MAX, "%s", program_invocation_short_name);
    default:
        return false;
    }
}

void wf_path_expand(const char *pattern, char path[PATH_MAX])
{
    path[0] = '\0';
    for (const char *next = pattern; *next; next++) {
        if (next[0] == '%' && append_field(path, next[1]))
            next++;
        else
            wf_text_append(path, PATH_MAX, "%c", *next);
    }
}

bool wf_output_fill(FILE *file, void (*write)(FILE *, void *), void *state)
{
    sigset_t fatal, original;
    sigemptyset(&fatal);
    sigaddset(&fatal, SIGXFSZ);
    sigaddset(&fatal, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &fatal, &original);
    write(file, state);
    int error = ferror(file) ? errno : 0;
    if (fclose(file) != 0)
        error = errno;
    if (error == EFBIG || error == EPIPE)
        sigtimedwait(&fatal, NULL, &(struct timespec){0, 0});
    pthread_sigmask(SIG_SETMASK, &original, NULL);
    errno = error;
    return !error;
}

bool wf_output_write(const char *path, const char *mode, void (*write)(FILE *, void *), void *state)
{
    FILE *file = fopen(path, mode);
    return file && wf_output_fill(file, write, state);
}
