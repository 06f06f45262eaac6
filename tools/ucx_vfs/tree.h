/* The file system: the JSON of weft top, with a folder for each object and array. */
#ifndef WF_TOOLS_UCX_VFS_TREE_H
#define WF_TOOLS_UCX_VFS_TREE_H

#define FUSE_USE_VERSION 31
#include <fuse.h>

/* For one thread. */
extern const struct fuse_operations wf_vfs_operations;

#endif
