/* weft top's tables on a terminal of any size, or as plain text. */
#include "base/text.h"
#include "tools/common/cli.h"
#include "tools/weft/top.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <termios.h>
#include <time.h>
#include <unistd.h>

#define ENTER "\033[?1049h\033[?25l" /* the alternate screen, with no cursor */
#define LEAVE "\033[?25h\033[?1049l"
#define BOLD "\033[1m"
#define REVERSE "\033[7m"
#define NOTHING "No process of yours on this host has a worker of Weft's."

enum {
    LINE_SIZE = 1024,
    FRAME = 3, /* a table's lines besides its rows: a blank one, the title and the headings */
};

typedef struct {
    bool is_terminal;
    size_t width, height, line;
    int topic; /* or -1 for the overview */
    size_t first_row;
} screen_t;

static void put_line(screen_t *screen, const char *style, const char *text)
{
    int length = (int)wf_min(strlen(text), screen->width);
    while (style[0] == '\0' && length && text[length - 1] == ' ')
        length--;
    if (!screen->is_terminal)
        printf("%.*s\n", length, text);
    else if (screen->line < screen->height)
        printf("\033[%zuH\033[K%s%.*s\033[m", screen->line + 1, style, length, text);
    screen->line++;
}

typedef struct {
    int widths[WF_TOP_COLUMNS];
    bool is_left[WF_TOP_COLUMNS];
    size_t count;
} columns_t;

/* Moves past a cell, and returns its length. */
static int take_cell(const char **row, const char **cell, bool is_heading)
{
    *cell = *row + (is_heading && **row == '-');
    size_t length = strcspn(*cell, "\t");
    *row = *cell + length + ((*cell)[length] == '\t');
    return (int)length;
}

/* A number is shown whole or not at all; only the second column may be cut. */
static columns_t measure(const wf_top_table_t *table, size_t width)
{
    columns_t columns = {0};
    for (size_t i = 0; i < table->count; i++) {
        const char *row = table->rows[i], *cell;
        for (size_t column = 0; *row && column < WF_TOP_COLUMNS; column++) {
            columns.is_left[column] |= !i && *row == '-';
            int length = take_cell(&row, &cell, !i);
            if (length > columns.widths[column])
                columns.widths[column] = length;
        }
    }
    for (size_t used = 0; columns.count < WF_TOP_COLUMNS && columns.widths[columns.count];
         columns.count++) {
        used += (size_t)columns.widths[columns.count] + (columns.count ? 2 : 0);
        if (used > width && (columns.count > 1 || !columns.is_left[columns.count]))
            break;
    }
    return columns;
}

static void put_row(screen_t *screen, const columns_t *columns, const char *row, bool is_heading)
{
    char line[LINE_SIZE] = "";
    for (size_t i = 0; i < columns->count; i++) {
        const char *cell;
        int length = take_cell(&row, &cell, is_heading);
        wf_text_append(line, sizeof line, "%s%*.*s", i ? "  " : "",
                       columns->is_left[i] ? -columns->widths[i] : columns->widths[i], length,
                       cell);
    }
    put_line(screen, is_heading && screen->is_terminal ? REVERSE : "", line);
}

static size_t rows_of(const wf_top_table_t *table)
{
    return table->count - 1;
}

static void put_table(screen_t *screen, const wf_top_table_t *table, size_t first, size_t count)
{
    char title[LINE_SIZE];
    snprintf(title, sizeof title, "%s", table->title);
    if (!rows_of(table))
        wf_text_append(title, sizeof title, ": none");
    else if (count < rows_of(table))
        wf_text_append(title, sizeof title, " (%zu-%zu of %zu)", first + 1, first + count,
                       rows_of(table));
    if (screen->line)
        put_line(screen, "", "");
    put_line(screen, BOLD, title);
    columns_t columns = measure(table, screen->width);
    put_row(screen, &columns, table->rows[0], true);
    for (size_t i = first; i < first + count; i++)
        put_row(screen, &columns, table->rows[1 + i], false);
}

void wf_top_print(const wf_top_t *top)
{
    screen_t screen = {.width = LINE_SIZE};
    if (!top->survey.count)
        puts(NOTHING);
    for (const wf_top_table_t *table = top->tables; table < top->tables + WF_TOP_TABLES; table++) {
        if (rows_of(table))
            put_table(&screen, table, 0, rows_of(table));
    }
}

/* As many tables as fit, in order of importance. */
static void put_overview(screen_t *screen, const wf_top_t *top)
{
    static const wf_top_topic_t order[] = {WF_TOP_UNREADABLE, WF_TOP_WORKERS, WF_TOP_WAITING,
                                           WF_TOP_PROTOCOLS,  WF_TOP_DEVICES, WF_TOP_EPS};
    size_t room = screen->height - wf_min(screen->line, screen->height), shown[WF_TOP_TABLES] = {0};
    for (size_t i = 0; i < WF_COUNT(order); i++) {
        size_t rows = rows_of(&top->tables[order[i]]);
        bool is_vital = order[i] <= WF_TOP_WAITING || order[i] == WF_TOP_UNREADABLE;
        /* What tells why a job is stuck gets up to half of the screen each, before the rest. */
        size_t wanted =
            wf_min(rows, is_vital ? wf_max(screen->height / 2, FRAME + 2) - FRAME - 1 : 4);
        if (rows && room > FRAME) {
            shown[order[i]] = wf_min(wanted, room - FRAME);
            room -= FRAME + shown[order[i]];
        }
    }
    for (size_t i = 0; i < WF_COUNT(order); i++) {
        const wf_top_table_t *table = &top->tables[order[i]];
        size_t count = shown[order[i]], more = wf_min(rows_of(table) - count, room);
        if (count) {
            put_table(screen, table, 0, count + more);
            room -= more;
        }
    }
}

