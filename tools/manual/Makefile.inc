# A manual page and bash completion for every installed program, both from its --help.

manual_programs = $(bin_PROGRAMS) $(dist_bin_SCRIPTS)
manual_pages = $(addsuffix .1,$(manual_programs))
manual_writer = tools/manual/help_to_man tools/manual/help_to_man.awk
EXTRA_DIST += $(manual_writer) tools/manual/completion.bash

if CAN_RUN_PROGRAMS
man1_MANS = $(manual_pages)
CLEANFILES += $(man1_MANS)
endif

$(manual_pages): %.1: % $(manual_writer)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && \
		$(srcdir)/tools/manual/help_to_man $< $(PACKAGE_VERSION) >$@.new && mv $@.new $@

completionsdir = $(datadir)/bash-completion/completions
completions_DATA = $(addprefix tools/manual/completions/,$(notdir $(manual_programs)))
CLEANFILES += $(completions_DATA)

$(completions_DATA): tools/manual/completion.bash
	$(AM_V_GEN)$(MKDIR_P) $(@D) && cat $< >$@
