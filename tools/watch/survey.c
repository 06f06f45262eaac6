#include "tools/watch/survey.h"

#include "base/profile.h"
#include "monitor/roster.h"
#include "tools/common/cli.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    MOST_DATA = 64 << 10 /* of libucp's, which has a page or two */
};

/* By way of the process's folder, which stays that of one process if its id is used again. */
static FILE *open_in(int folder, const char *name)
{
    int fd = openat(folder, name, O_RDONLY | O_CLOEXEC);
    return fd < 0 ? NULL : wf_cli_need(fdopen(fd, "r"));
}

/* -1 if it is not a whole number. */
static int number_in(const char *text)
{
    char *end;
    long number = strtol(text, &end, 10);
    return end == text || *end || number < 0 || number > INT_MAX ? -1 : (int)number;
}

static int read_rank(int folder)
{
    FILE *file = open_in(folder, "environ");
    char *entry = NULL;
    size_t size, best = SIZE_MAX;
    int rank = -1;
    while (file && getdelim(&entry, &size, '\0', file) > 0) {
        wf_span_t names = wf_span(WF_PROFILE_RANK_VARIABLES), name;
        for (size_t i = 0; i < best && wf_span_next(&names, " ", &name); i++) {
            if (strncmp(entry, name.start, name.length) == 0 && entry[name.length] == '=') {
                rank = number_in(entry + name.length + 1);
                best = i;
            }
        }
    }
    free(entry);
    if (file)
        fclose(file);
    return rank;
}

/* False if it has ended. */
static bool read_status(int folder, wf_process_t *process)
{
    char line[256] = "";
    FILE *file = open_in(folder, "stat");
    if (!file)
        return false;
    line[fread(line, 1, sizeof line - 1, file)] = '\0';
    fclose(file);
    const char *first = strchr(line, '('), *last = strrchr(line, ')');
    if (!first || !last || last < first || !last[1] || strchr("ZX", last[2]))
        return false;
    snprintf(process->command, sizeof process->command, "%.*s", (int)(last - first - 1), first + 1);
    wf_text_tame(process->command, sizeof process->command);
    process->is_stopped = last[2] == 'T' || last[2] == 't';
    return true;
}

static void search_data(int memory, uint64_t start, uint64_t end, wf_process_t *process)
{
    uint64_t words[MOST_DATA / sizeof(uint64_t)];
    size_t count = wf_min(end - start, sizeof words) / sizeof *words;
    if (!wf_peek(&(wf_peek_t){memory, 1}, start, words, count * sizeof *words))
        return;
    for (size_t i = 0; i + 2 < count; i++) {
        uint64_t address = start + i * sizeof *words, layout = words[i + 2];
        if (words[i] != WF_ROSTER_MAGIC || words[i + 1] != address || !layout)
            continue;
        if (layout == wf_layout())
            wf_sample_roster(&process->sample, memory, address, WF_SAMPLE_TO_WATCH);
        else
            process->problem = "it runs another version of Weft; use that version's tools";
    }
}

static void read_data(int folder, uint64_t start, uint64_t end, wf_process_t *process)
{
    int memory = openat(folder, "mem", O_RDONLY | O_CLOEXEC);
    if (memory >= 0) {
        search_data(memory, start, end, process);
        close(memory);
    } else if (errno == EACCES || errno == EPERM) {
        process->problem = "kernel.yama.ptrace_scope forbids reading it; watch as root, or keep "
                           "cma in the job's UCX_TLS";
    }
}

static void read_maps(int folder, wf_process_t *process)
{
    FILE *maps = open_in(folder, "maps");
    char *line = NULL, *rest;
    size_t size;
    while (maps && getline(&line, &size, maps) > 0) {
        const char *file = strrchr(line, '/');
        if (!file)
            continue;
        if (!process->mpi)
            process->mpi = wf_mpi_of_library(file + 1);
        uint64_t start = strtoull(line, &rest, 16), end = strtoull(rest + 1, &rest, 16);
        if (strncmp(file, "/libucp", strlen("/libucp")) == 0 && strncmp(rest, " rw", 3) == 0)
            read_data(folder, start, end, process);
    }
    free(line);
    if (maps)
        fclose(maps);
}

static void look_at(wf_survey_t *survey, int pid)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d", pid);
    int folder = wf_survey_find(survey, pid) ? -1 : open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return;
    wf_process_t process = {.pid = pid};
    read_maps(folder, &process);
    process.taken = wf_now();
    if ((process.sample.count || process.problem) && read_status(folder, &process)) {
        process.rank = read_rank(folder);
        survey->processes =
            wf_cli_need(reallocarray(survey->processes, survey->count + 1, sizeof process));
        survey->processes[survey->count++] = process;
    } else {
        wf_sample_free(&process.sample);
    }
    close(folder);
}

static int compare(const void *one, const void *other)
{
    const wf_process_t *a = one, *b = other;
    return a->rank != b->rank ? (a->rank < b->rank ? -1 : 1) : a->pid - b->pid;
}

wf_survey_t wf_survey_take(const int *pids, size_t pid_count)
{
    wf_survey_t survey = {0};
    for (size_t i = 0; i < pid_count; i++)
        look_at(&survey, pids[i]);
    if (!pid_count) {
        DIR *all = opendir("/proc");
        if (!all)
            wf_cli_fail("cannot list the processes in /proc: %m");
        for (const struct dirent *entry; (entry = readdir(all));) {
            if (number_in(entry->d_name) > 0)
                look_at(&survey, number_in(entry->d_name));
        }
        closedir(all);
    }
    if (survey.count)
        qsort(survey.processes, survey.count, sizeof *survey.processes, compare);
    return survey;
}

void wf_survey_free(wf_survey_t *survey)
{
    for (size_t i = 0; i < survey->count; i++)
        wf_sample_free(&survey->processes[i].sample);
    free(survey->processes);
    *survey = (wf_survey_t){0};
}

const wf_process_t *wf_survey_find(const wf_survey_t *survey, int pid)
{
    for (size_t i = 0; i < survey->count; i++) {
        if (survey->processes[i].pid == pid)
            return &survey->processes[i];
    }
    return NULL;
}

const wf_process_t *wf_survey_peer(const wf_survey_t *survey, const wf_counted_t *ep)
{
    for (size_t i = 0; i < survey->count; i++) {
        const wf_sample_t *sample = &survey->processes[i].sample;
        for (size_t j = 0; j < sample->count; j++) {
            if (sample->workers[j].counted->uid == ep->uid)
                return &survey->processes[i];
        }
    }
    return NULL;
}

double wf_worker_absence(const wf_process_t *process, const wf_worker_sample_t *worker)
{
    if (!worker->progressed)
        return -1;
    return (double)(process->taken - wf_min(worker->progressed, process->taken)) / WF_SECOND;
}

const char *wf_worker_state(const wf_process_t *process, const wf_worker_sample_t *worker)
{
    double absence = wf_worker_absence(process, worker);
    if (process->is_stopped)
        return "stopped";
    if (absence >= 0 && absence < 1)
        return "active";
    return worker->is_armed ? "asleep" : "away";
}

const char *wf_wait_name(const wf_wait_t *wait)
{
    static const char *const names[] = {
        [WF_WAIT_RECEIVE] = "receive", [WF_WAIT_UNEXPECTED] = "unexpected",
        [WF_WAIT_SEND] = "send",       [WF_WAIT_STREAM] = "stream",
        [WF_WAIT_FLUSH] = "flush",     [WF_WAIT_TRANSFER] = "transfer"};
    return names[wait->kind];
}
