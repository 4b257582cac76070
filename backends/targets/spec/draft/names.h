/* The words of a name: "rowStride_x2" is row, stride, x and 2. */
#ifndef SD_DRAFT_NAMES_H
#define SD_DRAFT_NAMES_H

#include <stdbool.h>

typedef struct sd_name {
    int count;
    char word[16][32]; /* in lower case */
} sd_name;

sd_name sd_name_split(const char *name);
/* A list has spaces between its words. */
bool sd_is_listed(const char *word, const char *list);
bool sd_name_has(const sd_name *name, const char *list);

#endif
