// Values, names and the environment.
#include "gtest/base/settings_fixture.h"

TEST_F(Settings, HasDefaults)
{
    ASSERT_TRUE(read());
    EXPECT_EQ(log, "");
    EXPECT_EQ(settings.rndv_thresh, WF_SIZE_AUTO);
    EXPECT_EQ(settings.unexpected_budget, 64 * WF_MIB);
    EXPECT_THAT(settings.tcp_families, testing::ElementsAre(AF_INET, AF_INET6));
    EXPECT_FALSE(settings.proto_info);
    for (const wf_setting_t *setting = wf_setting_table; setting->name; setting++)
        EXPECT_EQ(value(setting->name), setting->initial);
}

TEST_F(Settings, ReadsEachSpelling)
{
    const struct {
        const char *name, *given, *meant;
    } cases[] = {
        {"ZCOPY_THRESH", "0", "0"},
        {"ZCOPY_THRESH", "1500b", "1500"},
        {"ZCOPY_THRESH", "8192", "8K"},
        {"ZCOPY_THRESH", " 2 mb ", "2M"},
        {"ZCOPY_THRESH", "3GiB", "3G"},
        {"ZCOPY_THRESH", "INF", "inf"},
        {"RNDV_THRESH", "16k", "intra:16K,inter:16K"},
        {"RNDV_THRESH", "Inter: inf, intra:1m", "intra:1M,inter:inf"},
        {"RNDV_THRESH", "intra:1k,2k", "intra:1K,inter:2K"},
        {"RNDV_THRESH", "inter:4k", "intra:auto,inter:4K"},
        {"RNDV_SCHEME", "GET_ZCOPY", "get_zcopy"},
        {"RNDV_SCHEME", "get_ppln", "get_zcopy"},
        {"RNDV_SCHEME", "rkey_ptr", "get_zcopy"},
        {"RNDV_SCHEME", "put_ppln", "put_zcopy"},
        {"RNDV_SCHEME", "am", "am"},
        {"UNEXPECTED_BUDGET", "inf", "inf"},
        {"TCP_AF_PRIO", "INET6, inet", "inet6,inet"},
        {"TCP_AF_PRIO", "inet,inet", "inet"},
        {"SOCKADDR_TLS_PRIORITY", "RDMACM, tcp,sockcm", "rdmacm,tcp"},
        {"SOCKADDR_TLS_PRIORITY", "sockcm", "tcp"},
        {"SOCKADDR_TLS_PRIORITY", "rdmacm,*", "rdmacm,tcp"},
        {"SOCKADDR_TLS_PRIORITY", "*", "tcp,rdmacm"},
        {"TCP_PORT_RANGE", "7000 - 7100", "7000-7100"},
        {"TCP_PORT_RANGE", "65535", "65535"},
        {"WARN_INVALID_CONFIG", "No", "n"},
        {"NUM_EPS", "2048", "2048"},
        {"NUM_PPN", " 96", "96"},
        {"MAX_EAGER_RAILS", "1", "1"},
        {"MAX_RNDV_RAILS", "INF", "inf"},
        {"SYSROOT", "/proc/../proc/sys/", "/proc/sys"},
        {"ATOMIC_MODE", "Device", "device"},
        {"ATOMIC_MODE", "guess", "cpu"},
        {"IB_SL", " 15 ", "15"},
        {"IB_GID_INDEX", "AUTO", "auto"},
        {"IB_PKEY", "0X80aB", "0xab"},
        {"IB_PKEY", "7fff", "0x7fff"},
        {"UD_TIMEOUT", "30000000.00us", "30s"},
        {"UD_TIMEOUT", "1.5 S", "1500ms"},
        {"UD_TIMEOUT", "120", "2m"},
        {"UD_TIMEOUT", "inf", "inf"},
    };
    for (const auto &each : cases) {
        ASSERT_TRUE(read_with(each.name, each.given)) << log;
        EXPECT_EQ(value(each.name), each.meant) << each.given;
    }
}

TEST_F(Settings, KeepsTheTwoRendezvousThresholdsApart)
{
    ASSERT_TRUE(read_with("RNDV_THRESH", "intra:100,inter:200"));
    EXPECT_EQ(settings.rndv_thresh_intra, 100U);
    EXPECT_EQ(settings.rndv_thresh, 200U);
}

TEST_F(Settings, TakesLanesForRails)
{
    setenv("UCX_MAX_EAGER_LANES", "2", 1);
    setenv("UCX_MAX_RNDV_LANES", "3", 1);
    ASSERT_TRUE(read_with("MAX_RMA_LANES", "4"));
    EXPECT_EQ(log, "");
    EXPECT_EQ(settings.max_eager_rails, 2U);
    EXPECT_EQ(settings.max_rndv_rails, 3U);
    EXPECT_EQ(settings.max_rma_rails, 4U);
}

