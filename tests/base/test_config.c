#include "support/test.h"

#include "base/config/config.h"
#include "base/config/config_tree.h"
#include "base/text/text.h"

static void free_config(void *config) {
    dc_config_free(config);
}

/* NULL, with an error, on failure. `override` may be NULL. */
static dc_config *open_file(const char *path, const char *override) {
    dc_config *config;
    dc_status status = dc_config_open(test_ctx(), &config, path, &override, override != NULL);
    ck_assert((status == DC_OK) == (config != NULL));
    return test_defer(free_config, config);
}

/* With ' in place of ". */
static const char *write_json(const char *name, const char *text) {
    char *copy = memcpy(test_alloc(strlen(text) + 1, 1), text, strlen(text) + 1);
    for (char *quote = copy; (quote = strchr(quote, '\''));) *quote = '"';
    return test_write(name, copy);
}

static dc_config *open_text(const char *text, const char *override) {
    return open_file(write_json("c.json", text), override);
}

START_TEST(values_are_read_and_absent_ones_take_their_defaults) {
    dc_config *c =
        open_text("{'n': 3, 'x': 0.5, 'on': true, 's': 'b', 'list': [1, 2], 'no': null}", NULL);
    int list[4];
    ck_assert_int_eq(dc_config_int(c, "n", 0, 3), 3);
    ck_assert_double_eq(dc_config_number(c, "x", 0, 1), 0.5);
    ck_assert(dc_config_bool_or(c, "on", false));
    ck_assert_int_eq(dc_config_choice(c, "s", (const char *[]){"a", "b", NULL}, -1), 1);
    ck_assert_int_eq(dc_config_ints(c, "list", list, 1, 4, 0, 9), 2);
    ck_assert_int_eq(list[1], 2);
    ck_assert_int_eq(dc_config_int_or(c, "no", 0, 9, 7), 7);
    ck_assert_int_eq(dc_config_int_or(dc_config_section(c, "absent"), "n", 0, 9, 8), 8);
    dc_config_finish(c);
    test_expect_ok();
}
END_TEST

START_TEST(a_wrong_value_names_its_path_and_what_would_do) {
    dc_config *c = dc_config_section(
        open_text("{'a': {'n': 4, 'x': 1.5, 's': 'FNP', 'on': 1, 'list': [1, 2, 3]}}", NULL), "a");
    int list[3];
    ck_assert_int_eq(dc_config_int(c, "n", 1, 3), 1);
    test_expect_error("c.json: a.n: expected a whole number from 1 to 3, not 4");
    dc_config_int(c, "x", 1, 3);
    test_expect_error("a.x: expected a whole number from 1 to 3, not 1.5");
    dc_config_number(c, "s", 0, 1);
    test_expect_error("a.s: expected a number from 0 to 1, not \"FNP\"");
    dc_config_choice(c, "s", (const char *[]){"FPN", "PAN", NULL}, 0);
    test_expect_error("a.s: unknown value \"FNP\"; use one of: FPN, PAN");
    dc_config_bool_or(c, "on", false);
    test_expect_error("a.on: expected true or false, not 1");
    dc_config_ints(c, "list", list, 2, 2, 0, 9);
    test_expect_error("a.list: expected a list of 2, not [1,2,3]");
    dc_config_ints(c, "list", list, 3, 3, 0, 2);
    test_expect_error("a.list: expected a whole number from 0 to 2, not 3");
    dc_config_section(c, "n");
    test_expect_error("a.n: expected an object, not 4");
    dc_config_string(c, "missing");
    test_expect_error("a.missing: this key is required");
}
END_TEST

START_TEST(an_unknown_key_is_refused_with_a_suggestion) {
    static const char *const cases[][2] = {
        {"{'data': {'bacth_size': 2}}",
         "data.bacth_size: unknown key; did you mean \"batch_size\"?"},
        {"{'data': {'CLASSES': []}}", "data.CLASSES: unknown key; did you mean \"classes\"?"},
        {"{'Classes': []}", "c.json: Classes: unknown key; did you mean data.classes?"},
        {"{'data': {'size': 1}}", "data.size: unknown key; the nearest is "},
    };
    for (int i = 0; i < DC_COUNT(cases); i++) {
        dc_config *root = open_text(cases[i][0], NULL), *data = dc_config_section(root, "data");
        dc_config_has(data, "batch_size");
        dc_config_has(data, "classes");
        dc_config_finish(root);
        test_expect_error(cases[i][1]);
    }
    dc_config_int(open_text("{'total_epoch': 1}", NULL), "total_epochs", 1, 9);
    test_expect_error("total_epoch: unknown key; did you mean \"total_epochs\"?");
}
END_TEST

