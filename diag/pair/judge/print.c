/* A pair's report as text. */
#include "diag/pair/judge/judge.h"

#include "base/text.h"
#include "report/table.h"

#include <stdlib.h>

/* Two such columns fit PAGE_WIDTH, with a field's name and the word "differs". */
#define HOST_VALUE_WIDTH 36

static bool is_uneventful_cell(const cJSON *check)
{
    return is_interop_cell(check) && outcome_of(check) <= OUTCOME_PASS;
}

/* Any two hosts differ in these fields, so they are not marked. */
static bool is_identity(const char *field)
{
    return strcmp(field, "hostname") == 0 || strcmp(field, "address") == 0;
}

static void mark_differences(cJSON *table)
{
    for (cJSON *row = table->child->next; row != NULL; row = row->next) {
        const char *field = fact_text(cJSON_GetArrayItem(row, 0), NULL);
        const char *here = fact_text(cJSON_GetArrayItem(row, 1), NULL);
        const char *there = fact_text(cJSON_GetArrayItem(row, 2), NULL);
        if (!is_identity(field) && strcmp(here, there) != 0)
            json_add_text(row, NULL, "differs");
    }
}

static void shorten_long_values(const cJSON *table)
{
    JSON_EACH (row, table)
        for (cJSON *cell = row->child; cell != NULL; cell = cell->next) {
            if (strlen(cell->valuestring) <= HOST_VALUE_WIDTH)
                continue;
            char start[HOST_VALUE_WIDTH - 2];
            fs_text_copy(start, sizeof start, cell->valuestring);
            cJSON_SetValuestring(cell, phrase("%s...", start).text);
        }
}

/* Puts each heading such as "verbs, to-peer" on two lines, so that all providers fit PAGE_WIDTH. */
static void split_headings(cJSON *table)
{
    cJSON *directions = cJSON_CreateArray();
    JSON_EACH (heading, json_first(table)) {
        char *comma = strstr(heading->valuestring, ", ");
        json_add_text(directions, NULL, comma != NULL ? comma + 2 : "");
        if (comma != NULL)
            *comma = '\0';
    }
    if (!has_rows(table) || !cJSON_InsertItemInArray(table, 1, directions))
        cJSON_Delete(directions);
}

static void label_rows(const cJSON *table)
{
    JSON_EACH (row, table)
        if (row->child != NULL)
            cJSON_SetValuestring(row->child, label_of(row->child->valuestring).text);
}

static void print_retransmissions(const cJSON *report, FILE *stream)
{
    const char *gap = "\n";
    JSON_EACH (check, json_get(report, "checks")) {
        struct text_buffer line = {0};
        put_retransmissions(&line, check);
        if (line.length > 0 && !line.failed) {
            fputs(gap, stream);
            gap = "";
            print_wrapped(stream, 0, line.text);
        }
        free(text_buffer_take(&line));
        /* The list of checks gives no reason for a skip, and a reader could take this one for a
         * pass. */
        if (is_loss_check(check) && outcome_of(check) == OUTCOME_SKIP) {
            fputs(gap, stream);
            gap = "";
            print_wrapped(stream, 0, fact_text(check, "summary"));
        }
    }
}

void pair_print(const cJSON *report, bool verbose, FILE *stream)
{
    print_checks(report, verbose, verbose ? NULL : is_uneventful_cell, stream);
    cJSON *tables = cJSON_CreateArray();
    cJSON *hosts = json_add_array(tables, NULL);
    if (json_first(json_get(report, "remote")) != NULL)
        tabulate_hosts(report, hosts);
    if (has_rows(hosts))
        mark_differences(hosts);
    if (!verbose)
        shorten_long_values(hosts);
    cJSON *cells = json_add_array(tables, NULL);
    tabulate_interop(report, cells);
    split_headings(cells);
    JSON_EACH (table, tables) {
        if (!has_rows(table))
            continue;
        fputc('\n', stream);
        label_rows(table);
        print_table(table, stream);
    }
    cJSON_Delete(tables);
    print_retransmissions(report, stream);
    const cJSON *order = fact_find(json_get(report, "checks"), "id", "byte-order");
    if (order != NULL)
        fprintf(stream, "\n%s\n", fact_text(order, "summary"));
}
