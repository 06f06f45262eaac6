// What clients import: it all resolves, and what Weft does not implement says so.
#include "gtest/base/clean_process.h"

#include <dlfcn.h>
#include <regex>
#include <set>
#include <ucm/api/ucm.h>
#include <ucp/api/device/ucp_host.h>
#include <uct/api/uct.h>

using Exports = CleanProcess;

// The first group of each match.
static std::set<std::string> find_all(const std::string &text, const char *pattern)
{
    std::set<std::string> found;
    std::regex expression(pattern);
    for (std::sregex_iterator match(text.begin(), text.end(), expression), end; match != end;
         ++match)
        found.insert((*match)[1]);
    return found;
}

static std::set<std::string> documented_under(const std::string &heading)
{
    std::string manual = read_file(WF_SOURCE_DIR "/docs/compatibility.md");
    size_t start = manual.find("\n### " + heading + "\n");
    EXPECT_NE(start, std::string::npos) << heading;
    return find_all(manual.substr(start, manual.find("\n#", start + 1) - start), "`(uc[st]_\\w+)`");
}

static ucs_status_t call(const std::string &name)
{
    auto function = reinterpret_cast<ucs_status_t (*)()>(dlsym(RTLD_DEFAULT, name.c_str()));
    return function ? function() : UCS_ERR_NO_ELEM;
}

TEST_F(Exports, UccsVariablesResolve)
{
    for (const char *name :
         {"ucs_config_array_string", "ucs_log_level_names", "ucs_profile_mode_names", "void_class"})
        EXPECT_NE(dlsym(RTLD_DEFAULT, name), nullptr) << name;
}

// This also keeps libuct, whose other functions are only looked up, among the program's libraries.
TEST_F(Exports, UctHasComponents)
{
    uct_component_h *components;
    unsigned count;
    ASSERT_EQ(uct_query_components(&components, &count), UCS_OK);
    EXPECT_GT(count, 0U);
    uct_release_component_list(components);
}

TEST_F(Exports, TheManualListsAllThatAreUnavailable)
{
    std::set<std::string> documented = documented_under("Functions that refuse");
    documented.merge(documented_under("Functions that abort"));
    EXPECT_EQ(documented, find_all(read_file(WF_SOURCE_DIR "/lib/api/ucs_unavailable.c") +
                                       read_file(WF_SOURCE_DIR "/lib/api/uct_unavailable.c"),
                                   "X\\((\\w+)\\)"));
}

TEST_F(Exports, ThoseWithAStatusRefuse)
{
    for (const std::string &name : documented_under("Functions that refuse"))
        EXPECT_THAT(log_of([&] { EXPECT_EQ(call(name), UCS_ERR_UNSUPPORTED) << name; }),
                    HasSubstr("ERROR " + name + " is not implemented"));
}

TEST_F(Exports, TheOthersAbort)
{
    for (const std::string &name : documented_under("Functions that abort"))
        EXPECT_DEATH(call(name), "FATAL " + name + " is not implemented");
}

TEST_F(Exports, MemoryEventsSatisfyOpenMpi)
{
    EXPECT_EQ(ucm_test_events(UCM_EVENT_VM_UNMAPPED), UCS_OK);
    EXPECT_EQ(ucm_test_events(UCM_EVENT_VM_MAPPED), UCS_ERR_UNSUPPORTED);

    constexpr int both = UCM_EVENT_VM_MAPPED | UCM_EVENT_VM_UNMAPPED;
    ucm_set_external_event(both);
    ucm_vm_munmap(nullptr, 0);
    EXPECT_EQ(ucm_test_external_events(both), UCS_OK);
    ucm_unset_external_event(both);
    EXPECT_EQ(ucm_test_external_events(both), UCS_ERR_UNSUPPORTED);
}

TEST_F(Exports, DeviceCallsAreUnsupported)
{
    ucp_device_mem_list_params_t params{};
    ucp_device_local_mem_list_h local = nullptr;
    ucp_device_remote_mem_list_h remote = nullptr;
    std::string log = log_of([&] {
        EXPECT_EQ(ucp_device_local_mem_list_create(&params, &local), UCS_ERR_UNSUPPORTED);
        EXPECT_EQ(ucp_device_remote_mem_list_create(&params, &remote), UCS_ERR_UNSUPPORTED);
        EXPECT_EQ(ucp_device_counter_init(nullptr, nullptr, nullptr), UCS_ERR_UNSUPPORTED);
    });
    EXPECT_THAT(log, HasSubstr("ucp_device_remote_mem_list_create is not supported"));
}
