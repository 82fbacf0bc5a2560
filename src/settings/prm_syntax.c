/* libconfig parses a .prm file, but is not trusted with its values: version 1.5 wraps a large
 * integer silently, and refuses [0, 4.5] for mixing types. So each bare value reaches it as
 * ["text"] and is converted later, as one from the command line is. (Plain quotes would not do:
 * libconfig joins adjacent strings, and would read `1 2` as 12.) */
#include "settings/table.h"

#include <string.h>

/* libconfig compares each name with all before it. Only a sweep has many. */
enum { MOST_ASSIGNMENTS = 20000 };

static const char WORD[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.+-";
static const char BYTE_ORDER_MARK[] = "\xEF\xBB\xBF";

/* The end of the comment or white space at `text`: `text` if there is none, NULL if unclosed. */
static const char *blank_end(const char *text)
{
    if (text[0] == '#' || strncmp(text, "//", 2) == 0)
        return text + strcspn(text, "\n");
    if (strncmp(text, "/*", 2) != 0)
        return text + strspn(text, " \t\r\n\f");
    const char *close = strstr(text + 2, "*/");
    return close ? close + 2 : NULL;
}

/* NULL if the string is not closed on its line. */
static const char *string_end(const char *text)
{
    for (text++; *text && *text != '\n'; text++) {
        if (*text == '"')
            return text + 1;
        if (*text == '\\' && (text[1] == '"' || text[1] == '\\'))
            text++;
    }
    return NULL;
}

static bool assignment_follows(const char *text)
{
    for (const char *end = blank_end(text); end && end != text; end = blank_end(text))
        text = end;
    return *text == '=' || *text == ':';
}

static char *put_word(char *out, const char *word, size_t length)
{
    if (!assignment_follows(word + length))
        return stpcpy(mempcpy(stpcpy(out, "[\""), word, length), "\"]");
    for (size_t i = 0; i < length; i++)
        *out++ = (char)(word[i] == '.' ? NAME_DOT : word[i]);
    return out;
}

/* Rewrites the token at `text`, and returns its end, or NULL if it has none. */
static const char *put_token(const char *text, char **out)
{
    const char *end = *text == '"' ? string_end(text) : blank_end(text);
    if (end != text) {
        if (end)
            *out = mempcpy(*out, text, (size_t)(end - text));
        return end;
    }
    const size_t length = strspn(text, WORD);
    if (length > 0) {
        *out = put_word(*out, text, length);
        return text + length;
    }
    *(*out)++ = (char)(*text == '[' ? '(' : *text == ']' ? ')' : *text);
    return text + 1;
}

bool syntax_prepare(const char *text, struct pool *pool, const char **prepared, int *line,
                    sieve_error *error)
{
    char *out = TAKE(pool, char, (int64_t)(strlen(text) * strlen("[\"0\"]") + sizeof "\n"));
    TRY(pool_check(pool, error));
    *prepared = out;
    if (strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        text += strlen(BYTE_ORDER_MARK);
    int assignments = 0;
    for (*line = 1; *text;) {
        if ((*text == '=' || *text == ':') && ++assignments > MOST_ASSIGNMENTS)
            return FAIL(error, SIEVE_BAD_SETTING, "there are over %d settings; set each key once",
                        MOST_ASSIGNMENTS);
        const char *end = put_token(text, &out);
        if (!end)
            return FAIL(error, SIEVE_BAD_SETTING, "%s",
                        *text == '"' ? "a string has no closing quote (a backslash is written \\\\)"
                                     : "a comment has no closing */");
        for (; text < end; text++)
            *line += *text == '\n';
    }
    *out = '\n'; /* libconfig wants one after a last comment */
    return true;
}
