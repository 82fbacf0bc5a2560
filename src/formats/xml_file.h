/* XML files, through libxml2 and XPath. */
#pragma once

#include "base/memory.h"

#include <libxml/xpath.h>

struct xml_file {
    xmlDoc *document;
    xmlXPathContext *context;
};

/* Nothing outside the file is loaded. Errors name the file. */
bool xml_file_open(const char *path, struct xml_file *file, sieve_error *error);
void xml_file_free(struct xml_file *file);

/* Sets $name for the expressions that follow. */
void xml_file_set_number(const struct xml_file *file, const char *name, double value);
void xml_file_set_text(const struct xml_file *file, const char *name, const char *value);

/* These evaluate an expression from the node, or from the root if that is NULL. Where it finds
 * nothing, they give NaN and NULL. */
double xml_file_number(const struct xml_file *file, xmlNode *from, const char *expression);
xmlNode *xml_file_node(const struct xml_file *file, xmlNode *from, const char *expression);

/* The text of an attribute, or an empty string. Either argument may be NULL. */
const char *xml_value(const xmlAttr *attribute);
const char *xml_attribute(const xmlNode *node, const char *name);