static size_t page_of(const screen_t *screen)
{
    return wf_max(screen->height, FRAME + 2) - FRAME - 1;
}

static void draw(screen_t *screen, const wf_top_t *top)
{
    struct winsize size = {0};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    screen->width = size.ws_col ? size.ws_col : 80;
    screen->height = size.ws_row ? size.ws_row : 24;
    screen->line = 0;
    put_line(screen, "",
             "q quit  0 overview  1 workers  2 waiting  3 protocols  4 devices  5 endpoints");
    if (!top->survey.count) {
        put_line(screen, "", "");
        put_line(screen, "", NOTHING);
    } else if (screen->topic < 0) {
        put_overview(screen, top);
    } else {
        const wf_top_table_t *table = &top->tables[screen->topic];
        size_t count = wf_min(rows_of(table), page_of(screen));
        screen->first_row = wf_min(screen->first_row, rows_of(table) - count);
        put_table(screen, table, screen->first_row, count);
    }
    if (screen->line < screen->height)
        printf("\033[%zuH\033[J", screen->line + 1);
    wf_cli_flush();
}

/* The arrows and the page keys, as the letters that do the same. */
static char take_key(const char **input)
{
    static const struct {
        const char *text;
        char key;
    } sequences[] = {{"[A", 'k'}, {"OA", 'k'},  {"[B", 'j'},
                     {"OB", 'j'}, {"[5~", 'b'}, {"[6~", ' '}};
    char key = *(*input)++;
    if (key != '\033')
        return key;
    const char *start = *input;
    *input += **input != '\0';
    *input += strspn(*input, "0123456789;");
    *input += **input != '\0';
    for (size_t i = 0; i < WF_COUNT(sequences); i++) {
        if (strncmp(start, sequences[i].text, strlen(sequences[i].text)) == 0)
            return sequences[i].key;
    }
    return key;
}

/* False to quit. */
static bool read_keys(screen_t *screen)
{
    char keys[256] = "";
    if (read(STDIN_FILENO, keys, sizeof keys - 1) <= 0)
        return false;
    for (const char *next = keys; *next;) {
        char key = take_key(&next);
        size_t step = key == 'j' || key == 'k' ? 1 : page_of(screen);
        if (key == 'q' || key == 'Q')
            return false;
        if (key >= '0' && key <= '1' + WF_TOP_EPS) {
            screen->topic = key - '1';
            screen->first_row = 0;
        } else if (key == 'j' || key == ' ') {
            screen->first_row += step;
        } else if (key == 'k' || key == 'b') {
            screen->first_row -= wf_min(step, screen->first_row);
        }
    }
    return true;
}

static void take_terminal(struct termios mode)
{
    mode.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    mode.c_cc[VMIN] = 1;
    tcsetattr(STDIN_FILENO, TCSANOW, &mode);
    fputs(ENTER, stdout);
}

static void return_terminal(const struct termios *mode)
{
    fputs(LEAVE, stdout);
    fflush(stdout);
    tcsetattr(STDIN_FILENO, TCSANOW, mode);
}

/* False to quit. */
static bool read_signal(int signals, const struct termios *mode)
{
    struct signalfd_siginfo signal;
    if (read(signals, &signal, sizeof signal) != sizeof signal)
        return false;
    if (signal.ssi_signo == SIGTSTP) {
        return_terminal(mode);
        raise(SIGSTOP);
        take_terminal(*mode);
    }
    return signal.ssi_signo == SIGTSTP || signal.ssi_signo == SIGWINCH;
}

void wf_top_show(wf_top_t *top, wf_time_t interval)
{
    static const int heeded[] = {SIGWINCH, SIGTSTP, SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    static char frame[1 << 16]; /* written at once, so that the screen does not flicker */
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < WF_COUNT(heeded); i++)
        sigaddset(&set, heeded[i]);
    sigprocmask(SIG_BLOCK, &set, NULL);
    struct pollfd events[] = {{.fd = STDIN_FILENO, .events = POLLIN},
                              {.fd = signalfd(-1, &set, SFD_CLOEXEC), .events = POLLIN}};
    struct termios mode;
    if (events[1].fd < 0 || tcgetattr(STDIN_FILENO, &mode) != 0)
        wf_cli_fail("cannot use the terminal: %m; try --once");
    setvbuf(stdout, frame, _IOFBF, sizeof frame);
    take_terminal(mode);

    screen_t screen = {.is_terminal = true, .topic = -1};
    nanosleep(&(struct timespec){0, 100 * WF_MILLISECOND}, NULL); /* for the first rates */
    for (wf_time_t due = 0;;) {
        if (wf_now() >= due) {
            wf_top_refresh(top);
            due = wf_now() + interval;
        }
        draw(&screen, top);
        poll(events, WF_COUNT(events), (int)((due - wf_min(wf_now(), due)) / WF_MILLISECOND) + 1);
        if ((events[0].revents && !read_keys(&screen)) ||
            (events[1].revents && !read_signal(events[1].fd, &mode)))
            break;
    }
    return_terminal(&mode);
    close(events[1].fd);
}