TEST_F(Settings, RefusesABadValueAndListsTheGoodOnes)
{
    const struct {
        std::string name;
        std::vector<std::string> given;
        const char *hint;
    } cases[] = {
        {"ZCOPY_THRESH",
         {"", "-1", "1.5k", "8x", "k", "8ib", "16384P", "99999999999999999999"},
         "inf or auto"},
        {"RNDV_THRESH", {"", "8,192", "intra", "intra4k", "node:4k"}, "intra:SIZE"},
        {"RNDV_SCHEME", {"", "get"}, "get_zcopy put_zcopy"},
        {"UNEXPECTED_BUDGET", {"0", "auto"}, "not 0"},
        {"TCP_AF_PRIO", {"", "inet,ipx"}, "inet and inet6"},
        {"SOCKADDR_TLS_PRIORITY", {"", "tcp,rdma"}, "tcp and rdmacm"},
        {"TCP_PORT_RANGE", {"", "9-8", "65536", "0-80", "80-", "80,81"}, "FIRST-LAST"},
        {"MAX_RMA_RAILS", {"", "0", "-1", "two"}, "from 1"},
        {"SYSROOT", {"", "/no/such/folder", "/proc/version"}, "folder that exists"},
        {"ATOMIC_MODE", {"", "hca"}, "cpu, device"},
        {"IB_SL", {"", "16", "-1", "1k"}, "0 to 15"},
        {"IB_TRAFFIC_CLASS", {"256", "inf"}, "0 to 255"},
        {"IB_PKEY", {"", "0", "0x", "0x8000", "0x10001", "g"}, "hexadecimal"},
        {"UD_TIMEOUT", {"", "0", "s", "5d", "-1s", "99999999999m"}, "500ms"},
        {"LOG_LEVEL", {"loud"}, "FATAL ERROR WARN"},
        {"PROTO_INFO", {"maybe"}, "used"},
        {"WARN_UNUSED_ENV_VARS", {"2"}, "y or n"},
        {"TLS", {"", "^", "all,tcp", "^all", "tcp,^sm", "\\sm", "tpc", "tcp:main"}, "rc_verbs"},
        {"NET_DEVICES", {"all,lo", "lo,^eth0", "mlx5_[3-0]", "mlx5_[0,1]", "a]"}, "mlx5_[0-3]:1"},
    };
    for (const auto &each : cases) {
        for (const std::string &given : each.given) {
            EXPECT_FALSE(read_with(each.name, given)) << each.name << "=" << given;
            EXPECT_THAT(log, AllOf(HasSubstr("UCX_" + each.name + "=" + given + ":"),
                                   HasSubstr(each.hint)));
        }
    }
}

TEST_F(Settings, RefusesAValueThatDoesNotFit)
{
    EXPECT_TRUE(read_with("NET_DEVICES", std::string(WF_SETTING_TEXT_SIZE - 1, 'x')));
    EXPECT_FALSE(read_with("NET_DEVICES", std::string(WF_SETTING_TEXT_SIZE, 'x')));
    EXPECT_THAT(log, HasSubstr("UCX_NET_DEVICES is 512 characters long"));
}

TEST_F(Settings, ShowsTheProtocolsThatAreAskedFor)
{
    for (auto [given, shown] :
         {std::pair{"y", true}, {"USED", true}, {"n", false}, {"auto", false}}) {
        ASSERT_TRUE(read_with("PROTO_INFO", given));
        EXPECT_EQ(settings.proto_info, shown) << given;
        EXPECT_EQ(wf_settings_shows_protocols(&settings, "tagged message"), shown) << given;
    }

    ASSERT_TRUE(read_with("PROTO_INFO", "*TAG*host*"));
    EXPECT_TRUE(settings.proto_info);
    EXPECT_TRUE(wf_settings_shows_protocols(&settings, "tagged message from host memory"));
    EXPECT_FALSE(wf_settings_shows_protocols(&settings, "put from host memory"));

    ASSERT_TRUE(read_with("LOG_LEVEL", "debug"));
    EXPECT_TRUE(settings.proto_info);
}

TEST_F(Settings, LetsAPrefixOverride)
{
    setenv("MPI_UCX_TLS", "self", 1);
    setenv("UCX_TLS", "tcp", 1);
    setenv("UCX_ZCOPY_THRESH", "1k", 1);
    ASSERT_TRUE(read("MPI"));
    EXPECT_EQ(value("TLS"), "self");
    EXPECT_EQ(value("ZCOPY_THRESH"), "1K");
    for (const char *prefix : {"OSHMEM", "", static_cast<const char *>(nullptr)}) {
        ASSERT_TRUE(read(prefix));
        EXPECT_EQ(value("TLS"), "tcp");
        EXPECT_EQ(log, "");
    }
}

TEST_F(Settings, AcceptsTheOtherSettingsOfUcxInSilence)
{
    for (const char *name : {"PROTO_ENABLE", "DC_SL", "RC_MLX5_TX_QUEUE_LEN", "MM_FIFO_SIZE",
                             "TCP_CM_REUSEADDR", "CUDA_IPC_CACHE", "CONFIG_DIR"}) {
        EXPECT_TRUE(read_with(name, "1"));
        EXPECT_EQ(log, "") << name;
    }
}

// A name is warned of once per process, so these tests make new ones for each repeat.
static std::string misspell(const std::string &name)
{
    static int count = 0;
    return name + std::to_string(count++);
}

TEST_F(Settings, WarnsOnceOfAnUnknownNameWithTheNearest)
{
    for (std::string meant : {"NET_DEVICES", "IB_GID_INDEX", "MAX_RNDV_RAILS"}) {
        std::string given = misspell(meant.substr(1));
        ASSERT_TRUE(read_with(given, "1"));
        EXPECT_THAT(log, AllOf(HasSubstr("UCX_" + given + " is not a setting"),
                               HasSubstr("nearest name is UCX_" + meant + ".")));
        ASSERT_TRUE(read_with(given, "1"));
        EXPECT_EQ(log, "");
    }
}

TEST_F(Settings, CanHideThatWarning)
{
    setenv(misspell("UCX_UNHEARD_OF").c_str(), "1", 1);
    ASSERT_TRUE(read_with("WARN_UNUSED_ENV_VARS", "n"));
    EXPECT_EQ(log, "");
}

TEST_F(Settings, SurvivesAVeryLongName)
{
    ASSERT_TRUE(read_with(misspell("A") + std::string(5000, 'A'), "1"));
    EXPECT_THAT(log, HasSubstr("is not a setting"));
}
