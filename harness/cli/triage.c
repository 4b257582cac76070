#include "harness/cli/cli.h"
#include "harness/supervisor/sweep/sweep.h"
#include "ops/catalogue/registry.h"
#include "reports/baseline.h"
#include "reports/digest.h"
#include "reports/terminal.h"

#include <stdlib.h>

typedef struct name_list {
    const char **name;
    int count;
} name_list;

static void add_name(name_list *list, const char *name) {
    if (list->count % 1024 == 0)
        list->name = sd_resize(list->name, (size_t)list->count + 1024, sizeof *list->name);
    list->name[list->count++] = name;
}

/* What a filter may name although no finding has it. */
static void add_valid_names(const cJSON *report, const char *key, name_list *list) {
    if (strcmp(key, "op") == 0)
        for (int i = 0; i < sd_op_count(); i++) add_name(list, sd_op_at(i)->name);
    if (strcmp(key, "cause") == 0)
        for (int i = 0; i < SD_CAUSE_COUNT; i++) add_name(list, sd_causes[i]->name);
    if (strcmp(key, "symptom") == 0)
        for (int i = 0; i < SD_SYMPTOM_COUNT; i++) add_name(list, sd_symptom_names[i]);
    if (strcmp(key, "status") == 0)
        for (int i = 0; i < SD_OTHER_STATUS; i++) add_name(list, sd_standing_names[i]);
    SD_JSON_EACH(row, sd_json_get(report, "coverage"))
        if (sd_json_text(row, key, NULL)) add_name(list, sd_json_text(row, key, ""));
    SD_JSON_EACH(finding, sd_json_get(report, "findings"))
        add_name(list, sd_json_text(finding, key, ""));
}

/* `flag` is "--" and a finding's key. */
static sd_status filter(const sd_arguments *arguments, const char *flag, const cJSON *whole,
                        cJSON *findings, sd_error *err) {
    const char *words = sd_flag_text(arguments, flag), *key = flag + 2;
    if (!words) return SD_OK;
    /* The list starts with the findings that are left, in their order. */
    name_list list = {0};
    SD_JSON_EACH(finding, findings) add_name(&list, sd_json_text(finding, key, ""));
    add_valid_names(whole, key, &list);
    bool *chosen = sd_alloc((size_t)list.count, sizeof *chosen);
    const sd_status status = sd_select_names(words, key, list.name, list.count, chosen, NULL, err);
    int at = 0;
    for (cJSON *finding = findings->child, *next; finding && status == SD_OK; finding = next) {
        next = finding->next;
        if (!chosen[at++]) cJSON_Delete(cJSON_DetachItemViaPointer(findings, finding));
    }
    free(chosen);
    free(list.name);
    return status;
}

/* Each filter is checked against all of the findings, which a list of references leaves whole. */
static sd_status apply_filters(const sd_arguments *arguments, cJSON *report, cJSON **chosen,
                               sd_error *err) {
    static const char *const flags[] = {"--op", "--cause", "--status", "--symptom", "--target"};
    *chosen = cJSON_CreateArray();
    for (cJSON *finding = sd_json_get(report, "findings")->child; finding; finding = finding->next)
        cJSON_AddItemReferenceToArray(*chosen, finding);
    for (int i = 0; i < SD_COUNT(flags); i++)
        SD_TRY(filter(arguments, flags[i], report, *chosen, err));
    return SD_OK;
}

static void print_list(const sd_screen *screen, const cJSON *report, int hidden) {
    const cJSON *findings = sd_json_get(report, "findings");
    SD_JSON_EACH(finding, findings) sd_print_finding_briefly(screen, finding, true);
    if (findings->child) sd_say(screen, SD_NORMAL, "\n");
    sd_print_gaps(screen, report);
    sd_print_totals(screen, report);
    if (hidden)
        sd_say(screen, SD_WARN, "The filters leave out %s more.\n", sd_grouped(hidden).text);
    if (findings->child)
        sd_say(screen, SD_DIM, "Add a finding's id to the command to see it in full.\n");
}

