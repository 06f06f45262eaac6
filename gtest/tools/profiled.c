/* For test_profile.sh: uses each profiling macro, in the way that its argument names. */
#ifdef WITHOUT_PROFILE
#include <ucs/profile/profile_off.h>
#else
#include <ucs/profile/profile_on.h>
#endif

#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

UCS_PROFILE_FUNC(int, add, (a, b), int a, int b)
{
    UCS_PROFILE_SAMPLE("adding");
    return a + b;
}

UCS_PROFILE_FUNC_VOID(nap, (microseconds), unsigned microseconds)
{
    usleep(microseconds);
}

static void *in_thread(void *unused)
{
    add(0, 0);
    return unused;
}

static int use_all(void)
{
    int sum = 0;
    pthread_t thread;
    for (int i = 0; i < 3; i++) {
        UCS_PROFILE_REQUEST_NEW(&sum, "job", 7);
        UCS_PROFILE_CODE("outer", {
            sum = add(sum, 1);
            nap(2000);
        });
        UCS_PROFILE_REQUEST_EVENT(&sum, "step", 1);
        UCS_PROFILE_REQUEST_EVENT_CHECK_STATUS(&sum, "never", 0, UCS_ERR_IO_ERROR);
        UCS_PROFILE_REQUEST_FREE(&sum);
    }
    sum += UCS_PROFILE_CALL(abs, -10);
    sum += UCS_PROFILE_NAMED_CALL("\"a\\b\"\n\xff", abs, -100);
    UCS_PROFILE_CALL_VOID(free, NULL);
    pthread_create(&thread, NULL, in_thread, NULL);
    pthread_join(thread, NULL);
    return sum;
}

static void use_own_context(void)
{
    ucs_profile_context_t *own;
    if (ucs_profile_init(1U << UCS_PROFILE_MODE_ACCUM, "own.prof", 0, &own) != UCS_OK)
        abort();
    UCS_PROFILE_CTX_CODE_ALWAYS(own, "dumped", {});
    ucs_profile_dump(own);
    UCS_PROFILE_CTX_CODE_ALWAYS(own, "kept", {});
    ucs_profile_cleanup(own);
}

static void leave(int signal)
{
    exit(signal != SIGALRM); // NOLINT(bugprone-signal-handler): as many programs do
}

static void record_until_a_signal(void)
{
    signal(SIGALRM, leave);
    for (bool is_first = true;; is_first = false) {
        UCS_PROFILE_SAMPLE("spinning");
        if (is_first)
            ualarm(2000, 0);
    }
}

int main(int argc, char **argv)
{
    const char *way = argc > 1 ? argv[1] : "";
    printf("%d\n", use_all());
    fflush(stdout);
    if (strcmp(way, "context") == 0)
        use_own_context();
    if (strcmp(way, "signal") == 0)
        record_until_a_signal();
    if (strcmp(way, "fork") == 0 && fork() == 0)
        UCS_PROFILE_SAMPLE("in child");
    wait(NULL);
    return 0;
}
