#include "tools/ucx_vfs/tree.h"

#include "tools/common/cli.h"
#include "tools/watch/survey.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* One command opens many files, and they are all served from one survey. */
#define FRESH_FOR (200 * WF_MILLISECOND)

/* An element's name: its id, with what a path or a shell would mind replaced, or else its place. */
static void name_element(const json_t *element, size_t index, char name[WF_NAME_SIZE])
{
    const json_t *pid = json_object_get(element, "pid"), *id = json_object_get(element, "id");
    if (id)
        snprintf(name, WF_NAME_SIZE, "%s", json_string_value(id));
    else
        snprintf(name, WF_NAME_SIZE, "%lld", pid ? json_integer_value(pid) : (long long)index);
    for (char *unfit; (unfit = strpbrk(name, "/ "));)
        *unfit = '_';
}

/* The same tree with objects in place of arrays. */
// NOLINTNEXTLINE(misc-no-recursion): as deep as our own JSON
static json_t *as_folders(json_t *node)
{
    if (!json_is_array(node) && !json_is_object(node))
        return json_incref(node);
    json_t *folder = wf_cli_need(json_object()), *child;
    const char *key;
    size_t index;
    json_object_foreach (node, key, child)
        json_object_set_new(folder, key, as_folders(child));
    json_array_foreach (node, index, child) {
        char name[WF_NAME_SIZE];
        name_element(child, index, name);
        json_object_set_new(folder, name, as_folders(child));
    }
    return folder;
}

static json_t *root(void)
{
    static json_t *tree;
    static wf_time_t stale_at;
    if (wf_now() < stale_at)
        return tree;
    wf_time_t start = wf_now();
    wf_survey_t survey = wf_survey_take(NULL, 0);
    json_t *whole = wf_survey_json(&survey);
    json_decref(tree);
    tree = as_folders(json_object_get(whole, "processes"));
    json_decref(whole);
    wf_survey_free(&survey);
    stale_at = wf_now() + wf_max(FRESH_FOR, wf_now() - start);
    return tree;
}

static json_t *find(const char *path)
{
    char *copy = wf_cli_need(strdup(path)), *rest;
    json_t *node = root();
    for (char *name = strtok_r(copy, "/", &rest); name; name = strtok_r(NULL, "/", &rest))
        node = json_object_get(node, name);
    free(copy);
    return node;
}

/* One line, which is empty for null. */
static char *text_of(const json_t *node)
{
    if (json_is_integer(node))
        return wf_cli_format("%lld\n", json_integer_value(node));
    if (json_is_boolean(node))
        return wf_cli_format("%s\n", json_is_true(node) ? "true" : "false");
    if (json_is_real(node))
        return wf_cli_format("%.3f\n", json_real_value(node));
    return wf_cli_format("%s\n", json_is_string(node) ? json_string_value(node) : "");
}

static void *start(struct fuse_conn_info *connection, struct fuse_config *config)
{
    (void)connection;
    config->entry_timeout = config->attr_timeout = config->negative_timeout = 0;
    config->direct_io = true;
    return NULL;
}

static int get_attributes(const char *path, struct stat *status, struct fuse_file_info *file)
{
    (void)file;
    const json_t *node = find(path);
    if (!node)
        return -ENOENT;
    char *text = text_of(node);
    *status = (struct stat){.st_mode = json_is_object(node) ? S_IFDIR | 0500 : S_IFREG | 0400,
                            .st_nlink = 1,
                            .st_uid = getuid(),
                            .st_gid = getgid(),
                            .st_size = (off_t)strlen(text),
                            .st_mtime = time(NULL)};
    free(text);
    return 0;
}

static int list(const char *path, void *buffer, fuse_fill_dir_t fill, off_t offset,
                struct fuse_file_info *file, enum fuse_readdir_flags flags)
{
    (void)offset, (void)file, (void)flags;
    json_t *folder = find(path), *child;
    const char *name;
    if (!folder)
        return -ENOENT;
    fill(buffer, ".", NULL, 0, 0);
    fill(buffer, "..", NULL, 0, 0);
    json_object_foreach (folder, name, child)
        fill(buffer, name, NULL, 0, 0);
    return 0;
}

/* An open file keeps its text, so that no reader gets halves of two numbers. */
static int open_file(const char *path, struct fuse_file_info *file)
{
    const json_t *node = find(path);
    if (!node)
        return -ENOENT;
    file->fh = (uintptr_t)text_of(node);
    return 0;
}

static int read_file(const char *path, char *buffer, size_t size, off_t offset,
                     struct fuse_file_info *file)
{
    (void)path;
    const char *text = wf_pointer(file->fh);
    text += wf_min((size_t)offset, strlen(text));
    size = wf_min(size, strlen(text));
    memcpy(buffer, text, size);
    return (int)size;
}

static int release_file(const char *path, struct fuse_file_info *file)
{
    (void)path;
    free(wf_pointer(file->fh));
    return 0;
}

const struct fuse_operations wf_vfs_operations = {.init = start,
                                                  .getattr = get_attributes,
                                                  .readdir = list,
                                                  .open = open_file,
                                                  .read = read_file,
                                                  .release = release_file};