static int show(const sd_arguments *arguments, const sd_outputs *outputs, cJSON *report,
                sd_error *err) {
    const cJSON *one = NULL;
    cJSON *chosen = NULL;
    if (outputs->baseline) sd_report_apply_baseline(report, outputs->baseline);
    sd_status status = apply_filters(arguments, report, &chosen, err);
    if (status == SD_OK && arguments->word_count > 1)
        status = sd_report_find(report, arguments->word[1], &one, err);
    cJSON *all = cJSON_DetachItemFromObjectCaseSensitive(report, "findings");
    sd_json_set(report, "findings", chosen);
    if (status == SD_OK) status = sd_outputs_write(outputs, report, err);
    if (status == SD_OK && one) sd_print_finding_in_full(&outputs->screen, one);
    if (status == SD_OK && !one)
        print_list(&outputs->screen, report, cJSON_GetArraySize(all) - cJSON_GetArraySize(chosen));
    if (status == SD_OK) sd_outputs_announce(outputs);
    const bool has_new = one ? sd_counts_as_new(one) : sd_report_count_new(report) > 0;
    cJSON_DeleteItemFromObjectCaseSensitive(report, "findings");
    cJSON_Delete(all);
    if (status == SD_OK) err->text[0] = '\0';
    return status == SD_OK && has_new ? SD_EXIT_FINDINGS : sd_exit_status(status);
}

static sd_status annotate(const sd_arguments *arguments, const sd_outputs *outputs, cJSON *report,
                          sd_error *err) {
    static const char *const flags[] = {"--note", "--link"};
    const cJSON *found;
    if (arguments->word_count < 2)
        return sd_fail(err, SD_BAD_INPUT, "--note and --link need a finding's id after the report");
    SD_TRY(sd_report_find(report, arguments->word[1], &found, err));
    cJSON *finding = (cJSON *)found;
    for (int i = 0; i < SD_COUNT(flags); i++) {
        const char *text = sd_flag_text(arguments, flags[i]);
        if (text) cJSON_DeleteItemFromObjectCaseSensitive(finding, flags[i] + 2);
        if (text && *text) sd_json_set_text(finding, flags[i] + 2, text);
    }
    sd_report_mend_text(finding);
    SD_TRY(sd_outputs_write(outputs, report, err));
    sd_print_finding_briefly(&outputs->screen, finding, true);
    sd_outputs_announce(outputs);
    return SD_OK;
}

static int triage(const sd_arguments *arguments, sd_error *err) {
    const bool annotates = sd_flag_text(arguments, "--note") || sd_flag_text(arguments, "--link");
    sd_outputs outputs;
    cJSON *report = NULL;
    sd_status status =
        sd_outputs_read(arguments, annotates ? arguments->word[0] : NULL, NULL, &outputs, err);
    if (status == SD_OK) status = sd_report_load(arguments->word[0], &report, err);
    if (status == SD_OK && annotates) status = annotate(arguments, &outputs, report, err);
    const int exit_status = status == SD_OK && !annotates ? show(arguments, &outputs, report, err)
                                                          : sd_exit_status(status);
    cJSON_Delete(report);
    sd_outputs_free(&outputs);
    return exit_status;
}

const sd_command sd_triage_command = {
    "triage",
    "REPORT [FINDING_ID] [options]",
    "List a report's findings, new ones and silent corruption first; or show one in full.\n"
    "The start of an id is enough. Filters also apply to the files written. No kernel is run.",
    "  strideck triage strideck-report.json --status new --cause strides,offset\n"
    "  strideck triage strideck-report.json 3fa9\n"
    "  strideck triage baseline.json 3fa9 --note 'waits for the next driver'\n"
    "  strideck triage strideck-report.json --html report.html\n",
    1,
    2,
    triage,
    {{"--op", "LIST", "only findings in these ops"},
     {"--cause", "LIST", "such as strides,index_overflow"},
     {"--status", "LIST", "new, worse, known, fixed, not_run"},
     {"--symptom", "LIST", "such as stray_write,crash"},
     {"--target", "LIST", "by name"},
     {"--note", "TEXT", "save this with the finding; later runs keep it; '' removes it"},
     {"--link", "URL", "likewise, for a tracker's page"},
     SD_REPORT_FLAGS,
     {"--json", "FILE", "the report, with these statuses and filters; - is stdout"}}};
