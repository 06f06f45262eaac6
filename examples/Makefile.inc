# Example programs, installed as sources where UCX installs its own.

examplesdir = $(datadir)/ucx/examples
dist_examples_DATA = examples/ucp_client_server.c examples/ucp_hello_world.c \
	examples/uct_hello_world.c

if HAVE_EXAMPLES
examples_execdir = $(bindir)
examples_exec_PROGRAMS = $(dist_examples_DATA:.c=)
# Those of each program that sets none of its own.
LDADD = $(PUBLIC_LIBS)
endif
