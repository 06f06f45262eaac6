// The settings as ucx_info and the manual show them.
#include "gtest/base/settings_fixture.h"

using Print = Settings;

constexpr int EVERYTHING = UCS_CONFIG_PRINT_CONFIG | UCS_CONFIG_PRINT_HEADER | UCS_CONFIG_PRINT_DOC;

TEST_F(Print, FollowsItsFlags)
{
    ASSERT_TRUE(read_with("TLS", "tcp"));
    EXPECT_EQ(print(0), "");
    EXPECT_EQ(print(UCS_CONFIG_PRINT_HEADER), "#\n# Title\n#\n\n");
    EXPECT_THAT(print(), AllOf(testing::StartsWith("UCX_TLS=tcp\n"), Not(HasSubstr("#"))));
    EXPECT_THAT(print(EVERYTHING), HasSubstr("# The transports to use.\n#\n# syntax:    all,"));
    EXPECT_THAT(print(UCS_CONFIG_PRINT_CONFIG | UCS_CONFIG_PRINT_COMMENT_DEFAULT),
                testing::StartsWith("UCX_TLS=tcp\n# UCX_NET_DEVICES=all\n"));
}

TEST_F(Print, ListsWhatIsWithoutEffect)
{
    ASSERT_TRUE(read_text("UCX_PROTO_ENABLE=y\nUCX_DC_SL=3\nUCX_PROTO_ENABLE=n\n"));
    EXPECT_THAT(print(UCS_CONFIG_PRINT_CONFIG | UCS_CONFIG_PRINT_HEADER),
                AllOf(HasSubstr("without effect"),
                      testing::EndsWith("#\nUCX_DC_SL=3\nUCX_PROTO_ENABLE=n\n")));
    EXPECT_THAT(print(EVERYTHING), HasSubstr(" MAX_PRIORITY_EPS"));
}

TEST_F(Print, GivesAFileThatReadsBack)
{
    ASSERT_TRUE(read_text("UCX_TLS=^ib\nUCX_RNDV_THRESH=intra:1k\nUCX_DC_SL=3\n"));
    std::string printed = print(EVERYTHING);
    ASSERT_TRUE(read_text(printed));
    EXPECT_EQ(log, "");
    EXPECT_EQ(print(EVERYTHING), printed);
}

TEST_F(Print, ManyIgnoredSettingsCrowdOutNoOther)
{
    std::string text;
    for (const char *name : {"PROTOS", "MODULES", "TOPO_PRIO", "ALLOC_PRIO", "GDB_COMMAND"})
        text += std::string("UCX_") + name + "=" + std::string(600, 'x') + "\n";
    ASSERT_TRUE(read_text(text + "UCX_TLS=tcp\n"));
    EXPECT_THAT(print(), AllOf(HasSubstr("UCX_TLS=tcp\n"),
                               testing::EndsWith("=" + std::string(600, 'x') + "\n")));
}

TEST_F(Print, TheManualHasEveryWordThatASettingTakes)
{
    std::string manual = read_file(WF_SOURCE_DIR "/docs/settings.md");
    for (const wf_setting_t *setting = wf_setting_table; setting->name; setting++) {
        char text[WF_SETTING_SYNTAX_SIZE] = "";
        if (setting->type->list_words)
            setting->type->list_words(text, sizeof text);
        std::istringstream words(text);
        for (std::string word; words >> word;)
            EXPECT_NE(manual.find("`" + word + "`"), std::string::npos) << word;
    }
}
