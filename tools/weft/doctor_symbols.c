#include "tools/weft/doctor_symbols.h"

#include "tools/common/child.h"
#include "tools/common/cli.h"

#include <fcntl.h>
#include <gelf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *section_name(Elf *elf, size_t index)
{
    GElf_Shdr header;
    size_t names;
    if (elf_getshdrstrndx(elf, &names) != 0 || !gelf_getshdr(elf_getscn(elf, index), &header))
        return "";
    return elf_strptr(elf, names, header.sh_name) ?: "";
}

static void visit_table(Elf *elf, Elf_Scn *section, const GElf_Shdr *header,
                        void (*visit)(void *, const struct wf_symbol *), void *state)
{
    Elf_Data *data = elf_getdata(section, NULL);
    GElf_Sym entry;
    for (int i = 1; gelf_getsym(data, i, &entry); i++) {
        struct wf_symbol symbol = {.name = elf_strptr(elf, header->sh_link, entry.st_name),
                                   .is_defined = entry.st_shndx != SHN_UNDEF,
                                   .is_weak = GELF_ST_BIND(entry.st_info) == STB_WEAK,
                                   .is_dynamic = header->sh_type == SHT_DYNSYM,
                                   .section = section_name(elf, entry.st_shndx)};
        if (symbol.name)
            visit(state, &symbol);
    }
}

bool wf_symbols_visit(const char *path, void (*visit)(void *, const struct wf_symbol *),
                      void *state)
{
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        wf_cli_fail("cannot read %s: %m", path);
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
    bool has_sections = false;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section)); has_sections = true) {
        GElf_Shdr header;
        if (gelf_getshdr(section, &header) &&
            (header.sh_type == SHT_DYNSYM || header.sh_type == SHT_SYMTAB))
            visit_table(elf, section, &header, visit, state);
    }
    elf_end(elf);
    close(fd);
    return has_sections;
}

/* A line is "\tNAME => PATH (0xADDRESS)", "\tNAME => not found" or "\tPATH (0xADDRESS)". */
static void visit_line(char *line, void (*visit)(void *, const char *, const char *), void *state)
{
    static const char arrow[] = " => ";
    if (line[0] != '\t')
        return;
    char *name = line + 1, *path = strstr(name, arrow), *address = strrchr(name, '(');
    if (path)
        *path = '\0';
    path = path ? path + strlen(arrow) : name;
    if (strcmp(path, "not found\n") == 0) {
        visit(state, name, NULL);
    } else if (address && strchr(path, '/')) {
        address[-1] = '\0';
        visit(state, name, path);
    }
}

void wf_libraries_visit(const char *binary, void (*visit)(void *, const char *, const char *),
                        void *state)
{
    int ends[2];
    pid_t child = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
    if (child < 0)
        wf_cli_fail("cannot start a process: %m");
    if (!child) {
        dup2(ends[1], STDOUT_FILENO);
        dup2(ends[1], STDERR_FILENO);
        setenv("LC_ALL", "C", 1);
        wf_child_execute((char *[]){"ldd", (char *)binary, NULL});
    }
    close(ends[1]);
    FILE *listing = wf_cli_need(fdopen(ends[0], "r"));
    char *line = NULL;
    for (size_t size = 0; getline(&line, &size, listing) > 0;)
        visit_line(line, visit, state);
    free(line);
    fclose(listing);
    int status = 0;
    waitpid(child, &status, 0);
    /* Its status is 1 for a static program, which has no libraries. */
    if (!WIFEXITED(status) || WEXITSTATUS(status) > 1)
        wf_cli_fail("ldd cannot list the libraries of %s; is it installed?", binary);
}