START_TEST(objects_merge_over_the_base_and_all_else_replaces_it) {
    write_json("deep/root.json", "{'a': {'x': 1, 'y': 2, 'gone': 3}, 'list': [1, 2, 3]}");
    write_json("deep/middle.json", "{'a': {'y': 5}, 'base': 'root.json'}");
    dc_config *c =
        open_text("{'base': 'deep/middle.json', 'a': {'gone': null}, 'list': [9]}", NULL);
    dc_config *a = dc_config_section(c, "a");
    int list[3];
    ck_assert_int_eq(dc_config_int(a, "x", 0, 9), 1);
    ck_assert_int_eq(dc_config_int(a, "y", 0, 9), 5);
    ck_assert_int_eq(dc_config_ints(c, "list", list, 0, 3, 0, 9), 1);
    dc_config_finish(c);
    test_expect_ok();
    ck_assert_ptr_null(strstr(dc_config_text(c), "base"));
}
END_TEST

START_TEST(a_shipped_config_is_its_file) {
    int count = 0;
    for (const dc_shipped_config *s = dc_shipped_configs; s->name; s++, count++) {
        char path[256] = "", text[256] = "";
        dc_append(path, sizeof path, "configs/%s.json", s->name);
        dc_append(text, sizeof text, "{'base': 'detc:%s'}", s->name);
        dc_config *file = open_file(path, NULL), *shipped = open_text(text, NULL);
        test_expect_ok();
        ck_assert_str_eq(dc_config_text(shipped), dc_config_text(file));
    }
    ck_assert_int_ge(count, 2);
}
END_TEST

START_TEST(an_override_is_json_or_else_a_string) {
    const char *text = "{'a': {'x': 1, 'y': 2}}";
    dc_config *a = dc_config_section(open_text(text, "a.x=8"), "a");
    ck_assert_int_eq(dc_config_int(a, "x", 0, 9), 8);
    ck_assert_int_eq(dc_config_int(a, "y", 0, 9), 2);
    a = dc_config_section(open_text(text, "a={\"y\": 4}"), "a");
    ck_assert_int_eq(dc_config_int(a, "x", 0, 9) + dc_config_int(a, "y", 0, 9), 5);
    a = dc_config_section(open_text(text, "new.path=1/a=b.pt"), "new");
    ck_assert_str_eq(dc_config_string(a, "path"), "1/a=b.pt");
    ck_assert(!dc_config_has(open_text(text, "a=null"), "a"));
    test_expect_ok();
    ck_assert_ptr_null(open_text(text, "a.x"));
    ck_assert_int_eq(dc_ctx_status(test_ctx()), DC_ERR_USAGE);
    test_expect_error("an override is written KEY=VALUE, not \"a.x\"");
}
END_TEST

START_TEST(a_malformed_file_is_refused_with_its_cause) {
    static const char *const cases[][2] = {
        {"", "c.json:1:1: the JSON ends too early"},
        {"[1]", "a config is a JSON object"},
        {"{\n'a': 1,\n}\n", "remove the comma before this bracket"},
        {"{'a': [1, ]}", "c.json:1:11: remove the comma before this bracket"},
        {"{\n// why\n'a': 1}", "JSON has no comments"},
        {"{'a': True}", "c.json:1:7: write true, in lower case"},
        {"{'a': {'x': 1, 'x': 2}}", "the key \"x\" is given twice"},
        {"{'base': 7}", "base: expected the name of a config file"},
        {"{'base': 'c.json'}", "in a circle"},
        {"{'base': 'nowhere.json'}", "c.json: base: there is no file "},
        {"{'base': 'detc:shape'}", "no config is shipped as \"detc:shape\"; use one of: detc:"},
    };
    for (int i = 0; i < DC_COUNT(cases); i++) {
        ck_assert_ptr_null(open_text(cases[i][0], NULL));
        test_expect_error(cases[i][1]);
    }
    ck_assert_ptr_null(open_file(test_write("c.json", "{'a': 1}"), NULL));
    test_expect_error("plain double quotes");
}
END_TEST

START_TEST(byte_order_marks_and_utf16_are_read) {
    static const char utf16[] = "\xFF\xFE{\0\"\0n\0\"\0:\0"
                                "7\0}";
    dc_config *wide = open_file(test_write_bytes("c.json", utf16, sizeof utf16), NULL);
    dc_config *marked = open_text("\xEF\xBB\xBF{\r\n'n': 7\r\n}\r\n", NULL);
    test_expect_ok();
    ck_assert_int_eq(dc_config_int(wide, "n", 0, 9), 7);
    ck_assert_int_eq(dc_config_int(marked, "n", 0, 9), 7);
}
END_TEST

TEST_SUITE(config, values_are_read_and_absent_ones_take_their_defaults,
           a_wrong_value_names_its_path_and_what_would_do,
           an_unknown_key_is_refused_with_a_suggestion,
           objects_merge_over_the_base_and_all_else_replaces_it, a_shipped_config_is_its_file,
           an_override_is_json_or_else_a_string, a_malformed_file_is_refused_with_its_cause,
           byte_order_marks_and_utf16_are_read)
