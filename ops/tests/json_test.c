#include "ops/base/json.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

static void expect_one_list(const char *bytes, size_t length) {
    cJSON *json;
    sd_error err;
    cr_assert_eq(sd_json_parse(bytes, length, &json, &err), SD_OK, "%s", err.text);
    char *printed = cJSON_PrintUnformatted(json);
    cr_expect_str_eq(printed, "{\"a\":[\"//\xc3\xa9\"]}");
    free(printed);
    cJSON_Delete(json);
}

Test(json, reads_files_as_people_save_them) {
    static const char *const texts[] = {
        "\xef\xbb\xbf{\"a\": [\"//\xc3\xa9\"]}\r\n",
        "// one\n{\"a\": /* two */ [\"//\xc3\xa9\",\r\n], // three\n}"};
    static const char utf16[] = "\xff\xfe{\0\"\0a\0\"\0:\0[\0\"\0/\0/\0\xe9\0\"\0]\0}\0";
    for (int i = 0; i < SD_COUNT(texts); i++) expect_one_list(texts[i], strlen(texts[i]));
    expect_one_list(utf16, sizeof utf16 - 1);
}

Test(json, an_error_gives_line_and_column) {
    static const char *const examples[][2] = {
        {"{\"a\": 1,\n \"b\": {\"a\": 2}, \"a\": 3}", "line 2, column 17: duplicate key \"a\""},
        {"{}\n x", "line 2, column 2: unexpected text"},
        {"{\"a\": 1\n \"b\": 2}", "line 2, column 2: not valid JSON"},
        {"{\"a\": [1", "cut off"},
        {"{} /* open", "line 1, column 4: this comment is never closed"},
        {"{\"a\": \"\xe9\"}", "line 1, column 8: this is not UTF-8"},
        {" \n", "empty"},
    };
    for (int i = 0; i < SD_COUNT(examples); i++) {
        cJSON *json;
        sd_error err;
        cr_assert_eq(sd_json_parse(examples[i][0], strlen(examples[i][0]), &json, &err),
                     SD_BAD_INPUT);
        cr_expect(strstr(err.text, examples[i][1]), "%s", err.text);
    }
}
